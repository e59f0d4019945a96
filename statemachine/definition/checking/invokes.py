"""The `tasks` section, and each state's `invoke` of a task or of child machines.

An invoke keeps its part of an agent's state in a variable of its own. That has a dot in its name,
so no expression can reach it. A store, an edit and a search treat it as they do any other.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType

from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.outline import Outline
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import RuleChecker
from statemachine.definition.datatypes import DURATION, INT, JSON, STR, UNKNOWN, Field, Type
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.terms import (
    FAULTY,
    check_duration,
    check_expression,
    constant,
)
from statemachine.definition.listener import listener
from statemachine.definition.model import (
    CANCEL_EVENT,
    ERROR,
    ITEM,
    ROOT,
    Action,
    Definition,
    Event,
    Invoke,
    State,
    Task,
    TaskInvoke,
    Term,
    Transition,
    View,
    endings,
    matching,
)
from statemachine.definition.names import unknown
from statemachine.definition.ops import OF_AGENT, ActionOp, Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.reading import shapes_in
from statemachine.definition.yaml.shape import (
    InvokeShape,
    MachineShape,
    MessageShape,
    TaskShape,
)
from statemachine.errors import DefinitionError, offer, quoted, suggestion

_ID = re.compile(r"[\w-]{1,64}")
_TASK_NAME = re.compile(r"\w[\w-]{0,63}")
_MACHINE_KEYS = {"for_each", "start", "cancel"}

# Gives the machine for an invoke's id and its `machine` node.
Children = Callable[[str, Node], Definition]


class InvokeChecker:
    """Adds the tasks and invokes to the declarations, with the events and variables they bring."""

    def __init__(self, declared: Declarations, rules: RuleChecker, report: Report) -> None:
        self._declared, self._rules, self._report = declared, rules, report

    def declare(self, machine: MachineShape, outline: Outline, children: Children) -> None:
        declared, root = self._declared, outline.drafts[ROOT].node
        written = self._written(outline)
        try:
            loaded = {
                key: children(key, node["machine"])
                for key, (_, shape, node) in written.items()
                if shape.machine
            }
        except DefinitionError as error:
            # Checking stops here, as each use of the child would seem faulty.
            raise DefinitionError([*self._report.problems, *error.problems]) from None
        if loaded:
            heard = {on for rule, _ in shapes_in(machine, root) for on in vars(rule).get("on", ())}
            for key, child in loaded.items():
                self._declare_child(child, heard, *written[key])
        for name, task in machine.tasks.items():
            declared.tasks[name] = self._task(name, task or TaskShape(), root["tasks"][name])
        for state, shape, node in written.values():
            if shape.task:
                self._declare_task_invoke(shape.task, state, shape, node)

    def _written(self, outline: Outline) -> dict[str, tuple[str, InvokeShape, Node]]:
        """Every `invoke` entry by its id, after the path of its state."""
        found = {}
        for path, draft in outline.drafts.items():
            for index, shape in enumerate(getattr(draft.shape, "invoke", ())):
                node = draft.node["invoke"][index]
                if not _ID.fullmatch(shape.id):
                    message = f"{quoted(shape.id)} cannot be an id; use letters, digits, _ and -"
                    self._report.add(node["id"].place, message)
                elif shape.id in found:
                    self._report.add(node["id"].place, f"another invoke has the id '{shape.id}'")
                else:
                    found[shape.id] = path, shape, node
                _check_keys(shape, node, self._report)
        if any(bool(shape.task) == bool(shape.machine) for _, shape, _ in found.values()):
            # Each use of its events would seem faulty too.
            raise DefinitionError(self._report.problems)
        return found

    def _task(self, name: str, shape: TaskShape, node: Node) -> Task:
        declared = self._declared
        if not _TASK_NAME.fullmatch(name):
            message = f"{quoted(name)} cannot name a task; use letters, digits, _ and -"
            self._report.add(node.heading, message)
        elif name in declared.functions:
            self._report.add(node.heading, f"the name '{name}' is already a function")
        task = Task(
            name,
            declared.fields(shape.args, node["args"]),
            None if shape.returns is None else declared.named_type(shape.returns, node["returns"]),
            None if shape.timeout is None else self._setting("timeout", shape, node, DURATION),
            self._setting("attempts", shape, node, INT),
            self._setting("backoff", shape, node, DURATION),
            shape.description,
        )
        listener.get().declares("task", name, node, task)
        return task

    def _setting(self, key: str, shape: TaskShape, node: Node, wanted: Type) -> Term:
        """A value that is the same for every agent."""
        check = check_duration if wanted == DURATION else check_expression
        with self._report.at(node[key]):
            term = check(getattr(shape, key), self._declared.scope, node[key])
            term = operators.expect(term, wanted)
            for part in term.walk():
                if part.op in OF_AGENT or part.op == Op.CALL:
                    raise ValueError(
                        f"a task's settings read only parameters, not {quoted(part.text)}"
                    )
            if term.op == Op.CONST and term.value <= 0 and key != "backoff":
                raise ValueError(f"'{key}' must be more than 0")
            return term
        return FAULTY

    def _declare_task_invoke(self, name: str, state: str, shape: InvokeShape, node: Node) -> None:
        declared, task = self._declared, self._declared.tasks.get(name)
        listener.get().refers("task", name, node["task"])
        offer(name, declared.tasks)
        returns = task.returns if task else UNKNOWN
        result = (Field("result", returns, description="What the task gave."),) if returns else ()
        done, error = endings(shape.id)
        self._declare_events({done: result, error: (ERROR,)}, node)
        if task is None:
            self._report.add(node["task"].place, unknown("task", name, declared.tasks))
            return
        data = self._rules.data(shape.data, task.args, node["data"], declared.scope)
        variable, text = f"task.{shape.id}", f"invoke {shape.id}: {name}"
        start = Action(ActionOp.START_TASK, variable, (data,), text, node.place)
        stop = Action(ActionOp.STOP_TASK, variable, (), f"cancel {shape.id}", node.place)
        declared.task_invokes[shape.id] = TaskInvoke(shape.id, state, task, start, stop)
        declared.declare_internal(Field(variable, JSON.or_none), node.place)

    def _declare_child(
        self, child: Definition, heard: set[str], state: str, shape: InvokeShape, node: Node
    ) -> None:
        self._declare_events(self._child_events(child, heard, shape), node)
        scope = self._declared.scope
        members, text = constant(None), f"invoke {shape.id}: {child.name}"
        if shape.for_each is not None:
            text += f" for each of {shape.for_each}"
            item = UNKNOWN
            with self._report.at(node["for_each"]):
                members = check_expression(shape.for_each, scope, node["for_each"])
                item = _member_type(members)
            if "item" in scope.names:
                self._report.add(node["for_each"].heading, "the name 'item' is already in use")
            scope = scope.with_name(Term(Op.ITEM, item, "item"))
        variable = f"invoke.{shape.id}"
        start = self._message(child, shape.start, node["start"], scope)
        stop = self._message(child, shape.cancel, node["cancel"], scope)
        self._declared.invokes[shape.id] = Invoke(
            shape.id,
            state,
            child if shape.cancel else _cancellable(child),
            shape.for_each is not None,
            Action(ActionOp.INVOKE, variable, (members, *start), text, node.place),
            Action(ActionOp.DISMISS, variable, stop, f"cancel {shape.id}", node.place),
        )
        self._declared.declare_internal(Field(variable, Type("list", item=STR).or_none), node.place)

    def _message(
        self, child: Definition, shape: MessageShape | None, node: Node, scope: Scope
    ) -> tuple[Term, Term]:
        """The name and the data of the event for `start` or `cancel`."""
        if shape:
            with self._report.at(node["event"]):
                known = {name: it for name, it in child.events.items() if it.origin == "declared"}
                if shape.event not in known and not child.accepts_undeclared:
                    hint = suggestion(shape.event, known)
                    raise ValueError(f"{child.name} has no event {quoted(shape.event)}{hint}")
                event = known.get(shape.event, Event(shape.event, "declared"))
                data = self._rules.message(event, shape.data, node["data"], scope)
                return constant(shape.event), data
        return constant(None), constant(None)

    def _child_events(
        self, child: Definition, heard: set[str], shape: InvokeShape
    ) -> dict[str, tuple[Field, ...]]:
        """The events that tell the parent of its children's outputs, failures and end.

        `heard` holds what the machine's rules have under `on`.
        """
        known, (done, error) = self._declared.events, endings(shape.id)
        events: dict[str, tuple[Field, ...]] = {done: ()}
        # A rule on `error.*` for the machine's own events may read fields that a failure lacks.
        is_claimed = "error.*" in heard and any(
            event.origin != "child" for event in matching("error.*", known).values()
        )
        if error not in known and (not is_claimed or heard & {error, "error.invoke.*"}):
            events[error] = (ERROR, ITEM) if shape.for_each else (ERROR,)
        for name, fields in child.outputs.items():
            adds_item = shape.for_each and all(field.name != "item" for field in fields)
            events[f"{shape.id}.{name}"] = (*fields, ITEM) if adds_item else fields
        return events

    def _declare_events(self, events: Mapping[str, tuple[Field, ...]], node: Node) -> None:
        for name, fields in events.items():
            if name in self._declared.events:
                message = f"'{name}' is already an event here; give the invoke another id"
                self._report.add(node["id"].place, message)
            self._declared.events[name] = Event(name, "child", fields)


def _check_keys(shape: InvokeShape, node: Node, report: Report) -> None:
    if bool(shape.task) == bool(shape.machine):
        report.lacks(node, "an invoke has exactly one of 'task' and 'machine'")
        return
    kind, others = ("task", _MACHINE_KEYS) if shape.task else ("machine", {"data"})
    for key in shape.model_fields_set & others:
        hint = "" if shape.task else "; give it as 'start: {event, data}'"
        report.add(node[key].heading, f"the invoke of a {kind} does not take '{key}'{hint}")


def _member_type(members: Term) -> Type:
    type_ = members.type
    member = {"set": STR, "map": type_.key, "list": type_.item}.get(type_.kind)
    if type_ != UNKNOWN and (type_.optional or not member or member.optional or not member.is_text):
        raise ValueError(
            f"each child is named by its member, so 'for_each' takes a list of text, a set or a"
            f" map, not {type_}"
        )
    return member or UNKNOWN


def _cancellable(child: Definition) -> Definition:
    """The machine with one more final state, to which its parent can send it from anywhere."""
    name, root = "cancelled", child.states[ROOT]
    view = View(shows=constant(name), reason=constant(name))
    while any(state.name == name for state in child.states.values()):
        name += "_by_parent"
    number = max(child.transitions, default=0) + 1
    move = Transition(number, "move", ROOT, root.place, (name,), (CANCEL_EVENT,))
    root = replace(root, children=(*root.children, name), transitions=(*root.transitions, move))
    main = {path: s for path, s in child.states.items() if child.lineage(path)[-1].path == ROOT}
    final = State(name, name, "final", ROOT, (), root.place, "Its parent has left.", view=view)
    return replace(
        child,
        states=MappingProxyType({**main, name: final, **child.states, ROOT: root}),
        reasons=MappingProxyType({"cancelled": "Its parent no longer needs it.", **child.reasons}),
        events=MappingProxyType({**child.events, CANCEL_EVENT: Event(CANCEL_EVENT, "raised")}),
    )
