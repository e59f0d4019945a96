"""The functions that attention.yaml declares. Each is pure, and keeps none of the text it reads."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from statemachine.machines.attention.names import GREETINGS, compiled, words_of

Policy = Literal["speaker", "anyone", "none"]

# A command is the whole utterance, so a longer one need not be read.
_LONGEST_COMMAND = 100
_FILLERS = "actually|be|just|no|now|oh|wait"
_MUSIC = "(?: (?:the |this |that )?(?:music|song|track|playback)| it| this| that| playing)?"
# Each command's first words, and what may follow each of them.
_CANCEL = {
    "stop|cancel|abort|quit": "(?: it| that| this| talking)?",
    "never": " ?mind",
    "nvm": "",
    "forget": " (?:it|that)",
    "shut": " up",
    "quiet": "",
}
_PLAYBACK = {
    "pause": f"{_MUSIC}(?P<pause>)",
    "resume|unpause": f"{_MUSIC}(?P<resume>)",
    "skip|next": f"(?:{_MUSIC}| one)(?P<skip>)",
    "stop": f"{_MUSIC}(?P<stop>)",
}
_BACKCHANNEL = re.compile(
    r"(?:\W*+(?:m+|m*h+m+|u+h+|u+m+|huh|a+h+|o+h+|(?:ha)+h?|lol|wow|yeah|yep|yup|yes|ok|okay"
    r"|right|sure|true|cool|nice)\b)*+\W*+",
    re.IGNORECASE,
)


class _Commands:
    """Phrases that count only as a whole utterance, give or take the bot's name and a filler."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self._phrases = "|".join(f"(?:{first}){rest}" for first, rest in phrases.items())
        self._may_occur = re.compile("|".join(phrases)).search

    def match(self, text: str, names: Sequence[str]) -> re.Match[str] | None:
        if len(text) > _LONGEST_COMMAND or (text.isascii() and not self._may_occur(text.lower())):
            return None
        said = "".join(f"{word} " for word in words_of(text) if word != ",")
        return _padded(self._phrases, tuple(names)).fullmatch(said)


@lru_cache(maxsize=512)
def _padded(phrases: str, names: tuple[str, ...]) -> re.Pattern[str]:
    padding = f"(?:(?:{compiled(names).forms}|{GREETINGS}|{_FILLERS}) ){{0,4}}"
    return re.compile(f"{padding}(?:{phrases}) {padding}")


_cancels, _controls = _Commands(_CANCEL), _Commands(_PLAYBACK)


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
    return _cancels.match(text, names) is not None


def playback_control(text: str, names: Sequence[str]) -> str | None:
    """`pause`, `resume`, `skip` or `stop`, if the whole utterance is that command."""
    match = _controls.match(text, names)
    return match.lastgroup if match else None


def is_backchannel(text: str) -> bool:
    """Whether it is only a listener's noise, such as "mm-hm" or "yeah, right"."""
    return len(text) <= _LONGEST_COMMAND and _BACKCHANNEL.fullmatch(text) is not None


def may_barge_in(
    policy: Policy, in_thread: bool, wake_word: bool, long_enough: bool, echoing: bool
) -> bool:
    """Whether speech may cut the bot off. A wake word is neither a cough nor an echo."""
    if policy == "none":
        return False
    return wake_word or ((in_thread or policy == "anyone") and long_enough and not echoing)


FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "addressed_by_name": addressed_by_name,
    "hints_at_name": hints_at_name,
    "is_backchannel": is_backchannel,
    "is_blank": is_blank,
    "is_cancel": is_cancel,
    "may_barge_in": may_barge_in,
    "playback_control": playback_control,
}
