"""The parts that transitions and records share: event patterns, guards, actions and templates."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from statemachine.definition.checking.declarations import Declarations, check_event_name
from statemachine.definition.checking.report import Report
from statemachine.definition.datatypes import STR, Field, Type
from statemachine.definition.expressions import loops, operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.statements import check_chosen_value, check_statement
from statemachine.definition.expressions.templates import check_template
from statemachine.definition.expressions.terms import (
    FAULTY,
    check_duration,
    check_expression,
    constant,
)
from statemachine.definition.listener import listener
from statemachine.definition.model import Action, Event, Record, Term, matching
from statemachine.definition.names import look_up, unknown
from statemachine.definition.ops import ActionOp, Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.reading import shapes_in
from statemachine.definition.yaml.shape import ActionShape, IgnoreShape, RefuseShape
from statemachine.errors import offer, quoted, suggestion

_WARNING_KINDS = (
    "unreachable", "dead_end", "shadowed", "overlap", "impossible", "cycle", "unused",
    "not_public", "no_effect", "hidden", "unhandled",
)  # fmt: skip
TEMPLATE_AS_ID = "an id is a fixed name"
_ACTION_KEYS = {
    "if": {"do", "else"},
    "for_each": {"as", "do"},
    "assign": {"cases"},
    "raise": {"data"},
    "send": {"after", "id", "data", "to"},
    "cancel": set(),
    "emit": {"data"},
}


def taken_events(
    patterns: Sequence[str],
    node: Node,
    known: Mapping[str, Event],
    report: Report,
    check_unmatched: Callable[[str], None],
) -> dict[str, Event]:
    """The known events that the patterns take. `check_unmatched` may raise ValueError."""
    taken: dict[str, Event] = {}
    for index, pattern in enumerate(patterns):
        found = matching(pattern, known)
        listener.get().takes(found or [pattern], node[index])
        offer(pattern, known)
        taken |= found
        if not found:
            with report.at(node[index]):
                check_unmatched(pattern)
    return taken


class RuleChecker:
    def __init__(self, declared: Declarations, report: Report) -> None:
        self._declared, self._report = declared, report

    def entry(self, shape: IgnoreShape | RefuseShape, node: Node) -> Record:
        """An entry of `record`, `ignore` or `refuse`."""
        if isinstance(shape, RefuseShape):
            known, check = self._commands, self._check_command
        else:
            known, check = self._recordable, self._check_event
        taken = taken_events(shape.on, node["on"], known, self._report, check)
        scope = self._declared.scope.for_events(list(taken.values()))
        guard = self.guard(shape.when, node["when"], scope, eventless=False)
        scope, reasons = scope.given(guard), self._declared.types["Reason"]
        return Record(
            tuple(shape.on),
            guard,
            self.actions(getattr(shape, "do", ()), node["do"], scope),
            node.place,
            shape.description,
            self.allowances(shape.allow, node["allow"]),
            self.template(getattr(shape, "reason", None), node["reason"], scope, reasons),
            self.template(getattr(shape, "note", None), node["note"], scope, STR.or_none),
        )

    def event_scope(self, on: Sequence[str], node: Node) -> Scope:
        """Checks a transition's `on`, and gives the scope of the events that it takes."""
        taken = taken_events(on, node, self._declared.events, self._report, self._check_event)
        return self._declared.scope.for_events(list(taken.values())) if on else self._declared.scope

    @cached_property
    def _commands(self) -> dict[str, Event]:
        return {name: it for name, it in self._declared.events.items() if it.is_command}

    @cached_property
    def _recordable(self) -> dict[str, Event]:
        return {name: it for name, it in self._declared.events.items() if it.origin != "raised"}

    def _check_event(self, pattern: str) -> None:
        if pattern == "*":
            return
        check_event_name(pattern.removesuffix(".*"))
        if self._declared.accepts_undeclared:
            return
        if matching(pattern, self._declared.events):
            raise ValueError(
                f"'{pattern}' is only raised, and 'ignore' and 'record' do not see raised events;"
                " handle it in a transition"
            )
        raise ValueError(unknown("event", pattern, self._declared.events))

    def _check_command(self, pattern: str) -> None:
        if pattern in self._declared.events:
            raise ValueError(
                f"'{pattern}' is an event, which is a fact and cannot be refused;"
                " declare it under 'commands', or drop it with 'ignore'"
            )
        if pattern != "*":
            raise ValueError(unknown("command", pattern, self._commands))

    def allowances(self, written: Sequence[str], node: Node) -> tuple[str, ...]:
        """Each is a kind of warning, alone or followed by the one name that it is allowed for."""
        allowances = tuple(" ".join(text.split()) for text in written)
        for index, text in enumerate(allowances):
            kind, _, name = text.partition(" ")
            listener.get().allows(kind, name, node[index])
            if kind not in _WARNING_KINDS:
                message = unknown("kind of warning", kind, _WARNING_KINDS)
                self._report.add(node[index].place, message)
        return allowances

    def guard(self, text: str | None, node: Node, scope: Scope, *, eventless: bool) -> Term | None:
        if text is None:
            return None
        with self._report.at(node):
            term = operators.condition(check_expression(text, scope, node))
            return _without_clock(term) if eventless else term
        return FAULTY

    def delay(self, text: str | None, node: Node, scope: Scope) -> Term | None:
        if text is None:
            return None
        with self._report.at(node):
            return check_duration(text, scope, node)
        return FAULTY

    def template(
        self, value: object, node: Node, scope: Scope, wanted: Type | None, *, live: bool = False
    ) -> Term | None:
        if value is None:
            return None
        with self._report.at(node):
            term = check_template(value, scope, node, wanted)
            return _without_clock(term) if live else term
        return FAULTY

    def actions(
        self, written: Sequence[ActionShape | str], node: Node, scope: Scope
    ) -> tuple[Action, ...]:
        actions = []
        for index, item in enumerate(written):
            with self._report.at(node[index]):
                if isinstance(item, str):
                    action = check_statement(item, scope, node[index])
                elif node[index].damaged:
                    continue
                else:
                    action = self._keyed_action(item, node[index], scope)
                actions.append(action)
                scope = scope.after_writing(inner.name for inner in action.walk())
        return tuple(actions)

    def _keyed_action(self, shape: ActionShape, node: Node, scope: Scope) -> Action:
        written = {name.rstrip("_") for name in shape.model_fields_set}
        ops = written & _ACTION_KEYS.keys()
        if len(ops) != 1:
            raise ValueError(f"an action has exactly one of {', '.join(_ACTION_KEYS)}")
        op = ops.pop()
        if misplaced := written - _ACTION_KEYS[op] - {op}:
            raise ValueError(f"'{op}' does not take '{min(misplaced)}'")
        if op == "for_each":
            return self._loop(shape, node, scope)
        if op == "assign":
            return check_chosen_value(shape.assign or "", scope, node)
        name = shape.if_ or shape.raise_ or shape.send or shape.cancel or shape.emit or ""
        text = f"{op} {name}"
        if "{" in (id_ := shape.id or shape.cancel or ""):
            self._report.add(
                node.place,
                f"{TEMPLATE_AS_ID}, so {quoted(id_)} is not filled in; to give each key its own"
                " deadline, call SET.add(key, duration) and handle SET.expired",
            )
        if op == "if":
            test = self.guard(name, node["if"], scope, eventless=False) or FAULTY
            then = self.actions(shape.do, node["do"], scope.given(test))
            otherwise = self.actions(shape.else_, node["else"], scope.given(test, holds=False))
            return Action(ActionOp(op), "", (test,), text, node.place, then, otherwise)
        if op == "cancel":
            listener.get().refers("id", name, node[op])
            if name not in self._declared.send_ids:
                hint = suggestion(name, self._declared.send_ids)
                raise ValueError(f"no 'send' action has the id {quoted(name)}{hint}")
            return Action(ActionOp(op), name, (), text, node.place)
        if shape.to is not None:
            return self._post(name, shape, node, scope)
        listener.get().refers("output" if op == "emit" else "event", name, node[op])
        outputs = self._declared.outputs
        fields = look_up("output", name, outputs) if op == "emit" else self._own_fields(op, name)
        data = self.data(shape.data, fields, node["data"], scope)
        timing = self._timing(name, shape, node, scope) if op == "send" else ()
        return Action(ActionOp(op), name, (data, *timing), text, node.place)

    def _timing(self, name: str, shape: ActionShape, node: Node, scope: Scope) -> tuple[Term, Term]:
        """The delay of a `send`, and the id by which `cancel` finds it."""
        listener.get().refers("id", shape.id or name, node["id" if shape.id else "send"])
        delay = self.delay(shape.after or "0s", node["after"], scope)
        return delay or FAULTY, constant(shape.id or name)

    def _post(self, name: str, shape: ActionShape, node: Node, scope: Scope) -> Action:
        """An address that begins with a child's id says which machine the event is for."""
        address, invokes = shape.to or "", self._declared.invokes
        events: Mapping[str, Event]
        if not address.startswith("./"):
            listener.get().refers("event", name, node["send"])
            owner, events = "this machine", self._declared.events
        elif invoke := invokes.get(id_ := address.split("/")[1]):
            owner, events = invoke.machine.name, invoke.machine.events
        else:
            raise ValueError(f"no 'invoke' has the id {quoted(id_)}{suggestion(id_, invokes)}")
        known = {key: event for key, event in events.items() if event.origin == "declared"}
        offer(name, known)
        if name not in known:
            raise ValueError(f"{owner} declares no event {quoted(name)}{suggestion(name, known)}")
        data = self.message(known[name], shape.data, node["data"], scope)
        agent = self.template(address, node["to"], scope, STR) or FAULTY
        args = data, agent, *(() if shape.after is None else self._timing(name, shape, node, scope))
        return Action(ActionOp.POST, name, args, f"send {name} to {address}", node.place)

    def message(self, event: Event, data: dict[str, object], node: Node, scope: Scope) -> Term:
        """An event's data as a host would give it. The runtime fills in a `sender`."""
        filled = event.derived.keys() | ({"sender"} - data.keys())
        fields = tuple(field for field in event.fields if field.name not in filled)
        return self.data(data, fields, node, scope)

    def _loop(self, shape: ActionShape, node: Node, scope: Scope) -> Action:
        collection = FAULTY
        with self._report.at(node["for_each"]):
            collection = check_expression(shape.for_each or "", scope, node["for_each"])
        # One round may set a variable to None, so a test before the loop does not cover the next.
        scope = scope.after_writing(_targets(shape, node))
        member, inside = loops.over(collection, shape.as_, scope)
        do = self.actions(shape.do, node["do"], inside)
        text = f"for each {shape.as_} in {collection.text}"
        return Action(ActionOp.FOR_EACH, "", (member,), text, node.place, do)

    def _own_fields(self, op: str, name: str) -> tuple[Field, ...]:
        """The fields of an event that the machine raises or sends to itself."""
        offer(name, self._declared.events)
        event = self._declared.events[check_event_name(name)]
        if event.is_command:
            raise ValueError(
                f"'{name}' is a command, and a machine cannot give itself one;"
                f" {op} an event instead"
            )
        task = self._declared.task_invokes.get(name.rpartition(".")[2])
        if event.origin == "calendar" or (task and task.is_heard_as(event)):
            raise ValueError(f"'{name}' is sent automatically; {op} another event")
        return tuple(field for field in event.fields if not field.transient)

    def data(
        self, data: dict[str, object], fields: tuple[Field, ...], node: Node, scope: Scope
    ) -> Term:
        names = [field.name for field in fields]
        for key in data.keys() - names:
            self._report.add(node[key].heading, unknown("field", key, names))
        values = []
        for field in fields:
            if field.name in data:
                listener.get().fills(field, node[field.name])
            term = self.template(data.get(field.name), node[field.name], scope, field.type)
            if term is None and field.is_required and data.keys() <= set(names):
                self._report.lacks(node, f"the field '{field.name}' is missing")
            values.append(term or Term(Op.CONST, field.type, "", value=field.default))
        return Term(
            Op.OBJECT, Type("record", fields=fields), str(data), tuple(values), tuple(names)
        )


def _targets(shape: ActionShape, node: Node) -> Iterator[str]:
    """The variables that an action may change. A statement starts with its variable."""
    for inner, _ in shapes_in(shape, node):
        if isinstance(inner, ActionShape):
            written: list[object] = [*inner.do, *inner.else_, inner.assign]
            for text in (item for item in written if isinstance(item, str)):
                yield from re.findall(r"\w+", text)[:1]


def _without_clock(term: Term) -> Term:
    if Op.NOW not in term.ops:
        return term
    remaining = next((part for part in term.walk() if part.op == Op.REMAINING), None)
    fix = "read it in a rule that has 'on'" if remaining else "use 'after' or a timer variable"
    raise ValueError(
        f"{quoted(remaining.text if remaining else 'now')} cannot be read here, because this is"
        f" not re-evaluated as time passes; {fix}"
    )
