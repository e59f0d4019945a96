"""The rule for names that come from outside: agents, events, ids and consumers."""

from statemachine import limits
from statemachine.errors import InputError, quoted


def check_name(noun: str, name: object) -> str:
    if not isinstance(name, str) or not (stripped := name.strip()):
        raise InputError(f"{noun} must be text that is not empty, not {quoted(name)}")
    if len(name) > limits.NAME_LENGTH:
        raise InputError(f"{noun} is longer than {limits.NAME_LENGTH} characters")
    if name != stripped:
        raise InputError(f"{noun} {quoted(name)} starts or ends with a space")
    if not name.isprintable() and any(map(_is_control, name)):
        raise InputError(f"{noun} {quoted(name)} holds a control character")
    return name


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"
