"""The `pattern` type: a regular expression that never backtracks, so no text can hang it.

pydantic-core carries Rust's `regex`, whose search is linear in the text. Python's `re` is not.
"""

import unicodedata
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from statemachine.errors import quoted


@lru_cache(maxsize=1024)
def searcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether the pattern occurs in NFC text, in any case. Raises ValueError."""
    source = f"(?i){unicodedata.normalize('NFC', pattern)}"
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=source))
    except SchemaError as error:
        cause = str(error).rpartition("rror: ")[2].rstrip(".")
        raise ValueError(f"{quoted(pattern)} is not a valid pattern: {cause}") from None
    return validator.isinstance_python


def checked_pattern(pattern: str) -> str:
    if searcher(pattern)(""):
        raise ValueError(
            f"the pattern {quoted(pattern)} matches even empty text, so it would match everything"
        )
    # Python and YAML both read a \b between double quotes as this.
    if "\b" in pattern:
        raise ValueError(f"the pattern {quoted(pattern)} holds a backspace; write \\b as raw text")
    return pattern
