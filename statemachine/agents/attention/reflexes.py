"""The functions that attention.yaml declares. Each is pure, and keeps none of the text it reads."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from statemachine.agents.attention.names import GREETINGS, compiled, words_of

Policy = Literal["speaker", "anyone", "none"]

# A command is the whole utterance, so a longer one need not be read.
_LONGEST_COMMAND = 100
_MUSIC = "(?: (?:the |this |that )?(?:music|song|track|playback)| it| this| that)?"
_CANCEL = (
    "(?:stop|cancel|abort|quit)(?: it| that| this)?|stop talking|never ?mind|nvm"
    "|forget (?:it|that)|shut up|be quiet"
)
_PLAYBACK = (
    f"(?P<pause>pause{_MUSIC})|(?P<resume>(?:resume|unpause){_MUSIC}|keep playing)"
    f"|(?P<skip>skip{_MUSIC}|next(?: song| track| one)?)|(?P<stop>stop{_MUSIC}|stop playing)"
)
_BACKCHANNEL = re.compile(
    r"m+|m*h+m+|u+h+|u+m+|huh|a+h+|o+h+|(?:ha)+h?|lol|wow|yeah|yep|yup|yes|ok|okay|right|sure"
    r"|true|cool|nice|,"
)


def addressed_by_name(
    text: str, names: Sequence[str]
) -> Literal["name_exact", "name_alias"] | None:
    """Whether the words speak to the bot rather than of it, and by its first name or another."""
    return compiled(tuple(names)).called(text)


def hints_at_name(text: str, names: Sequence[str]) -> bool:
    """Whether a name occurs anywhere, or a word that a transcriber might have made of one."""
    return compiled(tuple(names)).hinted(text)


def is_blank(text: str) -> bool:
    return not text.strip()


def is_cancel(text: str, names: Sequence[str]) -> bool:
    """Whether the whole utterance calls something off, as "clanky, never mind" does."""
    return _command(_CANCEL, text, names) is not None


def playback_control(text: str, names: Sequence[str]) -> str | None:
    """`pause`, `resume`, `skip` or `stop`, if the whole utterance is that command."""
    match = _command(_PLAYBACK, text, names)
    return match.lastgroup if match else None


def is_backchannel(text: str) -> bool:
    """Whether it is only a listener's noise, such as "mm-hm" or "yeah, right"."""
    return len(text) <= _LONGEST_COMMAND and all(map(_BACKCHANNEL.fullmatch, words_of(text)))


def may_barge_in(
    policy: Policy, in_thread: bool, wake_word: bool, long_enough: bool, echoing: bool
) -> bool:
    """Whether speech may cut the bot off. A wake word is neither a cough nor an echo."""
    if policy == "none":
        return False
    return wake_word or ((in_thread or policy == "anyone") and long_enough and not echoing)


def _command(phrases: str, text: str, names: Sequence[str]) -> re.Match[str] | None:
    if len(text) > _LONGEST_COMMAND:
        return None
    said = "".join(f"{word} " for word in words_of(text) if word != ",")
    return _pattern(phrases, tuple(names)).fullmatch(said)


@lru_cache(maxsize=512)
def _pattern(phrases: str, names: tuple[str, ...]) -> re.Pattern[str]:
    padding = f"(?:(?:{compiled(names).forms}|{GREETINGS}|actually|just|no|now|oh|wait) ){{0,4}}"
    return re.compile(f"{padding}(?:{phrases}) {padding}")


FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "addressed_by_name": addressed_by_name,
    "hints_at_name": hints_at_name,
    "is_backchannel": is_backchannel,
    "is_blank": is_blank,
    "is_cancel": is_cancel,
    "may_barge_in": may_barge_in,
    "playback_control": playback_control,
}
