"""Whether words call the bot by name. One matcher serves text and voice, in linear time."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from statemachine import limits

GREETINGS = "yo|hey|hi|hello|sup|ay|ayy|oi|ok|okay|alright|please"
# No name by themselves, so "sparky bot" answers to "sparky" and "robot sparky" not to "robot".
_GENERIC = frozenset(("agent", "assistant", "chat", "chatbot", "discord", "helper", "robot"))
_PAUSES = frozenset(",;:.!?。、،؛؟।")
# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_PART = rf"(?:[^\W{_UNSPACED}]|[+-])"
# URLs, host names, mail addresses and :emoji:. The look-behind gives each word only one try.
_ADDRESS = re.compile(
    rf"(?<!{_PART}){_PART}++(?:://\S*|(?:[.@]{_PART}++)++(?:[/?#]\S+|:\d\S*)?)|<?a?:\w++:(?:\d+>)?"
)
# Stands for an address: it takes a word's place, and is never a name.
_NOT_A_NAME = "\0"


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
    # Other marks are the vowels of scripts such as Devanagari, and so part of a word.
    if category[0] in "LNM":
        return f" {character} " if _IS_UNSPACED(character) else character
    return " "


_FOLDING = _Folding({ord(_NOT_A_NAME): " _ "})


def words_of(text: str) -> list[str]:
    """Words in lower case and without accents, with "," for each mark that makes a pause."""
    return text.translate(_FOLDING).split()


def _spelling(name: str) -> list[str]:
    return [word for word in words_of(name) if word != ","]


class _Name:
    """One name, as patterns over words with a space on either side of each."""

    def __init__(self, name: str) -> None:
        whole = "[ ,]*+".join(map(re.escape, _spelling(name)))
        parts = [spelled for part in name.split() if (spelled := " ".join(_spelling(part)))]
        telling = [part for part in parts if len(part) >= 4 and part not in _GENERIC]
        short = re.escape(telling[0]) if len(parts) > 1 and telling else whole
        anywhere = f"| {whole} " if len(parts) > 1 else ""
        self.calls = re.compile(f"(?:^(?: (?:{GREETINGS}))*|,) {short} {anywhere}").search
        self.forms = f"{whole}|{short}"
        self.first_word = _spelling(name)[0]
        self.key_word = telling[0] if telling else parts[0]


class Names:
    """A bot's name and its aliases, compiled."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [_Name(name) for name in names if _spelling(name)]
        self._as_written = {name.casefold() for name in names}
        self.forms = "|".join(name.forms for name in self._names) or "(?!)"
        self._is_named = re.compile(f" (?:{self.forms}) ").search
        starts = {word for name in self._names for word in (name.first_word, name.key_word)}
        self._may_occur = re.compile("|".join(re.escape(s.split()[0]) for s in starts)).search
        self._near: dict[str, list[str]] = {}
        for name in self._names:
            if len(name.key_word) >= 5:
                self._near.setdefault(name.key_word[0], []).append(name.key_word)

    def called(self, text: str) -> Literal["name_exact", "name_alias"] | None:
        # Most messages name nobody, and plain ones show that without being split into words.
        if text.isascii() and not self._may_occur(text.lower()):
            return None
        spaced = f" {' '.join(self._words(text))} "
        for name in self._names:
            if name.calls(spaced):
                return "name_exact" if name is self._names[0] else "name_alias"
        return None

    def hinted(self, text: str) -> bool:
        words = self._words(text)
        return bool(self._is_named(f" {' '.join(words)} ")) or any(
            _one_slip_apart(word, name) for word in words for name in self._near.get(word[0], ())
        )

    def _words(self, text: str) -> list[str]:
        if "." in text or ":" in text or "@" in text:
            text = _ADDRESS.sub(self._unless_a_name, text)
        return words_of(text)

    def _unless_a_name(self, address: re.Match[str]) -> str:
        return address[0] if address[0].casefold() in self._as_written else _NOT_A_NAME


def _one_slip_apart(word: str, name: str) -> bool:
    """One letter changed, added or left out."""
    if abs(len(word) - len(name)) > 1:
        return False
    pairs = enumerate(zip(word, name, strict=False))
    slip = next((at for at, (one, other) in pairs if one != other), min(len(word), len(name)))
    return word[slip + (len(word) >= len(name)) :] == name[slip + (len(name) >= len(word)) :]


@lru_cache(maxsize=256)
def compiled(names: tuple[str, ...]) -> Names:
    return Names(names)
