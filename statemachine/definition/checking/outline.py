"""The tree of states, read before anything that refers to them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

from statemachine import limits
from statemachine.definition.checking.report import Report
from statemachine.definition.listener import listener
from statemachine.definition.model import ROOT, Edits, StateKind
from statemachine.definition.names import path_ending, unknown
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import (
    MachineShape,
    OverlayShape,
    ParentShape,
    RemovedShape,
    RenamedShape,
    StateShape,
)
from statemachine.errors import quoted

_NAME = re.compile(rf"[\w-]{{1,{limits.NAME_LENGTH}}}")
# Calling the class would make pydantic build a second validator for nearly every shape.
_EMPTY = StateShape.model_construct()
_HISTORY_KEYS = {"type", "default", "description", "allow"}


@dataclass(eq=False)
class Draft:
    """A state as written, placed in the tree."""

    name: str
    path: str
    kind: StateKind
    parent: "Draft | None"
    shape: ParentShape
    node: Node
    children: "list[Draft]" = field(default_factory=list)

    @property
    def is_history(self) -> bool:
        return self.kind in ("history", "deep_history")

    @cached_property
    def can_finish(self) -> bool:
        has_final = any(child.kind == "final" for child in self.children)
        return self.path != ROOT and (has_final or self.kind == "parallel")

    def lineage(self) -> "Iterator[Draft]":
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @property
    def top(self) -> "Draft":
        return self.parent.top if self.parent else self


class Outline:
    def __init__(self, shape: MachineShape, root: Node, report: Report) -> None:
        self._report = report
        self.drafts: dict[str, Draft] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._add(Draft(shape.machine, ROOT, "state", None, shape, root))
        for name, overlay in shape.overlays.items():
            self._add(Draft(name, name, "overlay", None, overlay, root["overlays"][name]))
        if not shape.states:
            report.lacks(root, "a machine needs at least one state under 'states'")

    def find(self, reference: str) -> str:
        """The path of the state with this path, or whose path ends this way. Raises ValueError."""
        if reference != ROOT and reference in self.drafts:
            return reference
        named = self._by_name.get(reference.rpartition(".")[2], [])
        if path := path_ending(reference, named):
            return path
        known = [*self.drafts][1:] if "." in reference else self._by_name
        raise ValueError(unknown("state", reference, known))

    def covers(self) -> dict[str, tuple[str, ...]]:
        """Each overlay, with the paths of the main states that it covers."""
        return {
            path: self._covered(draft.shape, draft.node["covers"])
            for path, draft in self.drafts.items()
            if isinstance(draft.shape, OverlayShape)
        }

    def _covered(self, shape: OverlayShape, node: Node) -> tuple[str, ...]:
        covered = [ROOT] if shape.covers is None else []
        for index, reference in enumerate(shape.covers or ()):
            with self._report.at(node[index]):
                draft = self.drafts[self.find(reference)]
                if draft.top.path != ROOT or draft.is_history:
                    raise ValueError(f"'{draft.name}' is not a main state, so it cannot be covered")
                covered.append(draft.path)
                listener.get().refers("state", draft.path, node[index])
        return tuple(covered)

    def done_events(self, source: Draft, pattern: str) -> list[str]:
        """What `done.state.NAME` means in a transition of `source`, if several states have NAME.

        It means the nearest: those inside the source, or else inside its closest ancestor with any.
        """
        name = pattern.removeprefix("done.state.").removesuffix(".*")
        namesakes = self._namesakes(name) if pattern.startswith("done.state.") else []
        if len(namesakes) < 2:
            return [pattern]
        for around in source.lineage():
            if inside := [draft for draft in namesakes if around in draft.lineage()]:
                return list(map(self.done_event, inside))
        return list(map(self.done_event, namesakes))

    def done_event(self, draft: Draft) -> str:
        return f"done.state.{draft.path if len(self._namesakes(draft.name)) > 1 else draft.name}"

    def _namesakes(self, name: str) -> list[Draft]:
        drafts = (self.drafts[path] for path in self._by_name.get(name, ()))
        return [draft for draft in drafts if draft.can_finish]

    def _add(self, draft: Draft) -> None:
        if draft.path in self.drafts:
            self._report.add(draft.node.heading, f"a state is already named {quoted(draft.name)}")
            return
        if self.drafts:
            self._by_name[draft.name].append(draft.path)
            listener.get().declares("state", draft.path, draft.node, draft)
        if not _NAME.fullmatch(draft.name):
            message = f"{quoted(draft.name)} cannot be a name; use letters, digits, _ and -"
            self._report.add(draft.node.heading, message)
        self.drafts[draft.path] = draft
        if draft.parent:
            draft.parent.children.append(draft)
        for name, written in draft.shape.states.items():
            shape = written or _EMPTY
            path = f"{draft.path}.{name}" if draft.path else name
            self._add(
                Draft(name, path, shape.type or "state", draft, shape, draft.node["states"][name])
            )
        self._check_kind(draft)

    def _check_kind(self, draft: Draft) -> None:
        written = draft.shape.model_fields_set & type(draft.shape).model_fields.keys()
        if draft.is_history:
            misplaced = written - _HISTORY_KEYS
        else:
            in_final = {"states", "transitions", "initial", "invoke", "defer"}
            by_kind = {"final": in_final, "parallel": {"initial"}}
            misplaced = written & {"default", *by_kind.get(draft.kind, ())}
        for key in misplaced:
            noun = "plain" if draft.kind == "state" else draft.kind
            self._report.add(draft.node[key].heading, f"a {noun} state cannot have '{key}'")
        if draft.kind == "final" and draft.parent and draft.parent.kind == "parallel":
            self._report.add(
                draft.node.heading,
                "a final state cannot be directly inside a parallel state;"
                " put it inside one of the regions",
            )
        needs_children = draft.children or draft.kind == "parallel"
        if needs_children and all(child.is_history for child in draft.children):
            self._report.lacks(
                draft.node,
                f"'{draft.name}' has no nested state to enter; add one under its 'states'",
            )


def read_edits(shape: MachineShape, root: Node, outline: Outline, report: Report) -> Edits:
    """The `renamed` and `removed` sections, which carry stored agents across an edit."""
    renamed, removed = shape.renamed or RenamedShape(), shape.removed or RemovedShape()
    states: dict[str, str | None] = {}
    for section, written in (("renamed", renamed.states), ("removed", removed.states)):
        for old, new in written.items():
            with report.at(root[section]["states"][old]):
                path = states[old] = None if new is None else outline.find(new)
                if path:
                    listener.get().refers("state", path, root[section]["states"][old])
                if path and outline.drafts[path].is_history:
                    raise ValueError(
                        f"an agent cannot be moved to the history state {quoted(new)};"
                        " name an ordinary state"
                    )
    for old, name in renamed.vars.items():
        listener.get().refers("name", name, node := root["renamed"]["vars"][old])
        if name not in shape.vars:
            report.add(node.place, unknown("variable", name, shape.vars))
    variables = {**dict.fromkeys(removed.vars), **renamed.vars}
    return Edits(MappingProxyType(states), MappingProxyType(variables), frozenset(removed.states))
