"""One JSON Schema for machines, variants and scenario files, from the shapes that read them."""

import json
from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from statemachine.analysis.scenarios.shape import ScenarioFileShape
from statemachine.definition.variants.merging import PLACINGS
from statemachine.definition.yaml.shape import DropShape, MachineShape

Schema = dict[str, Any]
_RULES = ("Transition", "Open", "Close", "Record", "Ignore", "Refuse")
_WHICH = "The rule to {}: its id, or enough of its keys to tell it from the others."


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).removesuffix("Shape")


def schema_text() -> str:
    # A line for each key keeps the committed file short, and a change to it readable.
    return _written(json_schema(), 0) + "\n"


def json_schema() -> Schema:
    shapes = (MachineShape, DropShape, ScenarioFileShape)
    _, generated = models_json_schema(
        [(shape, "validation") for shape in shapes],
        ref_template="#/definitions/{model}",
        schema_generator=_Generator,
    )
    definitions = {name: _tidied(item) for name, item in generated["$defs"].items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A state machine, a variant of one, or its scenarios",
        "if": {"required": ["extends"]},
        "then": _reference("VariantMachine"),
        "else": {
            "if": {"required": ["scenarios"]},
            "then": _reference("ScenarioFile"),
            "else": _reference("Machine"),
        },
        "definitions": definitions | _for_variants(definitions),
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _tidied(shape: Schema) -> Schema:
    """A section may be left empty, and an empty default tells an editor's user nothing."""
    keys = {}
    for name, key in shape["properties"].items():
        told = {"description": key.pop("description", "")}
        default = key.pop("default", ...)
        told |= {} if default in (..., None, [], {}, "", "...") else {"default": default}
        choices = _choices(key)
        if default in ([], {}, ""):
            choices.append({"type": "null"})
        keys[name] = told | _union(choices)
    return {key: item for key, item in shape.items() if key != "title"} | {"properties": keys}


def _choices(schema: Schema) -> list[Schema]:
    if "anyOf" in schema:
        return [choice for option in schema["anyOf"] for choice in _choices(option)]
    inner = {key: schema[key] for key in ("items", "additionalProperties") if key in schema}
    return [schema | {k: _union(_choices(v)) for k, v in inner.items() if isinstance(v, dict)}]


def _union(choices: list[Schema]) -> Schema:
    if {} in choices:
        return {}
    bare = [choice["type"] for choice in choices if choice.keys() == {"type"}]
    kinds = list(dict.fromkeys(kind for item in bare for kind in _as_list(item)))
    merged = [choice for choice in choices if choice.keys() != {"type"}]
    merged += [{"type": kinds if len(kinds) > 1 else kinds[0]}] if kinds else []
    return merged[0] if len(merged) == 1 else {"anyOf": merged}


def _as_list(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _for_variants(definitions: dict[str, Schema]) -> dict[str, Schema]:
    """A copy of each of a machine's shapes in which no key is required, and rules can be edited."""
    copies: dict[str, Schema] = {}

    def copy(name: str) -> str:
        if name != "Action" and f"Variant{name}" not in copies:
            copies[f"Variant{name}"] = {}
            shape = _relinked(definitions[name], copy)
            shape.pop("required", None)
            if name in _RULES:
                shape["properties"] |= {
                    verb: {
                        "description": _WHICH.format(verb),
                        "type": ["string", "number", "object"],
                    }
                    for verb in ("change", "drop")
                }
            copies[f"Variant{name}"] = shape
        return name if name == "Action" else f"Variant{name}"

    machine = copies[copy("Machine")]
    # A variant may give a map parameter's entries directly, so any value will do.
    machine["properties"]["params"]["anyOf"].insert(0, {"type": "object"})
    machine["properties"] |= {
        "extends": {"description": "A shipped name, or a path from this file.", "type": "string"},
        "drop": {"description": "What to leave out of the extended machine."}
        | _union([_reference("Drop"), {"type": "null"}]),
    }
    copies["VariantOverlay"]["properties"] |= {
        side: {"description": text, "type": "string"} for side, text in PLACINGS.items()
    }
    return copies


def _relinked(value: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_relinked(item, rename) for item in value]
    if not isinstance(value, dict):
        return value
    linked = _reference(rename(value["$ref"].rpartition("/")[2])) if "$ref" in value else {}
    return {key: _relinked(item, rename) for key, item in value.items()} | linked


def _written(value: object, depth: int) -> str:
    if not isinstance(value, dict) or depth == 4:
        return json.dumps(value)
    indent = "  " * depth
    lines = (f"{indent}  {json.dumps(k)}: {_written(v, depth + 1)}" for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
