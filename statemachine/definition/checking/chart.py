"""States and transitions, checked against the declarations."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, count
from types import MappingProxyType
from typing import Any, Literal

from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.outline import Draft, Outline
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import RuleChecker
from statemachine.definition.datatypes import BOOL, FLOAT, JSON, STR, Field, Type
from statemachine.definition.expressions.terms import constant
from statemachine.definition.listener import listener
from statemachine.definition.model import (
    DEFERRED,
    ROOT,
    Invoke,
    Public,
    State,
    TaskInvoke,
    Term,
    Transition,
    View,
    matching,
)
from statemachine.definition.ops import Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import (
    EnteredShape,
    InitialShape,
    MoveShape,
    OverlayShape,
    PublicShape,
    StateShape,
)
from statemachine.errors import offer

_Kind = Literal["move", "initial", "open", "close"]


class ChartChecker:
    def __init__(
        self, outline: Outline, declared: Declarations, rules: RuleChecker, report: Report
    ) -> None:
        self._outline, self._declared, self._rules, self._report = outline, declared, rules, report
        self._scope, self._reason = declared.scope, declared.types["Reason"]
        self._public, self._ids = declared.types["Public"], count()
        self._invokes: dict[str, list[Invoke | TaskInvoke]] = defaultdict(list)
        for invokes in (declared.invokes, declared.task_invokes):
            for invoke in invokes.values():
                self._invokes[invoke.state].append(invoke)

    def state(self, draft: Draft) -> State:
        shape, node = draft.shape, draft.node
        state = State(
            draft.name,
            draft.path,
            draft.kind,
            draft.parent.path if draft.parent else None,
            tuple(child.path for child in draft.children),
            node.heading,
            shape.description,
            initial=self._initial(draft),
            transitions=self._transitions("move", draft, shape.transitions, node["transitions"]),
            view=self._view(draft),
            allow=self._rules.allowances(shape.allow, node["allow"]),
            done_event=self._outline.done_event(draft) if draft.can_finish else None,
        )
        if isinstance(shape, EnteredShape):
            entry = self._rules.actions(shape.entry, node["entry"], self._scope)
            exit_ = self._rules.actions(shape.exit, node["exit"], self._scope)
            entry += tuple(invoke.start for invoke in self._invokes[draft.path])
            exit_ += tuple(invoke.stop for invoke in self._invokes[draft.path])
            defer = self._deferred(shape.defer, node["defer"])
            state = replace(state, entry=entry, exit=exit_, defer=defer)
        if isinstance(shape, OverlayShape):
            transitions = state.transitions + self._opening_and_closing(draft, shape)
            state = replace(state, transitions=transitions, covers=self._scope.overlays[draft.path])
        return state

    def public(self, shape: PublicShape, node: Node) -> Public:
        meta = self._meta(shape.meta, node["meta"])
        return Public(shape.description, shape.color, shape.glyph, meta, shape.sign, shape.pace)

    def _deferred(self, patterns: list[str], node: Node) -> tuple[str, ...]:
        for index, pattern in enumerate(patterns):
            self._rules.event_scope([pattern], node[index])
            found = matching(pattern, self._declared.events).values()
            if found and pattern != "*" and not any(event.can_wait for event in found):
                message = (
                    f"'{pattern}' cannot be deferred, because commands, raised events, timer"
                    " expiries and a calendar's events are always handled at once"
                )
                self._report.add(node[index].place, message)
        if patterns:
            queue = Field(DEFERRED, Type("list", item=JSON), [])
            self._declared.declare_internal(queue, node.heading)
        return tuple(patterns)

    def _meta(self, written: Mapping[str, Any], node: Node) -> Mapping[str, Term]:
        terms = {
            key: self._rules.template(value, node[key], self._scope, None, live=True)
            for key, value in written.items()
        }
        return MappingProxyType({key: term or constant(None) for key, term in terms.items()})

    def _view(self, draft: Draft) -> View:
        shape, node = draft.shape, draft.node
        wanted = {"shows": STR, "reason": self._reason, "note": STR.or_none, "confidence": FLOAT}
        terms = {
            key: self._rules.template(getattr(shape, key), node[key], self._scope, type_, live=True)
            for key, type_ in wanted.items()
        }
        offer(str(shape.shows or ""), self._public.values)
        if isinstance(shape.confidence, int | float) and not 0 <= shape.confidence <= 1:
            self._report.add(node["confidence"].place, "confidence must be a number from 0 to 1")
        return View(**terms, meta=self._meta(shape.meta, node["meta"]))

    def _initial(self, draft: Draft) -> Transition | None:
        key, written = "initial", draft.shape.initial
        if draft.is_history and isinstance(draft.shape, StateShape):
            key, written = "default", draft.shape.default
        if written:
            return self._transition("initial", draft, written, draft.node[key])
        first = next((child for child in draft.children if not child.is_history), None)
        if first is None or draft.kind == "parallel":
            return None
        if draft.path == ROOT:
            self._require_reason(first, first.node, "the start", descend=True)
        return Transition(next(self._ids), "initial", draft.path, draft.node.heading, (first.path,))

    def _transitions(
        self, kind: _Kind, source: Draft, written: list[Any], node: Node
    ) -> tuple[Transition, ...]:
        return tuple(
            self._transition(kind, source, shape, node[index])
            for index, shape in enumerate(written)
        )

    def _transition(self, kind: _Kind, source: Draft, shape: MoveShape, node: Node) -> Transition:
        rules = self._rules
        on, after, when = (getattr(shape, key, None) for key in ("on", "after", "when"))
        if on and after is not None:
            self._report.add(node["after"].heading, "a transition has 'on' or 'after', not both")
        if name := getattr(shape, "id", None):
            listener.get().refers("rule", name, node["id"])
        meant = [self._outline.done_events(source, pattern) for pattern in on or ()]
        scope = rules.event_scope([events[0] for events in meant], node["on"])
        guard = rules.guard(when, node["when"], scope, eventless=not on and after is None)
        targets = [source] if kind == "open" else self._targets(kind, source, shape, node["to"])
        if kind == "move" and not shape.model_fields_set & {"on", "after", "when", "to"}:
            self._report.lacks(node, "a transition needs 'on', 'after', 'when' or 'to'")
        if kind == "initial" and source.path != ROOT:
            for key in shape.model_fields_set & {"reason", "note"}:
                message = (
                    f"only the top-level 'initial' can have a {key};"
                    " put it on the state or on the transition into it"
                )
                self._report.add(node[key].heading, message)
        elif targets and shape.reason is None:
            self._require_reason(targets[0], node, "this move", descend=kind == "initial")
        do = rules.actions(shape.do, node["do"], scope.given(guard))
        # The reason and note are read after the actions, which may have cleared what was tested.
        later = scope.given(guard).after_writing(scope.names)
        return Transition(
            next(self._ids),
            kind,
            source.path,
            node.place,
            tuple(target.path for target in targets),
            tuple(event for events in meant for event in events),
            rules.delay(after, node["after"], self._scope),
            guard,
            do,
            rules.template(shape.reason, node["reason"], later, self._reason),
            rules.template(shape.note, node["note"], later, STR.or_none),
            getattr(shape, "reenter", False),
            shape.description,
            self._rules.allowances(shape.allow, node["allow"]),
        )

    def _targets(self, kind: _Kind, source: Draft, shape: MoveShape, node: Node) -> list[Draft]:
        within = (source.parent if source.is_history else source) if kind == "initial" else None
        targets = []
        for index, reference in enumerate(getattr(shape, "to", ())):
            with self._report.at(node[index]):
                targets.append(self._target(reference, source, within))
                listener.get().refers("state", targets[-1].path, node[index])
        if isinstance(shape, InitialShape) and not shape.to:
            self._report.lacks(node, "'to' is missing or empty; name the state to enter")
        for one, other in combinations(targets[:100], 2):
            shared = next(draft for draft in one.lineage() if draft in other.lineage())
            if shared.kind != "parallel" or shared in (one, other):
                message = (
                    f"'{one.name}' and '{other.name}' are not in separate parallel regions, so"
                    " they cannot both be active; name only one of them"
                )
                self._report.add(node.place, message)
        return targets

    def _target(self, reference: str, source: Draft, within: Draft | None) -> Draft:
        drafts = self._outline.drafts
        child = drafts.get(f"{within.path}.{reference}") if within else None
        target = child or drafts[self._outline.find(reference)]
        if target.kind == "overlay":
            raise ValueError(
                f"'{target.name}' is an overlay, so 'to' cannot lead to it;"
                " open it with its 'open' or 'while'"
            )
        if target.top is not source.top:
            raise ValueError(
                "a transition cannot cross into or out of an overlay, as this one to"
                f" '{target.name}' does; use the overlay's 'open', 'close' or 'while'"
            )
        if within and (target is within or within not in target.lineage()):
            raise ValueError(f"'{target.name}' is not inside '{within.name}'")
        if within and source.is_history and target.is_history and target.parent is within:
            raise ValueError("a history state's default cannot be the history of the same state")
        return target

    def _require_reason(self, target: Draft, node: Node, what: str, *, descend: bool) -> None:
        """With `descend`, a reason on the way down to the first leaf counts too."""
        sources = [*target.lineage(), self._outline.drafts[ROOT]]
        while descend and (child := _first_entered(sources[0])):
            sources.insert(0, child)
        if not any(draft.shape.reason is not None or draft.node.damaged for draft in sources):
            fix = f"give it a 'reason', or give one to '{target.name}' or a state around it"
            self._report.lacks(node, f"{what} has no reason; {fix}")

    def _opening_and_closing(self, draft: Draft, shape: OverlayShape) -> tuple[Transition, ...]:
        node = draft.node
        if shape.while_ is None:
            if not shape.open:
                self._report.lacks(node, f"'{draft.name}' needs 'while' or 'open'")
            closing = self._transitions("close", draft, shape.close, node["close"])
            return closing + self._transitions("open", draft, shape.open, node["open"])
        if shape.open or shape.close:
            self._report.add(
                node["while"].heading, "write 'while', or 'open' and 'close', not both"
            )
        self._require_reason(draft, node, "this overlay", descend=False)
        guard = self._rules.guard(shape.while_, node["while"], self._scope, eventless=True)
        assert guard is not None
        simple = guard.op in (Op.LET, Op.VAR, Op.PARAM, Op.RUNNING, Op.DONE, Op.ACTIVE)
        opposite = Term(
            Op.NOT, BOOL, f"not {guard.text}" if simple else f"not ({guard.text})", (guard,)
        )
        place = node["while"].place
        return (
            Transition(next(self._ids), "close", draft.path, place, when=opposite),
            Transition(next(self._ids), "open", draft.path, place, (draft.path,), when=guard),
        )


def _first_entered(draft: Draft) -> Draft | None:
    initial = draft.shape.initial
    entered = (child for child in draft.children if not initial or initial.to[:1] == [child.name])
    return next((child for child in entered if not child.is_history), None)
