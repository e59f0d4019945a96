"""`invoke` and `defer`. Each keeps its part of an agent's state in a variable of its own.

Those variables have a dot in their names, so no expression can reach them. A store, an edit and a
search treat them as they do any other.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.outline import Draft, Outline
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import RuleChecker
from statemachine.definition.datatypes import JSON, STR, UNKNOWN, Field, Type
from statemachine.definition.expressions.terms import check_expression, constant
from statemachine.definition.listener import listener
from statemachine.definition.model import (
    CANCEL_EVENT,
    DEFERRED,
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
from statemachine.definition.ops import ActionOp, Op
from statemachine.definition.yaml.document import Node
from statemachine.definition.yaml.shape import EnteredShape, InvokeShape, MessageShape
from statemachine.errors import DefinitionError, offer, quoted, suggestion

_ID = re.compile(r"[\w-]{1,64}")
_MACHINE_KEYS = {"for_each", "start", "cancel"}

Written = tuple[Draft, InvokeShape, Node]


def written_invokes(outline: Outline, report: Report) -> dict[str, Written]:
    """Every `invoke` entry, by its id."""
    found: dict[str, Written] = {}
    for draft in outline.drafts.values():
        for index, shape in enumerate(getattr(draft.shape, "invoke", ())):
            node = draft.node["invoke"][index]
            if not _ID.fullmatch(shape.id):
                message = f"{quoted(shape.id)} cannot be an id; use letters, digits, _ and -"
                report.add(node["id"].place, message)
            elif shape.id in found:
                report.add(node["id"].place, f"another invoke has the id '{shape.id}'")
            else:
                found[shape.id] = draft, shape, node
            _check_keys(shape, node, report)
    if any(bool(shape.task) == bool(shape.machine) for _, shape, _ in found.values()):
        # Each use of its events would seem faulty too.
        raise DefinitionError(report.problems)
    return found


def _check_keys(shape: InvokeShape, node: Node, report: Report) -> None:
    if bool(shape.task) == bool(shape.machine):
        report.lacks(node, "an invoke has exactly one of 'task' and 'machine'")
        return
    kind, others = ("task", _MACHINE_KEYS) if shape.task else ("machine", {"data"})
    for key in shape.model_fields_set & others:
        hint = "" if shape.task else "; give it as 'start: {event, data}'"
        report.add(node[key].heading, f"the invoke of a {kind} does not take '{key}'{hint}")


def declare_reports(
    written: Written, child: Definition, declared: Declarations, report: Report, heard: set[str]
) -> None:
    """Declares the events that tell the parent of its children's outputs, failures and end.

    `heard` holds what the machine's rules have under `on`.
    """
    _, shape, node = written
    done, error = endings(shape.id)
    events: dict[str, tuple[Field, ...]] = {done: ()}
    # A rule on `error.*` for the machine's own events may read fields that a failure lacks.
    is_claimed = "error.*" in heard and any(
        event.origin != "child" for event in matching("error.*", declared.events).values()
    )
    if error not in declared.events and (not is_claimed or heard & {error, "error.invoke.*"}):
        events[error] = (ERROR, ITEM) if shape.for_each else (ERROR,)
    for name, fields in child.outputs.items():
        says_who = shape.for_each and all(field.name != "item" for field in fields)
        events[f"{shape.id}.{name}"] = (*fields, ITEM) if says_who else fields
    _declare(events, node, declared, report)


def declare_endings(
    written: Written, tasks: Mapping[str, Task], declared: Declarations, report: Report
) -> None:
    """Declares the events that tell of a task's end."""
    _, shape, node = written
    name = shape.task or ""
    listener.get().refers("task", name, node["task"])
    offer(name, tasks)
    if name not in tasks:
        report.add(node["task"].place, unknown("task", name, tasks))
    returns = tasks[name].returns if name in tasks else UNKNOWN
    result = (Field("result", returns, description="What the task gave."),) if returns else ()
    done, error = endings(shape.id)
    _declare({done: result, error: (ERROR,)}, node, declared, report)


def _declare(
    events: Mapping[str, tuple[Field, ...]], node: Node, declared: Declarations, report: Report
) -> None:
    for name, fields in events.items():
        if name in declared.events:
            message = f"'{name}' is already an event here; give the invoke another id"
            report.add(node["id"].place, message)
        declared.events[name] = Event(name, "child", fields)


