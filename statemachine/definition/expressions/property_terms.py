"""What a property's expressions may read beyond a guard's: the snapshot, and the step just made."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from statemachine.definition.datatypes import BOOL, FLOAT, JSON, STR, Type, common, literal
from statemachine.definition.expressions import operators
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.expressions.terms import Checker
from statemachine.definition.model import ROOT, Definition, State, Term
from statemachine.definition.names import look_up
from statemachine.definition.ops import OF_STEP, Op
from statemachine.errors import quoted, suggestion

_STEP_FUNCTIONS = {
    "before": "before(expression)",
    "changed": "changed(expression)",
    "entered": "entered('state')",
    "left": "left('state')",
    "moved": "moved('from', 'to')",
    "emitted": "emitted('output') or emitted('output', condition)",
    "refused": "refused()",
}


def reads_step(term: Term) -> bool:
    return bool(term.ops & OF_STEP) or Op.FIELD in term.ops


def shown_names(definition: Definition) -> Iterator[tuple[State, Type]]:
    """For each leaf that can show, the state that names it and the type of that name."""
    for leaf in definition.states.values():
        if leaf.children or leaf.is_history or leaf.path == ROOT:
            continue
        lineage = definition.lineage(leaf.path)
        regions = pairwise(lineage)
        if any(
            up.kind == "parallel" and _first_region(definition, up) != low.path
            for low, up in regions
        ):
            continue
        if lineage[-1].kind == "overlay" and not lineage[-1].covers:
            continue
        named = ((state, state.view.shows.type) for state in lineage if state.view.shows)
        yield next(named, (leaf, literal(leaf.name)))


def shown_type(definition: Definition) -> Type:
    """The type of `snapshot.state`."""
    return _snapshot_type_of("state", [type_ for _, type_ in shown_names(definition)])


def meta_terms(definition: Definition) -> Iterator[tuple[str, Term]]:
    for state in definition.states.values():
        yield from state.view.meta.items()
    for public in definition.public.values():
        yield from public.meta.items()


def is_shared_meta(definition: Definition, key: str) -> bool:
    """Whether only the machine itself sets this key, so that it is the same whatever shows."""
    count = sum(name == key for name, _ in meta_terms(definition))
    return count == 1 and key in definition.states[ROOT].view.meta


def _first_region(definition: Definition, parent: State) -> str:
    return next((path for path in parent.children if not definition.states[path].is_history), "")


class PropertyTermChecker(Checker):
    """Adds `snapshot` and `_STEP_FUNCTIONS`, unless the machine itself declares such a name."""

    def __init__(self, source: ExpressionText, definition: Definition, shown: Type) -> None:
        """`shown` is the definition's `shown_type`."""
        super().__init__(source)
        self._definition, self._shown = definition, shown

    def _other_words(self, scope: Scope) -> dict[str, str]:
        return super()._other_words(scope) | _STEP_FUNCTIONS | {"snapshot": "snapshot.field"}

    def _term(self, node: ast.AST, scope: Scope, text: str) -> Term:
        free = "snapshot" not in scope.names
        match node:
            case ast.Attribute(ast.Attribute(ast.Name("snapshot"), "meta"), key) if free:
                return Term(Op.META, self._meta_type(key), text, value=key)
            case ast.Attribute(ast.Name("snapshot"), name) if free:
                return Term(Op.SNAPSHOT, self._snapshot_type(name), text, value=name)
            case ast.Name("snapshot") if free:
                raise ValueError("'snapshot' needs a field, as in snapshot.state")
            case ast.Name("now"):
                raise ValueError("a property cannot read 'now'; ask whether a timer is running")
            case ast.Call(ast.Name(name), args, []) if name not in scope.functions:
                if name in _STEP_FUNCTIONS:
                    return self._step_function(name, args, scope, text)
                if "did you mean" in (hint := suggestion(name, _STEP_FUNCTIONS)):
                    raise ValueError(f"unknown function {quoted(name)}{hint}")
        return super()._term(node, scope, text)

    def _step_function(self, name: str, args: list[ast.expr], scope: Scope, text: str) -> Term:
        match name, args:
            case "before", [node]:
                return self._before(node, scope, text)
            case "changed", [node]:
                now = self.term(node, scope)
                if now.type.kind in ("set", "timer"):
                    way = f"{now.text}.running" if now.type.kind == "timer" else f"len({now.text})"
                    raise ValueError(f"a {now.type.kind} cannot be compared; try changed({way})")
                return Term(Op.UNEQUAL, BOOL, text, (self._before(node, scope, now.text), now))
            case "entered", [ast.Constant(str(state))]:
                return Term(Op.MOVED, BOOL, text, value=(None, scope.find_state(state)))
            case "left", [ast.Constant(str(state))]:
                return Term(Op.MOVED, BOOL, text, value=(scope.find_state(state), None))
            case "moved", [ast.Constant(str(source)), ast.Constant(str(target))]:
                paths = scope.find_state(source), scope.find_state(target)
                return Term(Op.MOVED, BOOL, text, value=paths)
            case "emitted", [ast.Constant(str(output)), *tests] if len(tests) < 2:
                fields = look_up("output", output, self._definition.outputs)
                inner = scope.with_name(Term(Op.OUTPUT, Type("record", fields=fields), "output"))
                checked = (operators.condition(self.term(test, inner)) for test in tests)
                return Term(Op.EMITTED, BOOL, text, tuple(checked), output)
            case "refused", []:
                return Term(Op.REFUSED, BOOL, text)
        raise ValueError(f"write {_STEP_FUNCTIONS[name]}")

    def _before(self, node: ast.AST, scope: Scope, text: str) -> Term:
        # What is known not to be None now may have been None then.
        then = tuple(term for term in scope.present if term.op == Op.FIELD)
        term = self.term(node, replace(scope, present=then))
        if term.ops & OF_STEP:
            raise ValueError(
                "before() and changed() take a value, and cannot contain before(),"
                " changed(), entered(), left(), moved(), emitted() or refused()"
            )
        return Term(Op.BEFORE, term.type, text, (term,))

    def _snapshot_type(self, name: str) -> Type:
        types = {
            "state": self._shown,
            "beneath": self._shown.or_none,
            "reason": Type("enum", name="Reason", values=tuple(self._definition.reasons)),
            "note": STR.or_none,
            "confidence": FLOAT,
        }
        if name == "meta":
            raise ValueError("'snapshot.meta' needs a key, as in snapshot.meta.presence")
        if name not in types:
            raise ValueError(f"the snapshot has no {quoted(name)}{suggestion(name, types)}")
        return types[name]

    def _meta_type(self, key: str) -> Type:
        terms = list(meta_terms(self._definition))
        types = [term.type for name, term in terms if name == key]
        if not types:
            raise ValueError(f"nothing sets the meta {quoted(key)}{suggestion(key, dict(terms))}")
        type_ = _snapshot_type_of(key, types)
        return type_ if key in self._definition.states[ROOT].view.meta else type_.or_none


def _snapshot_type_of(name: str, types: list[Type]) -> Type:
    """The type that holds all of these in a snapshot. A name lets misspelt text be reported."""
    whole = types[0] if types else STR
    for type_ in types:
        whole = common(whole, type_) or JSON
    # A snapshot gives seconds and text where the machine holds milliseconds.
    if exported := {"duration": FLOAT, "time": STR, "set": Type("list", item=STR)}.get(whole.kind):
        return replace(exported, optional=whole.optional)
    return replace(whole, name=name) if whole.kind == "enum" else whole
