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
from statemachine.definition.checking.chart import ChartChecker
from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.invokes import Children, InvokeChecker
from statemachine.definition.checking.outline import Outline, read_edits
from statemachine.definition.checking.properties import PropertyChecker
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import TEMPLATE_AS_ID, RuleChecker
from statemachine.definition.listener import Listener, listener
from statemachine.definition.model import Definition, Invoke, Record
from statemachine.definition.variants.extending import Reader, expand_variant
from statemachine.definition.yaml.document import Node, parse_document, read_source, refusal
from statemachine.definition.yaml.locations import SHIPPED, locate, locate_from, shipped_names
from statemachine.definition.yaml.reading import read_shape
from statemachine.definition.yaml.shape import MachineShape, PublicShape
from statemachine.errors import DefinitionError, InputError, Place, Problem, quoted, suggestion

# In a `document`, the documents of the machines that it invokes, by id. No file can have this key.
INVOKED_KEY = "$invoked"


class InvokedFiles:
    """Loads the machines that a file invokes, and those that they do."""

    def __init__(self, file: str, read: Reader = read_source) -> None:
        self._chain, self._read, self._count = [Path(file)], read, 0

    def __call__(self, invoke: str, reference: Node) -> Definition:
        try:
            path = self._next_file(reference)
        except InputError as error:
            raise refusal(reference.place, str(error)) from None
        self._chain.append(path)
        try:
            return copy_context().run(self._load, path)
        except DefinitionError as error:
            if any(problem.place == reference.place for problem in error.problems):
                raise
            message = f"{quoted(reference.value)} cannot be invoked"
            raise refusal(reference.place, message, error.problems) from None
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
    children = children or InvokedFiles(root.place.file)
    shape = read_shape(MachineShape, root, report.problems)
    outline = Outline(shape, root, report)
    declared = Declarations(shape, root, report, outline)
    rules = RuleChecker(declared, report)
    InvokeChecker(declared, rules, report).declare(shape, outline, children)
    declared.declare_own_events(outline)
    chart, frozen = ChartChecker(outline, declared, rules, report), MappingProxyType
    if not shape.reasons:
        report.lacks(
            root, "the machine has no 'reasons'; list the reasons that its transitions may give"
        )
    public = {
        name: chart.public(written or PublicShape(), root["public"][name])
        for name, written in shape.public.items()
    }
    # A state with `defer` adds a variable to the declarations.
    states = {path: chart.state(draft) for path, draft in outline.drafts.items()}

    def entries(section: str) -> tuple[Record, ...]:
        written = enumerate(getattr(shape, section))
        return tuple(rules.entry(item, root[section][index]) for index, item in written)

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
        accepts_undeclared=declared.accepts_undeclared,
        adapts_events=shape.undeclared_events == "adapt",
        outputs=frozen(declared.outputs),
        functions=frozen(declared.functions),
        states=frozen(states),
        ignore=entries("ignore"),
        record=entries("record"),
        refuse=entries("refuse"),
        invokes=frozen(declared.invokes),
        task_invokes=frozen(declared.task_invokes),
        tasks=frozen(declared.tasks),
        calendars=frozen(declared.calendars),
        let_descriptions=frozen(declared.let_descriptions),
        kind=shape.kind,
        edits=read_edits(shape, root, outline, report),
        places=frozen(declared.places),
        # This comes last, since checking a template may turn a number in the tree into text.
        document=_document(root, declared.invokes),
    )
    checker = PropertyChecker(definition, declared.scope, report)
    return replace(definition, properties=frozen(checker.all(shape.properties, root["properties"])))


def _document(root: Node, invokes: Mapping[str, Invoke]) -> dict[str, Any]:
    children = {key: invoke.machine.document for key, invoke in invokes.items()}
    return dict(root.plain()) | ({INVOKED_KEY: children} if children else {})
