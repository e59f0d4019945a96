"""The way in: a shipped name, a path or text to a `Definition`."""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any

from statemachine import limits
from statemachine.definition.checking.allowances import read_allowances
from statemachine.definition.checking.chart import ChartChecker
from statemachine.definition.checking.cooperation import (
    CooperationChecker,
    Written,
    declare_endings,
    declare_reports,
    written_invokes,
)
from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.edits import read_edits
from statemachine.definition.checking.outline import Outline
from statemachine.definition.checking.properties import PropertyChecker
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import (
    TEMPLATE_AS_ID,
    RuleChecker,
    shapes_in,
    written_actions,
)
from statemachine.definition.checking.tasks import check_tasks
from statemachine.definition.datatypes import STR
from statemachine.definition.listener import Listener, listener
from statemachine.definition.model import Definition, Public, Record, endings
from statemachine.definition.variants.extending import Reader, expand_variant
from statemachine.definition.yaml.document import Node, parse_document, read_source
from statemachine.definition.yaml.locations import SHIPPED, locate, locate_from, shipped_names
from statemachine.definition.yaml.reading import read_shape
from statemachine.definition.yaml.shape import (
    IgnoreShape,
    MachineShape,
    PublicShape,
    RecordShape,
    RefuseShape,
)
from statemachine.errors import DefinitionError, InputError, Place, Problem, quoted, suggestion

_SECTIONS = (
    "reasons", "public", "params", "vars", "let", "events", "outputs", "functions", "properties",
    "commands", "tasks", "calendars",
)  # fmt: skip
# In a `document`, the documents of the machines that it invokes, by id. No file can have this key.
INVOKED_KEY = "$invoked"

# Gives the machine for an invoke's id and its `machine` node.
Children = Callable[[str, Node], Definition]


class InvokedFiles:
    """Loads the machines that a file invokes, and those that they do."""

    def __init__(self, file: str, read: Reader = read_source) -> None:
        self._chain, self._read, self._count = [Path(file)], read, 0

    def __call__(self, invoke: str, reference: Node) -> Definition:
        try:
            path = self._next_file(reference)
        except InputError as error:
            raise DefinitionError([Problem(reference.place, str(error))]) from None
        self._chain.append(path)
        try:
            return copy_context().run(self._load, path)
        except DefinitionError as error:
            if any(problem.place == reference.place for problem in error.problems):
                raise
            faulty = Problem(reference.place, f"{quoted(reference.value)} cannot be invoked")
            raise DefinitionError([*error.problems, faulty]) from None
        finally:
            self._chain.pop()

    def _next_file(self, reference: Node) -> Path:
        path = locate_from(str(reference.value), Path(reference.place.file))
        seen, self._count = [file.resolve() for file in self._chain], self._count + 1
        if path.resolve() in seen:
            cycle = [*self._chain[seen.index(path.resolve()) :], path]
            raise InputError(f"a machine cannot invoke itself: {' → '.join(map(str, cycle))}")
        if len(seen) > limits.INVOKE_DEPTH:
            raise InputError(f"machines invoke machines more than {limits.INVOKE_DEPTH} deep")
        if self._count > limits.INVOKED_MACHINES:
            raise InputError(f"there are more than {limits.INVOKED_MACHINES} invokes in all")
        return path

    def _load(self, path: Path) -> Definition:
        # An editor is listening for the names of the invoking file alone.
        listener.set(Listener())
        problems: list[Problem] = []
        root = parse_document(self._read(path), str(path), problems)
        return _checked(expand_variant(root, problems, self._read), Report(problems), self)


def load_file(machine: str | PathLike[str]) -> Definition:
    path = locate(machine)
    if machine not in shipped_names():
        return load_text(read_source(path), str(path))
    known = _shipped(path, tuple(map(read_source, sorted(SHIPPED.glob("*.yaml")))))
    return replace(known, document=deepcopy(known.document))


@lru_cache(maxsize=8)
def _shipped(path: Path, sources: tuple[bytes, ...]) -> Definition:
    """It may invoke other shipped machines, so an edit to any of their `sources` counts."""
    return load_text(read_source(path), str(path))


def load_text(source: str | bytes, file: str = "<text>", read: Reader = read_source) -> Definition:
    problems: list[Problem] = []
    root = parse_document(source, file, problems)
    whole = expand_variant(root, problems, read)
    return _checked(whole, Report(problems), InvokedFiles(file, read))


