"""Whether words call the bot by name. One matcher serves text and voice, in linear time."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from statemachine import limits
from statemachine.agents.attention.quotations import OMITTED, own_words

GREETINGS = "yo|hey|hi|hello|sup|ay|ayy|oi|ok|okay|alright|please"
# Not names by themselves, so "sparky bot" answers to "sparky" and "robot sparky" not to "robot".
_GENERIC = frozenset(("agent", "assistant", "chat", "chatbot", "discord", "helper", "robot"))
_PAUSES = frozenset(",;:.!?。、،؛؟।")
# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_PART = rf"(?:[^\W{_UNSPACED}]|[+-])"
# URLs, host names, mail addresses, :emoji: and @scoped/packages. The look-behind gives each word
# only one try.
_ADDRESS = re.compile(
    rf"(?<!{_PART}){_PART}++(?:://\S*|(?:[.@]{_PART}++)++(?:[/?#]\S+|:\d\S*)?)|<?a?:\w++:(?:\d+>)?"
    rf"|@{_PART}++/\w\S*"
)
# A typed handle calls its owner from anywhere in a sentence, as a name does after a pause.
_HANDLE_SIGN = re.compile(r"[@＠](?=\w)")
# In folded text: "clanky-dev" or "clanky_dev", which is not "clanky".
_COMPOUND = re.compile(r"(?<![^\s-])(?<![^\s-]-)[^\s-]++(?:-[^\s-]++)++")
_NO_WORD = " _ "


class _Folding(dict[int, str]):
    """Each character as it is compared. Normalising whole texts is quadratic in stacked accents."""

    def __missing__(self, code: int) -> str:
        folded = "".join(map(_fold, unicodedata.normalize("NFKD", chr(code)).casefold()))
        if len(self) < limits.COLLECTION_SIZE:
            self[code] = folded
        return folded


def _fold(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or "\u0300" <= character <= "\u036f" or "\ufe00" <= character <= "\ufe0f":
        return ""
    if character in _PAUSES:
        return " , "
    if character in "-_\u2010":
        return "-"
    # Other marks are the vowels of scripts such as Devanagari, and so part of a word.
    if category[0] in "LNM":
        return f" {character} " if _IS_UNSPACED(character) else character
    return " "


_FOLDING = _Folding({ord(OMITTED): _NO_WORD})


def words_of(text: str) -> list[str]:
    """Words in lower case and without accents, with "," for each mark that makes a pause."""
    return text.translate(_FOLDING).replace("-", " ").split()


def _spelling(name: str) -> list[str]:
    return [word for word in words_of(name) if word != ","]


class _Name:
    """One name, as patterns over words with a space on either side of each."""

    def __init__(self, name: str) -> None:
        spelling = _spelling(name)
        parts = [spelled for part in name.split() if (spelled := " ".join(_spelling(part)))]
        whole = short = "[ ,]*+".join(map(re.escape, spelling))
        # The part that counts as a name by itself, as "sparky" does for "sparky bot".
        distinctive = next((p for p in parts if len(p) >= 4 and p not in _GENERIC), None)
        anywhere, main = "", distinctive or parts[0]
        if len(parts) > 1:
            anywhere = f"| {whole} "
            short = re.escape(distinctive) if distinctive else whole
        self.calls = re.compile(f"(?:^(?: (?:{GREETINGS}))*|,) {short} {anywhere}").search
        self.forms = [whole, short]
        self.starts = [re.escape(spelling[0]), re.escape(main.split()[0])]
        self.typos = [_with_a_typo(main)] if len(main) >= 5 and " " not in main else []


def _with_a_typo(word: str) -> str:
    """The word with one letter changed, added or left out, but not its first."""
    tails = (
        rf"{re.escape(word[1:at])}(?:\w?{re.escape(word[at + 1 :])}|\w{re.escape(word[at:])})"
        for at in range(1, len(word) + 1)
    )
    return f"{re.escape(word[0])}(?:{'|'.join(tails)})"


def _any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(dict.fromkeys(patterns)) or '(?!)'})"


class Names:
    """A bot's name and its aliases, compiled."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [_Name(name) for name in names if _spelling(name)]
        self._as_written = {name.casefold() for name in names}
        self._compounds = "".join(f"-{'-'.join(_spelling(name))}- " for name in names)
        self.forms = _any_of(form for name in self._names for form in name.forms)
        self.starts = _any_of(start for name in self._names for start in name.starts)
        typos = [typo for name in self._names for typo in name.typos]
        self._occurs = re.compile(f" {self.forms} ").search
        self._hints = re.compile(f" {_any_of([self.forms, *typos])} ").search
        # Most messages name nobody, and show that without being split into words.
        self._may_call = re.compile(self.starts).search
        self._may_hint = re.compile(_any_of([self.starts, *typos])).search

    def called(self, text: str) -> Literal["name_exact", "name_alias"] | None:
        if not self._may_call(text.lower() if text.isascii() else text.translate(_FOLDING)):
            return None
        spaced = self._spaced(text)
        for name in self._names:
            if name.calls(spaced):
                return "name_exact" if name is self._names[0] else "name_alias"
        return None

    def occur_in(self, text: str) -> bool:
        if not self._may_call(text.lower() if text.isascii() else text.translate(_FOLDING)):
            return False
        return self._occurs(self._spaced(text)) is not None

    def hinted(self, text: str) -> bool:
        if not self._may_hint(text.lower() if text.isascii() else text.translate(_FOLDING)):
            return False
        return self._hints(self._spaced(text)) is not None

    def _spaced(self, text: str) -> str:
        text = own_words(text)
        if "." in text or ":" in text or "@" in text:
            text = _ADDRESS.sub(self._unless_a_name, text)
        if "@" in text or "＠" in text:
            text = _HANDLE_SIGN.sub(",", text)
        folded = text.translate(_FOLDING)
        if "-" in folded:
            folded = _COMPOUND.sub(self._unless_in_a_name, folded).replace("-", " ")
        return f" {' '.join(folded.split())} "

    def _unless_in_a_name(self, compound: re.Match[str]) -> str:
        return compound[0] if f"-{compound[0]}-" in self._compounds else _NO_WORD

    def _unless_a_name(self, address: re.Match[str]) -> str:
        return address[0] if address[0].casefold() in self._as_written else OMITTED


@lru_cache(maxsize=256)
def compiled(names: tuple[str, ...]) -> Names:
    return Names(names)
