"""Field types that accept what models and people write, and messages for what they refuse."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from statemachine import limits
from statemachine.errors import InputError, quoted

_NOTHING = frozenset(("", "none", "null", "n/a", "-"))
_DEEPEST = 8
_FAULTS_SHOWN = 8


def word(text: str) -> str:
    """`NO-GO`, `No Go.` and `**no_go**` are one word."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _flattened(value: object, depth: int = 0) -> str:
    """A model may give a risk as `{risk: …, severity: …}`. Its words are kept, as text."""
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        value = [f"{key}: {_flattened(item, depth + 1)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return "; ".join(filter(None, (_flattened(item, depth + 1) for item in value)))
    return "" if value is None else str(value).strip()


def _text(value: object) -> str:
    text = _flattened(value)
    if len(text) > limits.TEXT_LENGTH:
        raise ValueError(f"it is longer than {limits.TEXT_LENGTH:,} characters")
    # JSON can spell half a character, which could be neither stored nor printed.
    return "" if text.casefold() in _NOTHING else text.encode(errors="replace").decode()


def _required(value: object) -> str:
    if isinstance(value, dict | list | bool):
        raise ValueError(f"expected text, found {quoted(value)}")
    if not (text := _text(value)):
        raise ValueError("it is empty")
    return text


def _filled(value: object) -> str:
    return _required(_text(value))


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > limits.COLLECTION_SIZE:
        raise ValueError(f"it has more than {limits.COLLECTION_SIZE:,} items")
    return [text for item in items if (text := _text(item))]


Text = Annotated[str, BeforeValidator(_text)]
MaybeText = Annotated[str | None, BeforeValidator(lambda value: _text(value) or None)]
Name = Annotated[str, BeforeValidator(_required)]
Filled = Annotated[str, BeforeValidator(_filled)]
Texts = Annotated[list[str], BeforeValidator(_texts)]


class Loose(BaseModel):
    """Extra keys are dropped, a null is as if left out, and `Key Findings` is `key_findings`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, value: object) -> object:
        if not isinstance(value, dict):
            return cls.from_bare(value)
        tidied: dict[str, Any] = {}
        for key, item in value.items():
            name = word(str(key))
            if item is not None and name in cls.model_fields:
                if name in tidied and tidied[name] != item:
                    raise ValueError(f"{name} is given twice")
                tidied[name] = item
        return tidied

    @classmethod
    def from_bare(cls, value: object) -> object:
        """What a value that stands in place of the whole mapping means."""
        return value if isinstance(value, cls) or _text(value) else {}


_Model = TypeVar("_Model", bound=Loose)


def read_as(model: type[_Model], data: object) -> _Model:
    """Raises InputError, which names each invalid field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError("; ".join(map(_describe, error.errors()[:_FAULTS_SHOWN]))) from None


def _describe(detail: ErrorDetails) -> str:
    field = ".".join(map(str, detail["loc"]))
    match detail["type"]:
        case "missing":
            return f"{field} is missing"
        case "value_error":
            fault = str(detail["ctx"]["error"])
        case "model_type":
            fault = f"expected keys and values, found {quoted(detail['input'])}"
        case "bool_parsing" | "bool_type":
            fault = f"expected true or false, found {quoted(detail['input'])}"
        case _:
            fault = detail["msg"].lower()
    return f"{field}: {fault}" if field else fault
