"""Plain data to YAML that `parse_document` reads back as the same data."""

from dataclasses import dataclass
from typing import Any

import yaml

from statemachine.definition.yaml.document import plain_scalar

_TEXT = "tag:yaml.org,2002:str"
_BOOLEANS_OF_YAML_1_1 = ("on", "off", "yes", "no")


@dataclass
class OneLine:
    """A list or a mapping that is to be written in brackets."""

    value: object


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """A list is indented beneath its key."""
        super().increase_indent(flow, indentless=False)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if value in _BOOLEANS_OF_YAML_1_1:
            return _TEXT
        return super().resolve(kind, value, implicit)

    def represent_text(self, text: str) -> yaml.Node:
        if not text.isprintable():
            return self.represent_scalar(_TEXT, text, '"')
        return self.represent_scalar(_TEXT, text, None if plain_scalar(text) == text else "'")

    def represent_one_line(self, marked: OneLine) -> yaml.Node:
        node = self.represent_data(marked.value)
        assert isinstance(node, yaml.CollectionNode)
        node.flow_style = True
        return node


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(OneLine, _Dumper.represent_one_line)


def write_yaml(data: object, *, compact: bool = False) -> str:
    """With `compact`, each list or mapping that holds no other goes on one line."""
    return yaml.dump(
        data,
        Dumper=_Dumper,
        default_flow_style=None if compact else False,
        width=1_000_000,
        allow_unicode=True,
        sort_keys=False,
    )
