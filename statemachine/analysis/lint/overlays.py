"""Overlays that can open but never show, because an earlier one is always over them."""

from collections.abc import Collection, Hashable, Iterator

from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.logic import Formula, Solver, Translator, negated
from statemachine.definition.model import Definition, State


def hidden_overlays(definition: Definition, reached: Collection[str]) -> Iterator[Finding]:
    logic, solver = Translator(definition), Solver()

    def covering(overlay: State) -> Formula:
        return logic.any_of(map(logic.active, overlay.covers))

    def guards(overlay: State, kind: str) -> Iterator[Formula]:
        rules = (it for it in overlay.transitions if it.kind == kind and it.is_eventless)
        return (logic.formula(rule.when) for rule in rules)

    def is_clear_of(upper: State, lower: State) -> Formula:
        if _outlasts(upper, lower):
            return negated(covering(upper))
        # A step ends only when no eventless rule is left to take.
        is_open = logic.any_of([logic.active(upper.path), *guards(upper, "open")])
        return logic.any_of(map(negated, (covering(upper), is_open)))

    for rank, overlay in enumerate(definition.overlays):
        if overlay.path not in reached or not solver.spend(rank):
            continue
        stays_open = map(negated, guards(overlay, "close"))
        could_show = (logic.active(overlay.path), covering(overlay), *stays_open)
        clear = {it.name: is_clear_of(it, overlay) for it in definition.overlays[:rank]}
        if solver.excludes(*could_show) or not solver.excludes(*could_show, *clear.values()):
            continue
        for name in list(clear):
            if solver.excludes(*could_show, *(it for key, it in clear.items() if key != name)):
                del clear[name]
        names = " or ".join(f"'{name}'" for name in clear)
        first = next(iter(clear))
        is_variant = overlay.place.file != definition.states[first].place.file
        fix = f"give it 'above: {first}'" if is_variant else f"move it above '{first}'"
        message = f"'{overlay.name}' is always hidden by {names}; {fix}, or cover other states"
        yield Finding(overlay.place, "hidden", message, overlay.name, (overlay,))


def _outlasts(upper: State, lower: State) -> bool:
    """Whether the same events open both, and whatever closes the upper closes the lower too."""

    def rules(overlay: State, kind: str) -> set[Hashable]:
        found = (it for it in overlay.transitions if it.kind == kind)
        return {(frozenset(it.on), it.after, it.when) for it in found}

    is_plain = not lower.children and all(
        it.kind == "close" or (it.kind == "open" and it.on)
        for it in (*upper.transitions, *lower.transitions)
    )
    opens_alike = rules(upper, "open") == rules(lower, "open")
    return is_plain and opens_alike and rules(upper, "close") <= rules(lower, "close")