class _StoredReport(Report):
    """Passes over what an earlier release accepted, so that its stores still open.

    An upgrade could not rewrite such an id: stored timers carry it, and the version hashes it.
    """

    def add(self, place: Place, message: str) -> None:
        if not message.startswith(TEMPLATE_AS_ID):
            super().add(place, message)


def load_data(document: Mapping[str, Any], file: str) -> Definition:
    """A definition from a `document`, as this release or an earlier one stored it."""
    own = dict(document)
    stored = own.pop(INVOKED_KEY, None)
    children = stored and (lambda invoke, _: load_data(stored[invoke], f"{file} {invoke}"))
    return _checked(Node.of(own, Place(file)), _StoredReport([]), children)


def _checked(root: Node, report: Report, children: Children | None) -> Definition:
    definition = build_definition(root, report, children)
    if report.problems:
        raise DefinitionError(report.problems)
    return definition


def bind(definition: Definition, functions: Mapping[str, Callable[..., Any]]) -> Definition:
    """The definition with Python behind some of its functions. `ID.NAME` is a child's."""
    functions, invokes = dict(functions), dict(definition.invokes)
    for key, invoke in invokes.items():
        names = [name for name in functions if name.startswith(f"{key}.")]
        theirs = {name.partition(".")[2]: functions.pop(name) for name in names}
        invokes[key] = replace(invoke, machine=bind(invoke.machine, theirs))
    for name in functions.keys() - definition.functions.keys():
        hint = suggestion(name, definition.functions)
        raise InputError(f"{definition.name} declares no function {quoted(name)}{hint}")
    bindings = MappingProxyType({**definition.bindings, **functions})
    return replace(definition, bindings=bindings, invokes=MappingProxyType(invokes))


def family_functions(definition: Definition) -> dict[str, Callable[..., Any] | None]:
    """What is bound to each function of it and of its children, by the names that `bind` takes."""
    return {
        prefix + name: machine.bindings.get(name)
        for prefix, machine in definition.family()
        for name in machine.functions
    }


def build_definition(root: Node, report: Report, children: Children | None = None) -> Definition:
    """As much of a whole machine's tree as makes sense. It is sound only if nothing is reported."""
    shape = read_shape(MachineShape, root, report.problems)
    outline = Outline(shape, root, report)
    declared = Declarations(shape, root, report, outline)
    invokes = written_invokes(outline, report)
    invoked = _invoked(invokes, children or InvokedFiles(root.place.file), report)
    if invoked:
        heard = {pattern for rule in shapes_in(shape) for pattern in vars(rule).get("on", ())}
        for key, child in invoked.items():
            declare_reports(invokes[key], child, declared, report, heard)
    tasks = check_tasks(shape.tasks, root["tasks"], declared, report)
    of_tasks = {key: written for key, written in invokes.items() if written[1].task}
    for written in of_tasks.values():
        declare_endings(written, tasks, declared, report)
    send_ids = _declare_internal_events(shape, outline, declared)
    rules = RuleChecker(declared, report, send_ids, shape.undeclared_events != "refuse")
    rules.children = invoked
    rules.task_endings = {event for key in of_tasks for event in endings(key)}
    chart = ChartChecker(outline, declared, rules, report)
    if not shape.reasons:
        report.lacks(
            root, "the machine has no 'reasons'; list the reasons that its transitions may give"
        )
    public = {
        name: _public(written or PublicShape(), root["public"][name], chart)
        for name, written in shape.public.items()
    }
    frozen, documents = MappingProxyType, {key: child.document for key, child in invoked.items()}
    definition = Definition(
        name=shape.machine,
        description=shape.description,
        file=root.place.file,
        reasons=frozen({name: text or "" for name, text in shape.reasons.items()}),
        public=frozen(public),
        params=frozen(declared.params),
        variables=frozen(declared.variables),
        lets=frozen(declared.lets),
        events=frozen(declared.events),
        accepts_undeclared=shape.undeclared_events != "refuse",
        adapts_events=shape.undeclared_events == "adapt",
        outputs=frozen(declared.outputs),
        functions=frozen(declared.functions),
        states=frozen({path: chart.state(draft) for path, draft in outline.drafts.items()}),
        ignore=tuple(
            _record(item, root["ignore"][i], rules, report) for i, item in enumerate(shape.ignore)
        ),
        record=tuple(
            _record(item, root["record"][i], rules, report) for i, item in enumerate(shape.record)
        ),
        refuse=tuple(
            _refusal(item, root["refuse"][i], rules, declared, report)
            for i, item in enumerate(shape.refuse)
        ),
        tasks=frozen(tasks),
        calendars=frozen(declared.calendars),
        let_descriptions=frozen(declared.let_descriptions),
        kind=shape.kind,
        edits=read_edits(shape, root, outline, report),
        places=frozen(_places(shape, root, declared)),
        document={},
    )
    definition = CooperationChecker(declared, rules, report).completed(definition, outline, invokes)
    checker = PropertyChecker(definition, declared.scope, report)
    properties = checker.all(shape.properties, root["properties"])
    # This comes last, since checking a template may turn a number in the tree into text.
    document = root.plain() | ({INVOKED_KEY: documents} if documents else {})
    return replace(definition, properties=frozen(properties), document=document)


