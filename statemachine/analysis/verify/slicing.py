"""A machine without the notes, meta, outputs and writes that neither matter nor can fail.

They can take most of a step's time. States, transitions and variables keep their numbers.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from statemachine.analysis.verify.claims import Claim, readings_of
from statemachine.definition.expressions.property_terms import meta_terms
from statemachine.definition.model import Action, Definition, State, Term, Transition
from statemachine.definition.ops import FALLIBLE, WRITES, Op
from statemachine.definition.walks import guarded_actions, view_terms
from statemachine.simulation.influence import Influence

# These fail only past the limit on a step's work, which takes far larger collections.
_LOOPS = (Op.KEYS, Op.VALUES, Op.LOCAL, Op.EACH, Op.ALL, Op.ANY, Op.GET)
# A list or a map can pass the limit on its size.
_SAFE_ACTIONS = (WRITES | {"emit"}) - {"append", "put"}


def sliced(definition: Definition, claims: Iterable[Claim]) -> Definition:
    readings = readings_of(claims)
    shown = [((Op.META, key), term) for key, term in meta_terms(definition)]
    for part in ("note", "confidence"):
        shown += (((Op.SNAPSHOT, part), term) for term, _ in view_terms(definition, part))
    read: set[tuple[Op, str]] = {
        (part.op, part.value)
        for term, _ in readings
        for part in term.walk()
        if part.op in (Op.META, Op.SNAPSHOT)
    }
    read |= {key for key, term in shown if _may_fail(term, definition)}
    readings += [(term, ("*",)) for key, term in shown if key in read]
    readings += [it for part in ("shows", "reason") for it in view_terms(definition, part)]
    readings += [(term, entry.on) for entry in definition.refuse for term in entry.terms]
    fallible = set()
    for action, on, tests in guarded_actions(definition):
        if (
            action.op not in _SAFE_ACTIONS
            or any(_may_fail(it, definition) for it in (*action.args, *tests))
            # An optional variable that a guard has tested may have been cleared since.
            or any(it.is_narrowed and it.op == Op.VAR for arg in action.args for it in arg.walk())
        ):
            fallible.add(id(action))
            readings += [(term, on) for term in (*action.args, *tests)]
    influence = Influence(definition, readings)

    def actions(written: Iterable[Action]) -> tuple[Action, ...]:
        pairs = (
            (it, replace(it, then=actions(it.then), otherwise=actions(it.otherwise)))
            for it in written
        )
        return tuple(
            new
            for old, new in pairs
            if new.then or new.otherwise or id(old) in fallible or influence.matters(old)
        )

    def meta(written: Mapping[str, Term]) -> dict[str, Term]:
        return {key: term for key, term in written.items() if (Op.META, key) in read}

    def transition(old: Transition) -> Transition:
        return replace(
            old, do=actions(old.do), note=old.note if (Op.SNAPSHOT, "note") in read else None
        )

    def state(old: State) -> State:
        unread = {part: None for part in ("note", "confidence") if (Op.SNAPSHOT, part) not in read}
        return replace(
            old,
            initial=old.initial and transition(old.initial),
            transitions=tuple(map(transition, old.transitions)),
            entry=actions(old.entry),
            exit=actions(old.exit),
            view=replace(old.view, meta=meta(old.view.meta), **unread),
        )

    return replace(
        definition,
        states={path: state(old) for path, old in definition.states.items()},
        public={name: replace(it, meta=meta(it.meta)) for name, it in definition.public.items()},
        record=tuple(replace(entry, do=actions(entry.do)) for entry in definition.record),
    )


def _may_fail(term: Term, definition: Definition) -> bool:
    if term.op == Op.INDEX and term.args[0].op == Op.PARAM and (keys := term.args[1].type.values):
        # A parameter that has every key of an enum.
        is_fallible = not set(keys) <= set(definition.params[term.args[0].value].default)
    elif term.op in (Op.PLUS, Op.MINUS):
        is_fallible = not term.only_counts
    else:
        is_fallible = (term.op in FALLIBLE and term.op not in _LOOPS) or (
            term.op == Op.OBJECT and any(it.has_limits for it in term.type.fields)
        )
    return is_fallible or any(_may_fail(arg, definition) for arg in term.args)
