"""A host's own values for a definition's parameters."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Definition
from statemachine.definition.names import unknown
from statemachine.definition.values import export_value, import_value
from statemachine.definition.yaml.document import parse_document
from statemachine.errors import DefinitionError, InputError, quoted


def with_params(definition: Definition, params: Mapping[str, object]) -> Definition:
    """The definition with these values in force. A map's entries are merged into its default."""
    fields, settings = dict(definition.params), dict(definition.settings)
    for name, given in params.items():
        field = _field(definition, name)
        try:
            value = import_value(field, given)
        except InputError as error:
            raise InputError(f"the parameter '{name}': {error}") from None
        if field.type.kind == "map" and field.default and value is not None:
            value = field.default | value
        if value != field.default:
            fields[name] = replace(field, default=value)
            settings[name] = export_value(field.type, value)
    if settings == definition.settings:
        return definition
    return replace(definition, params=MappingProxyType(fields), settings=settings)


def differences(old: Definition, new: Definition) -> str:
    """How two versions differ, in words. It is for logs, so it gives no parameter's value."""
    found = ["the machine is edited"] if old.digest != new.digest else []
    for name in sorted(old.settings.keys() | new.settings.keys()):
        if name not in new.settings:
            found.append(f"the parameter {name} goes back to its default")
        elif name not in old.settings or old.settings[name] != new.settings[name]:
            found.append(f"the parameter {name} gets another value")
    return "; ".join(found)


def parse_setting(definition: Definition, setting: str) -> tuple[str, object]:
    """Reads `NAME=VALUE` as typed on a command line: lists by commas, maps as in YAML."""
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise InputError(f"expected NAME=VALUE, found {quoted(setting)}")
    return name, _typed(_field(definition, name).type, text)


def _field(definition: Definition, name: str) -> Field:
    if name not in definition.params:
        raise InputError(unknown("parameter", name, definition.params))
    return definition.params[name]


def _typed(type_: Type, text: str) -> object:
    if type_.is_text:
        return text
    if type_.kind == "list" and type_.item and not text.startswith("["):
        return [_typed(type_.item, item.strip()) for item in text.split(",") if item.strip()]
    try:
        return parse_document(text, "", []).plain()
    except DefinitionError:
        return text