def _invoked(
    invokes: Mapping[str, Written], children: Children, report: Report
) -> dict[str, Definition]:
    """Loads the children. Checking stops if one fails, as each use of it would seem faulty."""
    try:
        return {
            key: children(key, node["machine"])
            for key, (_, shape, node) in invokes.items()
            if shape.machine
        }
    except DefinitionError as error:
        raise DefinitionError([*report.problems, *error.problems]) from None


def _public(shape: PublicShape, node: Node, chart: ChartChecker) -> Public:
    meta = chart.meta(shape.meta, node["meta"])
    return Public(shape.description, shape.color, shape.glyph, meta, shape.sign, shape.pace)


def _declare_internal_events(
    shape: MachineShape, outline: Outline, declared: Declarations
) -> set[str]:
    """Declares sent, raised and `done.state` events. Gives the ids that `cancel` may name."""
    actions = list(written_actions(shape))
    for action in actions:
        if action.send and action.to is None:
            declared.declare_implicit(action.send, "sent")
    for action in actions:
        if action.raise_:
            declared.declare_implicit(action.raise_, "raised")
    for draft in outline.drafts.values():
        if draft.can_finish:
            event = outline.done_event(draft)
            declared.declare_implicit(event, "raised")
            listener.get().implies(event, "state", draft.path, slice(-len(draft.name), None))
    waiting = [action for action in actions if action.to is None or action.after is not None]
    return {action.id or action.send for action in waiting if action.send}


def _record(shape: IgnoreShape, node: Node, rules: RuleChecker, report: Report) -> Record:
    scope = rules.event_scope(shape.on, node["on"], raised=False)
    guard = rules.guard(shape.when, node["when"], scope, eventless=False)
    written = shape.do if isinstance(shape, RecordShape) else []
    actions = rules.actions(written, node["do"], scope.given(guard))
    allow = read_allowances(shape.allow, node["allow"], report)
    return Record(tuple(shape.on), guard, actions, node.place, shape.description, allow)


def _refusal(
    shape: RefuseShape, node: Node, rules: RuleChecker, declared: Declarations, report: Report
) -> Record:
    scope = rules.command_scope(shape.on, node["on"])
    guard = rules.guard(shape.when, node["when"], scope, eventless=False)
    scope = scope.given(guard)
    reason = rules.template(shape.reason, node["reason"], scope, declared.types["Reason"])
    note = rules.template(shape.note, node["note"], scope, STR.or_none)
    allow = read_allowances(shape.allow, node["allow"], report)
    return Record(tuple(shape.on), guard, (), node.place, shape.description, allow, reason, note)


def _places(
    shape: MachineShape, root: Node, declared: Declarations
) -> dict[tuple[str, str], Place]:
    places = {
        (section, name): root[section][
            index if isinstance(root[section].value, list) else name
        ].heading
        for section in _SECTIONS
        for index, name in enumerate(getattr(shape, section))
    }
    # A command is among a definition's events, and a calendar has a variable.
    places |= {("events", name): places["commands", name] for name in shape.commands}
    for name, calendar in declared.calendars.items():
        places["vars", calendar.variable] = places["calendars", name]
    return places