class CooperationChecker:
    def __init__(self, declared: Declarations, rules: RuleChecker, report: Report) -> None:
        self._declared, self._rules, self._report = declared, rules, report

    def completed(
        self, definition: Definition, outline: Outline, invokes: Mapping[str, Written]
    ) -> Definition:
        """The definition with its invokes and deferrals, and the variables that they need."""
        states = dict(definition.states)
        children = {key: self._invoke(*it) for key, it in invokes.items() if it[1].machine}
        tasks = {
            key: self._task_invoke(definition.tasks[shape.task], draft, shape, node)
            for key, (draft, shape, node) in invokes.items()
            if shape.task and shape.task in definition.tasks
        }
        variables, places = dict(definition.variables), dict(definition.places)
        checked: list[Invoke | TaskInvoke] = [*children.values(), *tasks.values()]
        for invoke in checked:
            state = states[invoke.state]
            states[state.path] = replace(
                state, entry=(*state.entry, invoke.start), exit=(*state.exit, invoke.stop)
            )
            type_ = Type("list", item=STR) if isinstance(invoke, Invoke) else JSON
            variables[invoke.variable] = Field(invoke.variable, type_.or_none)
            places["vars", invoke.variable] = invoke.start.place
        for path, draft in outline.drafts.items():
            if isinstance(draft.shape, EnteredShape) and draft.shape.defer:
                self._check_deferred(draft.shape.defer, draft.node["defer"])
                states[path] = replace(states[path], defer=tuple(draft.shape.defer))
                variables[DEFERRED] = Field(DEFERRED, Type("list", item=JSON), [])
                places.setdefault(("vars", DEFERRED), draft.node["defer"].heading)
        frozen = MappingProxyType
        return replace(
            definition,
            states=frozen(states),
            invokes=frozen(children),
            task_invokes=frozen(tasks),
            variables=frozen(variables),
            places=frozen(places),
        )

    def _check_deferred(self, patterns: list[str], node: Node) -> None:
        for index, pattern in enumerate(patterns):
            self._rules.event_scope([pattern], node[index])
            found = matching(pattern, self._declared.events).values()
            if found and pattern != "*" and not any(event.can_wait for event in found):
                message = (
                    f"'{pattern}' cannot be deferred, because commands, raised events, timer"
                    " expiries and a calendar's events are always handled at once"
                )
                self._report.add(node[index].place, message)

    def _task_invoke(self, task: Task, draft: Draft, shape: InvokeShape, node: Node) -> TaskInvoke:
        data = self._rules.data(shape.data, task.args, node["data"], self._declared.scope)
        variable, text = f"task.{shape.id}", f"invoke {shape.id}: {task.name}"
        start = Action(ActionOp.START_TASK, variable, (data,), text, node.place)
        stop = Action(ActionOp.STOP_TASK, variable, (), f"cancel {shape.id}", node.place)
        return TaskInvoke(shape.id, draft.path, task, start, stop)

    def _invoke(self, draft: Draft, shape: InvokeShape, node: Node) -> Invoke:
        child, scope = self._rules.children[shape.id], self._declared.scope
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

        def message(written: MessageShape | None, key: str) -> tuple[Term, Term]:
            if written:
                with self._report.at(node[key]["event"]):
                    known = {n: e for n, e in child.events.items() if e.origin == "declared"}
                    if written.event not in known and not child.accepts_undeclared:
                        hint = suggestion(written.event, known)
                        raise ValueError(f"{child.name} has no event {quoted(written.event)}{hint}")
                    event = known.get(written.event, Event(written.event, "declared"))
                    data = self._rules.message(event, written.data, node[key]["data"], scope)
                    return constant(written.event), data
            return constant(None), constant(None)

        variable = f"invoke.{shape.id}"
        start, stop = message(shape.start, "start"), message(shape.cancel, "cancel")
        return Invoke(
            shape.id,
            draft.path,
            child if shape.cancel else _cancellable(child),
            shape.for_each is not None,
            Action(ActionOp.INVOKE, variable, (members, *start), text, node.place),
            Action(ActionOp.DISMISS, variable, stop, f"cancel {shape.id}", node.place),
        )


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
