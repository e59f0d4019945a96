"""The functions that attention.yaml declares. Each is pure, and keeps none of the text it reads."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Literal

from statemachine.agents.attention.names import GREETINGS, compiled, words_of
from statemachine.agents.attention.quotations import own_words
from statemachine.definition.patterns import searcher

Policy = Literal["speaker", "anyone", "none"]

# A command is the whole utterance, so a longer one need not be read.
_LONGEST_COMMAND = 100
# A pattern's cost is its size times the text's, so the text is cut to a chat platform's longest.
_LONGEST_SEARCH = 4096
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
    "skip|next": f"(?: one|{_MUSIC})(?P<skip>)",
    "stop": f"{_MUSIC}(?P<stop>)",
}
_BACKCHANNEL = re.compile(
    r"(?:\W*+(?:m+|m*h+m+|u+h+|u+m+|huh|a+h+|o+h+|(?:ha)+h?|lol|wow|yeah|yep|yup|yes|ok|okay"
    r"|right|sure|true|cool|nice|good|great|fine|alright|all right|exactly|indeed|really|totally"
    r"|absolutely|definitely|interesting|understood|gotcha|got (?:it|you)|i (?:see|know|get it)"
    r"|(?:that )?makes sense|sounds (?:good|great)|of course|for sure|fair enough|go on"
    r"|that['’]?s (?:right|true|good|great|cool|nice|interesting))\b)*+\W*+"
)
# "@bob", or the "<@123>" that Discord and Slack make of it.
_HANDLE = r"(?:<@[^\s<>]++>|[@＠]\w++(?:[-.@]\w++)*+)"
# Someone is spoken to at either end of a message. In the middle they are only spoken of.
_OPENING_HANDLE = re.compile(
    rf"[\s*_]*+(?:(?:{GREETINGS}|thanks|thank you|and|also|btw|cc)\b[\s,]*+)*+({_HANDLE})",
    re.IGNORECASE,
)
_CLOSING_HANDLE = re.compile(rf"(?:[,.!?]|\bcc:?)\s*+({_HANDLE})[\s.!?]*+$")


class _Commands:
    """Phrases that count only as a whole utterance, give or take the bot's name and a filler."""

    def __init__(self, phrases: Mapping[str, str], names: tuple[str, ...]) -> None:
        known, verbs = compiled(names), "|".join(phrases)
        command = "|".join(f"(?:{first}){rest}" for first, rest in phrases.items())
        padding = f"(?:(?:{known.forms}|{GREETINGS}|{_FILLERS}) ){{0,4}}"
        # People repeat a command. The group is atomic, since a name may be one, as "Skip" is.
        self._whole = re.compile(f"{padding}(?>(?:{command}) {padding})+").fullmatch
        # Most speech shows by its first word that it is no command, without being split.
        opening = rf"[\W_]*(?:{verbs}|{known.starts}|{GREETINGS}|{_FILLERS}|\w*[^\0-\x7f])"
        self._may_open = re.compile(opening).match
        self._may_occur = re.compile(verbs).search

    def match(self, text: str) -> re.Match[str] | None:
        if len(text) > _LONGEST_COMMAND or not self._may_open(lowered := text.lower()):
            return None
        if text.isascii() and not self._may_occur(lowered):
            return None
        return self._whole("".join(f"{word} " for word in words_of(text) if word != ","))


_cancels = lru_cache(maxsize=256)(partial(_Commands, _CANCEL))
_controls = lru_cache(maxsize=256)(partial(_Commands, _PLAYBACK))


def addressed_by_name(
    text: str, names: Sequence[str]
) -> Literal["name_exact", "name_alias"] | None:
    """Whether the words speak to the bot rather than of it, and by its first name or another."""
    return compiled(tuple(names)).called(text)


def contains_name(text: str, names: Sequence[str]) -> bool:
    """Whether a name occurs anywhere, as a word of its own."""
    return compiled(tuple(names)).occur_in(text)


def calls_another_handle(text: str, names: Sequence[str]) -> bool:
    """Whether the words speak to an @handle that is not the bot's."""
    if "@" not in text and "＠" not in text:
        return False
    text = own_words(text)
    found = _OPENING_HANDLE.match(text) or _CLOSING_HANDLE.search(text)
    return found is not None and not contains_name(found[1], names)


def fits_any(text: str, patterns: Sequence[str]) -> bool:
    """Whether any of the regular expressions is found in the author's own words."""
    text = own_words(text)
    if len(text) > _LONGEST_SEARCH:
        # The ellipsis keeps a pattern from taking the cut for the message's end.
        text = f"{text[:_LONGEST_SEARCH]}…"
    # Half an emoji, as a cut message may end with, cannot be searched.
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return any(searcher(pattern)(text) for pattern in patterns)


def hints_at_name(text: str, names: Sequence[str]) -> bool:
    """Whether a name occurs anywhere, or a word that a transcriber might have made of one."""
    return compiled(tuple(names)).hinted(text)


def is_blank(text: str) -> bool:
    return not text.strip()


def is_cancel(text: str, names: Sequence[str]) -> bool:
    """Whether the whole utterance calls something off, as "clanky, never mind" does."""
    return _cancels(tuple(names)).match(text) is not None


def playback_control(text: str, names: Sequence[str]) -> str | None:
    """`pause`, `resume`, `skip` or `stop`, if the whole utterance is that command."""
    match = _controls(tuple(names)).match(text)
    return match.lastgroup if match else None


def is_backchannel(text: str) -> bool:
    """Whether it is only a listener's noise, such as "mm-hm" or "yeah, right"."""
    return len(text) <= _LONGEST_COMMAND and _BACKCHANNEL.fullmatch(text.lower()) is not None


def may_barge_in(
    policy: Policy, in_thread: bool, wake_word: bool, long_enough: bool, echoing: bool
) -> bool:
    """Whether speech may cut the bot off. The machine has already set aside an echoed wake word."""
    if policy == "none":
        return False
    return wake_word or ((in_thread or policy == "anyone") and long_enough and not echoing)


FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "addressed_by_name": addressed_by_name,
    "calls_another_handle": calls_another_handle,
    "contains_name": contains_name,
    "fits_any": fits_any,
    "hints_at_name": hints_at_name,
    "is_backchannel": is_backchannel,
    "is_blank": is_blank,
    "is_cancel": is_cancel,
    "may_barge_in": may_barge_in,
    "playback_control": playback_control,
}
