"""Changes to states, overlays, moves and facts, and to their order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from statemachine.analysis.diff.aspects import Describer
from statemachine.analysis.diff.changes import Aspects, Change, compared
from statemachine.analysis.diff.meaning import Footprint, Meaning, Rule, inversions, targets_key
from statemachine.analysis.diff.pairing import pair_rules
from statemachine.definition.model import ROOT, Definition, State, Transition, matches
from statemachine.definition.ops import Op
from statemachine.definition.values import brief_list
from statemachine.diagram.dot import Mark
from statemachine.diagram.labels import holding_guard
from statemachine.diagram.picture import subtree
from statemachine.simulation.explanation import describe

# The heading of an addition or a removal already shows these, so its details leave them out.
_HEADING_KEYS = ("name", "on", "when", "after", "to")
_NAMED_RIVALS = 3


def rule_name(definition: Definition, rule: Rule) -> str:
    guard = f" when {' '.join(rule.when.text.split())}" if rule.when else ""
    if isinstance(rule, Transition):
        return describe(definition, rule) + guard
    lists = {"refuse": definition.refuse, "ignore": definition.ignore}
    key = next((name for name, rules in lists.items() if rule in rules), "record")
    return f"{key} on {', '.join(rule.on)}{guard}"


class ChartComparison:
    """After `changes`, the marks say which states and transitions they concern."""

    def __init__(self, old: Definition, new: Definition, meaning: Meaning) -> None:
        self._old, self._new, self._meaning = old, new, meaning
        self._before, self._after = Describer(old, meaning), Describer(new, meaning)
        self.state_marks: dict[str, Mark] = {}
        self.transition_marks: dict[int, Mark] = {}

    def changes(self) -> Iterator[Change]:
        old, new = self._old, self._new
        for path in {**new.states, **old.states}:
            before, after = old.states.get(path), new.states.get(path)
            yield from self._state(before, after)
            yield from self._rules("Moves", _written(before), _written(after))
            if before and after and before.kind == after.kind == "parallel":
                yield from self._regions(before, after)
        yield from self._overlay_order()
        yield from self._rules("Refusals", old.refuse, new.refuse)
        yield from self._rules("Facts", old.ignore, new.ignore)
        yield from self._rules("Facts", old.record, new.record)
        yield from self._timer_order()

    def _state(self, before: State | None, after: State | None) -> Iterator[Change]:
        state, definition = (after, self._new) if after else (before, self._old)
        assert state is not None
        section = "Overlays" if state.kind == "overlay" else "States" if state.path else "Machine"
        old = self._before.state(before) if before else None
        new = self._after.state(after) if after else None
        name = definition.label(state.path).rstrip("′")
        if change := compared(section, name, state.place, *_detailed(old, new)):
            self.state_marks[state.path] = _mark(change)
            if before and after and after.initial:
                targets = before.initial.targets if before.initial else ()
                if targets_key(targets) != targets_key(after.initial.targets):
                    self.transition_marks[after.initial.id] = "changed"
            if after and after.kind == "overlay":
                effects = *self._hides(before, after), *(() if before else self._rank(after))
                change = replace(change, details=change.details + effects)
            yield replace(change, description=state.description)

    def _hides(self, before: State | None, after: State) -> Iterator[str]:
        """The states that a new overlay, or an edit to `covers`, hides or reveals."""
        states, label = self._new.states, self._new.label
        covered = before.covers if before else ()
        if not {*covered} <= states.keys():
            return
        both = self._meaning.can_both_be_active
        main = (states[path] for path in subtree(states, ROOT))
        leaves = [state.path for state in main if not (state.children or state.is_history)]
        old, new = (
            [leaf for leaf in leaves if any(both(leaf, path) for path in covers)]
            for covers in (covered, after.covers)
        )
        hides = "now also hides" if before else "hides"
        for how, these, others in ((hides, new, old), ("no longer hides", old, new)):
            if changed := [leaf for leaf in these if leaf not in others]:
                for leaf in changed:
                    self.state_marks.setdefault(leaf, "affected")
                yield f"{how}: {', '.join(map(label, changed))}"

    def _rank(self, overlay: State) -> Iterator[str]:
        """Where a new overlay stands among those that can cover the same state."""
        others = self._new.overlays
        index = others.index(overlay)
        for how, side in (("hidden by", others[:index]), ("shows over", others[index + 1 :])):
            if names := [other.name for other in side if self._cover_alike(overlay, other)]:
                yield f"{how}: {', '.join(names)}"

    def _cover_alike(self, one: State, other: State) -> bool:
        both = self._meaning.can_both_be_active
        return any(both(mine, theirs) for mine in one.covers for theirs in other.covers)

    def _rules(self, section: str, old: Sequence[Rule], new: Sequence[Rule]) -> Iterator[Change]:
        pairs = pair_rules(old, new, self._meaning)
        kept = set(pairs.values())
        for rule in old:
            if rule not in kept:
                yield from self._rule(section, rule, None)
        for index, rule in enumerate(new):
            for change in self._rule(section, pairs.get(rule), rule):
                # Where a new rule stands among those that it competes with is part of it.
                is_new = section != "Facts" and rule not in pairs and pairs
                details = self._priority(rule, new[:index], new[index + 1 :]) if is_new else ()
                yield replace(change, details=change.details + details)
        ranks = {rule: rank for rank, rule in enumerate(old)}
        overtaken: dict[Rule, list[Rule]] = {}
        for rule, other in inversions((ranks[pairs[rule]], rule) for rule in new if rule in pairs):
            if len(overtaken.get(rule, ())) <= _NAMED_RIVALS and (
                self._compete(rule, other) or self._compete(pairs[rule], pairs[other])
            ):
                overtaken.setdefault(rule, []).append(other)
        for rule, others in overtaken.items():
            detail = f"now {'runs' if section == 'Facts' else 'tried'} before: {self._list(others)}"
            name = rule_name(self._new, rule)
            yield self._marked(rule, Change(section, "reordered", name, rule.place, (detail,)))

    def _rule(self, section: str, before: Rule | None, after: Rule | None) -> Iterator[Change]:
        rule, definition = (after, self._new) if after else (before, self._old)
        assert rule is not None
        old = self._before.rule(before) if before else None
        new = self._after.rule(after) if after else None
        if change := compared(
            section, rule_name(definition, rule), rule.place, *_detailed(old, new)
        ):
            yield self._marked(rule, replace(change, description=rule.description))

    def _priority(
        self, rule: Rule, above: Sequence[Rule], below: Sequence[Rule]
    ) -> tuple[str, ...]:
        sides = {"after": above, "before": below}
        rivals = {
            key: list(islice((it for it in side if self._compete(rule, it)), _NAMED_RIVALS + 1))
            for key, side in sides.items()
        }
        return tuple(f"tried {key}: {self._list(found)}" for key, found in rivals.items() if found)

    def _compete(self, one: Rule, other: Rule) -> bool:
        opens = {getattr(rule, "kind", "") == "open" for rule in (one, other)}
        return len(opens) == 1 and self._meaning.compete(one, other)

    def _list(self, rules: Sequence[Rule]) -> str:
        rest = "; and more" if len(rules) > _NAMED_RIVALS else ""
        return "; ".join(rule_name(self._new, rule) for rule in rules[:_NAMED_RIVALS]) + rest

    def _marked(self, rule: Rule, change: Change) -> Change:
        if isinstance(rule, Transition):
            self.transition_marks.setdefault(rule.id, _mark(change))
        return change

    def _regions(self, before: State, after: State) -> Iterator[Change]:
        """The first region shows, and an earlier one acts first and wins a conflict."""
        states = self._new.states
        kept = {path for path in after.children if not states[path].is_history} & {*before.children}
        old, new = ([states[p].name for p in it.children if p in kept] for it in (before, after))
        if old != new:
            self.state_marks.setdefault(after.path, "changed")
            details = (f"- regions: {', '.join(old)}", f"+ regions: {', '.join(new)}")
            yield Change("States", "reordered", self._new.label(after.path), after.place, details)

    def _overlay_order(self) -> Iterator[Change]:
        ranks = {overlay.path: rank for rank, overlay in enumerate(self._old.overlays)}
        kept = ((ranks[item.path], item) for item in self._new.overlays if item.path in ranks)
        overtaken: dict[tuple[State, str], list[str]] = defaultdict(list)
        for overlay, other in inversions(kept):
            if self._cover_alike(overlay, other):
                overtaken[overlay, "shows over"].append(other.name)
            elif self._footprint(overlay).clashes(self._footprint(other)):
                overtaken[overlay, "acts before"].append(other.name)
        for (overlay, how), names in overtaken.items():
            self.state_marks.setdefault(overlay.path, "changed")
            detail = f"now {how}: {', '.join(names)}"
            yield Change("Overlays", "reordered", overlay.name, overlay.place, (detail,))

    def _footprint(self, overlay: State) -> Footprint:
        states = self._new.states
        return Footprint.of_states(states[path] for path in subtree(states, overlay.path))

    def _timer_order(self) -> Iterator[Change]:
        """Expiries and calendars of one instant are heard in the order of their declarations."""
        old, new = self._old, self._new
        timers = (name for name, it in new.variables.items() if it.type.kind in ("set", "timer"))
        expiries = {name: [f"{name}.expired"] for name in timers}
        hours = {name: [it.event(True), it.event(False)] for name, it in new.calendars.items()}
        for section, key, verb, overtaken in (
            ("Variables", "vars", "now expires", self._overtaken(old.variables, expiries)),
            ("Calendars", "calendars", "may now change", self._overtaken(old.calendars, hours)),
        ):
            for name, others in overtaken.items():
                detail = f"at one instant, {verb} before: {brief_list(others)}"
                yield Change(section, "reordered", name, new.places[key, name], (detail,))

    def _overtaken(self, old: Iterable[str], events: dict[str, list[str]]) -> dict[str, list[str]]:
        """For each declaration, those that it has overtaken and whose events compete with its."""
        ranks, rules = {name: rank for rank, name in enumerate(old)}, self._new.rules
        listeners = {
            name: [rule for rule in rules if any(matches(rule.on, event) for event in own)]
            for name, own in events.items()
            if name in ranks
        }
        overtaken = defaultdict(list)
        for name, other in inversions((ranks[name], name) for name in listeners if listeners[name]):
            if _order_matters(listeners[name], listeners[other]):
                overtaken[name].append(other)
        return overtaken


def _written(state: State | None) -> list[Transition]:
    """Without the two that stand for an overlay's `while`, which is compared as a key."""
    if state is None:
        return []
    has_while = holding_guard(state) is not None
    return [item for item in state.transitions if item.kind == "move" or not has_while]


def _order_matters(first: list[Rule], second: list[Rule]) -> bool:
    """For two events, given the rules that take each."""
    if first == second and not any(Op.FIELD in term.ops for rule in first for term in rule.terms):
        return False
    return any(_interfere(one, other) for one in first for other in second)


def _interfere(one: Rule, other: Rule) -> bool:
    # The facts of every expiry are recorded before any move is chosen.
    if isinstance(one, Transition) != isinstance(other, Transition):
        return False
    if isinstance(one, Transition) and isinstance(other, Transition) and (one.moves or other.moves):
        return True
    return Footprint.of(one.do, one.when).clashes(Footprint.of(other.do, other.when))


def _detailed(old: Aspects | None, new: Aspects | None) -> tuple[Aspects | None, Aspects | None]:
    """Both sides of a change, without the keys that its heading shows."""
    if old is not None and new is not None:
        return old, new
    rest = {key: aspect for key, aspect in (old or new or {}).items() if key not in _HEADING_KEYS}
    return (None, rest) if old is None else (rest, None)


def _mark(change: Change) -> Mark:
    return "changed" if change.verb == "reordered" else change.verb
