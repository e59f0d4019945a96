"""The way in: a shipped name, a path or text to a `Definition`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from types import MappingProxyType
from typing import Any

from statemachine.definition.checking.allowances import read_allowances
from statemachine.definition.checking.chart import ChartChecker
from statemachine.definition.checking.declarations import Declarations
from statemachine.definition.checking.edits import read_edits
from statemachine.definition.checking.outline import Outline
from statemachine.definition.checking.properties import PropertyChecker
from statemachine.definition.checking.report import Report
from statemachine.definition.checking.rules import RuleChecker, written_actions
from statemachine.definition.listener import listener
from statemachine.definition.model import Definition, Public, Record
from statemachine.definition.variants.extending import Reader, expand_variant
from statemachine.definition.yaml.document import Node, parse_document, read_source
from statemachine.definition.yaml.locations import locate
from statemachine.definition.yaml.reading import read_shape
from statemachine.definition.yaml.shape import IgnoreShape, MachineShape, PublicShape, RecordShape
from statemachine.errors import DefinitionError, InputError, Place, Problem, quoted, suggestion

_SECTIONS = (
    "reasons", "public", "params", "vars", "let", "events", "outputs", "functions", "properties",
)  # fmt: skip


def load_file(machine: str | PathLike[str]) -> Definition:
    path = locate(machine)
    return load_text(read_source(path), str(path))


def load_text(source: str | bytes, file: str = "<text>", read: Reader = read_source) -> Definition:
    problems: list[Problem] = []
    root = parse_document(source, file, problems)
    return _checked(expand_variant(root, problems, read), problems)


def load_data(document: Mapping[str, Any], file: str) -> Definition:
    """A definition from plain data, such as another's `document`."""
    return _checked(Node.of(document, Place(file)), [])


def _checked(root: Node, problems: list[Problem]) -> Definition:
    definition = build_definition(root, Report(problems))
    if problems:
        raise DefinitionError(problems)
    return definition


def bind(definition: Definition, functions: Mapping[str, Callable[..., Any]]) -> Definition:
    """The definition with Python behind some of its declared functions."""
    for name in functions.keys() - definition.functions.keys():
        hint = suggestion(name, definition.functions)
        raise InputError(f"{definition.name} declares no function {quoted(name)}{hint}")
    return replace(definition, bindings=MappingProxyType({**definition.bindings, **functions}))


def build_definition(root: Node, report: Report) -> Definition:
    """As much of a whole machine's tree as makes sense. It is sound only if nothing is reported."""
    shape = read_shape(MachineShape, root, report.problems)
    outline = Outline(shape, root, report)
    declared = Declarations(shape, root, report, outline.find)
    send_ids = _declare_internal_events(shape, outline, declared)
    rules = RuleChecker(declared, report, send_ids, shape.undeclared_events == "accept")
    chart = ChartChecker(outline, declared, rules, report)
    if not shape.reasons:
        report.lacks(root, "declare the reasons that moves may give under 'reasons'")
    public = {
        name: _public(written or PublicShape(), root["public"][name], chart)
        for name, written in shape.public.items()
    }
    frozen = MappingProxyType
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
        accepts_undeclared=shape.undeclared_events == "accept",
        outputs=frozen(declared.outputs),
        functions=frozen(declared.functions),
        states=frozen({path: chart.state(draft) for path, draft in outline.drafts.items()}),
        ignore=tuple(
            _record(item, root["ignore"][i], rules, report) for i, item in enumerate(shape.ignore)
        ),
        record=tuple(
            _record(item, root["record"][i], rules, report) for i, item in enumerate(shape.record)
        ),
        edits=read_edits(shape, root, outline, report),
        places=frozen(_places(shape, root)),
        document=root.plain(),
    )
    checker = PropertyChecker(definition, declared.scope, report)
    return replace(definition, properties=frozen(checker.all(shape.properties, root["properties"])))


def _public(shape: PublicShape, node: Node, chart: ChartChecker) -> Public:
    meta = chart.meta(shape.meta, node["meta"])
    return Public(shape.description, shape.color, shape.glyph, meta, shape.sign, shape.pace)


def _declare_internal_events(
    shape: MachineShape, outline: Outline, declared: Declarations
) -> set[str]:
    """Declares what the machine sends, raises or finishes. Gives the ids that `cancel` may name."""
    actions = list(written_actions(shape))
    for action in actions:
        if action.send:
            declared.declare_implicit(action.send, "sent")
    for action in actions:
        if action.raise_:
            declared.declare_implicit(action.raise_, "raised")
    for draft in outline.drafts.values():
        finishes = draft.kind == "parallel" or any(
            child.kind == "final" for child in draft.children
        )
        if finishes and draft.path:
            event = f"done.state.{draft.name}"
            declared.declare_implicit(event, "raised")
            listener.get().implies(event, "state", draft.path, slice(-len(draft.name), None))
    return {action.id or action.send for action in actions if action.send}


def _record(shape: IgnoreShape, node: Node, rules: RuleChecker, report: Report) -> Record:
    scope = rules.event_scope(shape.on, node["on"], raised=False)
    guard = rules.guard(shape.when, node["when"], scope, eventless=False)
    written = shape.do if isinstance(shape, RecordShape) else []
    actions = rules.actions(written, node["do"], scope.given(guard))
    allow = read_allowances(shape.allow, node["allow"], report)
    return Record(tuple(shape.on), guard, actions, node.place, shape.description, allow)


def _places(shape: MachineShape, root: Node) -> dict[tuple[str, str], Place]:
    return {
        (section, name): root[section][
            index if isinstance(root[section].value, list) else name
        ].heading
        for section in _SECTIONS
        for index, name in enumerate(getattr(shape, section))
    }
