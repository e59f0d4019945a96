"""An XState machine's JSON as a tree of states, with its targets resolved as XState does."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from statemachine.definition.names import unknown
from statemachine.definition.yaml.document import Node, check_size, parse_document, refusal
from statemachine.errors import DefinitionError, Place, Problem, quoted, suggestion
from statemachine.exchange.conversion import Conversion
from statemachine.exchange.writing import Names

_HINTS = {
    r"\A\s*```": "remove the ``` lines around it",
    r"Machine\(": "save the machine's config as JSON, as docs/exchange.md shows",
    r"(?m)^[ \t]*/[/*]": "it cannot hold comments",
    r"\A\s*\Z": "the file is empty",
    r"(?m),\s*[]}][]}, \r]*$": "remove the comma after the last item",
}
_KINDS = ("atomic", "compound", "parallel", "final", "history")


def parse_json(source: bytes, file: str) -> Node:
    """JSON is YAML too, and that parser knows where each value stands."""
    check_size(source, file)
    try:
        json.loads(source, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        hint = next((hint for sign, hint in _HINTS.items() if re.search(sign, error.doc)), "")
        place = Place(file, error.lineno, error.colno)
        raise refusal(place, f"this is not JSON: {hint or error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise refusal(Place(file), f"this is not JSON: {error}") from None
    problems: list[Problem] = []
    root = parse_document(source.replace(b"\t", b" "), file, problems)
    if problems:
        raise DefinitionError(problems)
    return root


def _refuse_constant(word: str) -> None:
    """Python's parser takes NaN and Infinity, which YAML would then read as text."""
    raise ValueError(f"{word} is no JSON number; write a number or null")


def part(node: Node, *keys: str) -> Node:
    """What the first of these keys holds, or nothing."""
    found = (node.entries[key] for key in keys if key in node.entries)
    return next(found, Node(None, node.heading))


def typed(node: Node, wanted: type, what: str) -> Any:
    if node.value is not None and not isinstance(node.value, wanted):
        raise refusal(node.heading, f"expected {what}, not {quoted(node.plain())}")
    return node.value or wanted()


def text(node: Node, *keys: str) -> str:
    return str(typed(part(node, *keys) if keys else node, str, "text"))


@dataclass(eq=False)
class State:
    key: str
    node: Node
    parent: "State | None"
    name: str = ""
    kind: str = ""
    children: "dict[str, State]" = field(default_factory=dict)

    def lineage(self) -> "list[State]":
        return [self, *(self.parent.lineage() if self.parent else ())]

    def walk(self) -> "Iterator[State]":
        yield self
        for child in self.children.values():
            yield from child.walk()

    @property
    def regions(self) -> "list[State]":
        return [child for child in self.children.values() if child.kind != "history"]

    @property
    def can_finish(self) -> bool:
        if self.kind == "parallel":
            return all(child.kind == "final" or child.can_finish for child in self.regions)
        return any(child.kind == "final" for child in self.regions)


class Tree:
    def __init__(self, node: Node, conversion: Conversion) -> None:
        self._conversion = conversion
        self._by_id: dict[str, State] = {}
        self.root = self._read(text(node, "id", "key") or "(machine)", node, None)
        if not self.root.regions:
            raise refusal(node.heading, "this is no XState machine: it has no 'states'")
        self.root.name = _legal(text(node, "id", "key") or "machine")
        self._keep_done_events_apart()
        self._uses = Counter(state.name for state in self.root.walk())

    def find(self, source: State, target: str) -> State:
        """Raises ValueError."""
        keys = [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", target)]
        if "" in keys[1:-1]:
            raise ValueError(f"XState ignores what follows '..' in {quoted(target)}; use '#id'")
        found = source if target.startswith(".") else source.parent or source
        if target.startswith("#"):
            # An id may itself hold dots, so the longest that fits is meant.
            ids = (n for n in range(len(keys), 0, -1) if ".".join(keys[:n])[1:] in self._by_id)
            if not (length := next(ids, 0)):
                raise ValueError(f"no state has the id {quoted(keys[0][1:])}")
            found, keys = self._by_id[".".join(keys[:length])[1:]], keys[length:]
        for key in filter(None, keys):
            if key not in found.children:
                hint = suggestion(key, found.children)
                raise ValueError(f"{quoted(found.key)} holds no state {quoted(key)}{hint}")
            found = found.children[key]
        return found

    def reference(self, state: State) -> str:
        if self._uses[state.name] == 1:
            return state.name
        # A machine is never parallel here, so such a root is a state of its own.
        lineage = [s for s in state.lineage() if s.parent or s.kind == "parallel"]
        return ".".join(item.name for item in reversed(lineage))

    def _read(self, key: str, node: Node, parent: State | None) -> State:
        typed(node, dict, "a state, as an object")
        state = State(key, node, parent, kind=text(node, "type"))
        if state.kind and state.kind not in _KINDS:
            self._conversion.refuse(node["type"], unknown("type", state.kind, _KINDS))
        for flag in ("history", "parallel"):
            if part(node, flag).value and not state.kind:
                state.kind = flag
        path = ".".join(item.key for item in reversed(state.lineage()))
        self._by_id[text(node, "id") or path] = state
        written = typed(part(node, "states"), dict, "states by name")
        for child, name in Names().assign({child: _legal(child) for child in written}).items():
            state.children[child] = self._read(child, written[child], state)
            state.children[child].name = name
        state.children = {child: state.children[child] for child in written}
        if state.kind == "parallel" and not state.children:
            state.kind = "atomic"
        return state

    def _keep_done_events_apart(self) -> None:
        """`done.state.NAME` has no path, so a state is renamed if a namesake is active with it."""
        names, seen = Names(state.name for state in self.root.walk()), list[State]()
        for state in self.root.walk():
            if state.can_finish and (state.parent or state.kind == "parallel"):
                if any(o.name == state.name and _are_active_together(o, state) for o in seen):
                    state.name = names.fresh(state.name)
                seen.append(state)
            if state.parent and state.name != state.key:
                message = f"the state {quoted(state.key)} is named '{state.name}' here"
                self._conversion.lose(state.node, message, once=True)


def shared_ancestor(states: list[State]) -> State:
    """The innermost state that holds them all and is none of them, or else the root."""
    above = (s for s in states[0].lineage() if all(s in o.lineage()[1:] for o in states))
    return next(above, states[0].lineage()[-1])


def _are_active_together(earlier: State, later: State) -> bool:
    return earlier in later.lineage() or shared_ancestor([earlier, later]).kind == "parallel"


def _legal(key: str) -> str:
    return re.sub(r"[^\w-]", "_", key)[:200] or "_"
