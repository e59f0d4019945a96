"""A card for each public state: every way out of it, in words. The survey supplies the facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from statemachine.definition.model import Definition, State, Term, Transition, endings, matches
from statemachine.definition.walks import view_terms
from statemachine.diagram.conditions import condition, in_all, tests_passed, truth_in
from statemachine.diagram.focus import covering
from statemachine.diagram.labels import holding_guard, public_of, shown_as
from statemachine.diagram.timers import Timing, Timings
from statemachine.simulation.findings import (
    BENEATH,
    CardFindings,
    Findings,
    PublicMove,
    Trigger,
    Visit,
    card_name,
)
from statemachine.simulation.wording import all_of, either, spoken, with_data


@dataclass(frozen=True)
class Target:
    """`condition` holds whenever a way leads here. `example` lists steps that do lead here."""

    name: str
    reasons: tuple[str, ...]
    condition: str
    remark: str
    outputs: str
    example: tuple[str, ...]


@dataclass(frozen=True)
class Way:
    """Events, or else timers, that lead to the same targets. A timer's key is its event.

    `deadlines` leaves out the timers that lead there only after another has run out in vain.
    """

    events: tuple[str, ...]
    timers: dict[str, Timing]
    targets: tuple[Target, ...]
    remarks: tuple[str, ...]
    deadlines: tuple[Timing, ...]


@dataclass(frozen=True)
class Card:
    name: str
    meaning: str
    sources: tuple[str, ...]
    ways: tuple[Way, ...]
    # Sentences: what it emits while it lasts, and all else that a reader should know.
    outputs: tuple[str, ...]
    notes: tuple[str, ...]


# By each trigger that leads to the same targets, its moves. The target None stays on the card.
_Group = dict[Trigger, dict[str | None, PublicMove]]

ALREADY_OPEN = "when that overlay is already open"
_UNREACHED = "No trial reached this state, so its ways out are not known. See the full chart."
# Every name without a card shares this one: `shows` may be any text, and each card is laid out.
UNKNOWN_CARD = Card("this state", "", (), (), (), (_UNREACHED,))


def written_cards(definition: Definition, findings: Findings) -> dict[str, Card]:
    return _CardWriter(definition, dict(findings.by_card)).cards()


def worded_outputs(moves: list[PublicMove]) -> str:
    """What these moves always emit, and then what they only may."""
    emissions = [names for move in moves for names in move.outputs]
    always, ever = frozenset.intersection(*emissions), frozenset.union(*emissions)
    phrases = (("emits", always), ("may emit", ever - always))
    return "; ".join(f"{verb} {', '.join(sorted(it))}" for verb, it in phrases if it)


class _CardWriter:
    def __init__(self, definition: Definition, by_card: dict[str, CardFindings]) -> None:
        self._definition, self._by_card = definition, by_card
        self._timings = Timings(definition)
        self._meanings = {name: item.description for name, item in definition.public.items()}
        for overlay in definition.overlays:
            if name := card_name("", overlay):
                self._meanings[name] = overlay.description
        self._described = {
            it.name: it.description for it in reversed([*definition.states.values()])
        }
        self._shows = [shows for shows, _ in view_terms(definition, "shows") if shows.op == "if"]
        self._order = {name: n for n, name in enumerate({**self._meanings, **by_card})}
        self._events = {name: n for n, name in enumerate(definition.events)}
        # By a card, the innermost states that show it, and the other cards that can show its name.
        self._leaves: dict[str | None, list[str]] = defaultdict(list)
        self._shown_by: dict[str, list[str]] = defaultdict(list)
        for state in definition.states.values():
            # Regions that take one name from above are active together, so none is an origin.
            is_own = public_of(definition, state) or not _in_region(definition, state.path)
            if is_own and not (state.children or state.is_history):
                self._leaves[shown_as(definition, state)].append(state.path)
        for name, seen in by_card.items():
            for shown in seen.shows - {name}:
                self._shown_by[shown].append(name)
        self._sources: dict[str | None, dict[str, None]] = {}
        for name in self._sorted(by_card):
            targets = (it for found in _listed(by_card[name]).values() for it in found)
            for target in (*targets, *by_card[name].hides):
                self._sources.setdefault(target, {})[name] = None

    def cards(self) -> dict[str, Card]:
        return {name: self._card(name) for name in self._order}

    def _card(self, name: str) -> Card:
        meaning = self._meanings.get(name) or self._described.get(name, "")
        if (seen := self._by_card.get(name)) is None:
            return replace(UNKNOWN_CARD, name=name, meaning=meaning)
        groups: dict[object, _Group] = {}
        listed = _listed(seen)
        for trigger in sorted(listed, key=self._rank):
            found = listed[trigger]
            if ends := frozenset(
                (to, it.needs_open_overlay, *sorted(it.reasons)) for to, it in found.items() if to
            ):
                # Triggers with one target share a way if their reasons agree too. With several
                # targets, the same targets are enough.
                kind = (ends, None in found) if len(ends) == 1 else frozenset(filter(None, found))
                groups.setdefault((trigger.is_timer, kind), {})[trigger] = found
        ways = tuple(self._way(name, group) for group in groups.values())
        ways = (
            *sorted((it for it in ways if it.timers), key=_example_length),
            *(it for it in ways if it.events),
        )
        sources = ["the start"] if name == next(iter(self._by_card)) else []
        sources += self._sources.get(name, ())
        outputs, notes = self._outputs(seen), self._notes(name, seen, ways)
        return Card(name, meaning, tuple(sources), ways, tuple(outputs), tuple(notes))

    def _way(self, card: str, group: _Group) -> Way:
        targets, remarks = self._targets(card, group)
        events = tuple(trigger.event for trigger in group if not trigger.is_timer)
        remarks += self._senders(events)
        usual_first = sorted(
            (trigger for trigger in group if trigger.is_timer),
            key=lambda it: min(move.example.depth for to, move in group[it].items() if to),
        )
        timers = {it.event: self._timings.of(it) for it in usual_first}
        late = [it for it in group if it.is_timer and _follows_another(it, group)]
        if len(late) == len(timers):
            late = []
        if late:
            endings = either(timers[it.event].ending for it in late)
            remarks.append(f"It can be put off until {endings}.")
        deadlines = tuple(timers[it.event] for it in usual_first if it not in late)
        return Way(events, timers, tuple(targets), tuple(remarks), deadlines)

    def _targets(self, card: str, group: _Group) -> tuple[list[Target], list[str]]:
        """A way's targets, and the remarks that hold for them all."""
        names = self._sorted({to for found in group.values() for to in found if to})
        moves = {to: [found[to] for found in group.values()] for to in names}
        # The target with the shortest example is the usual one.
        names.sort(key=lambda to: min(move.example.depth for move in moves[to]))
        paths = {to: self._paths(moves[to]) for to in names}
        passed = {to: [tests_passed(path, to) for path in paths[to]] for to in names}
        # What holds for every target decides only whether the agent moves at all.
        shared = in_all([tests for to in names for tests in passed[to]])
        may_stay = any(None in found for found in group.values())
        needed = [test for test in shared if may_stay or "field" in test.ops]
        remarks = [f"if {all_of(needed)}"] if needed else []
        remarks += self._descriptions([path for to in names for path in paths[to]])
        targets = []
        for to in names:
            tests = condition(passed[to], shared) if may_stay or len(names) > 1 else ""
            needs_open = all(move.needs_open_overlay for move in moves[to])
            parts = (
                ALREADY_OPEN if needs_open else "",
                self._origin(card, moves[to]),
                tests and f"if {tests}",
            )
            sentences = (*self._descriptions(paths[to]), *self._shows_tests(to, paths[to]))
            remark = " ".join(it for it in sentences if it not in remarks)
            targets.append(self._target(to, moves[to], ", ".join(filter(None, parts)), remark))
        # "Unless another case holds" is true only if just one target has no condition of its own.
        if len(targets) > 1 and [it.condition for it in targets].count("") == 1:
            otherwise = "unless another case holds"
            targets = [replace(it, condition=it.condition or otherwise) for it in targets]
        return targets, remarks

    def _senders(self, events: tuple[str, ...]) -> Iterator[str]:
        """Sentences on the events that are commands, or the ends of tasks."""
        definition = self._definition
        for event in events:
            if command := definition.commands.get(event):
                is_refusable = any(matches(rule.on, event) for rule in definition.refuse)
                givers = either(f"a {actor}" for actor in command.by)
                ending = ", and can be refused." if is_refusable else "."
                yield f"{event} is a command from {givers}{ending}"
            for invoke in definition.task_invokes.values():
                if event == endings(invoke.id)[1]:
                    yield f"Every attempt at {invoke.task.name} has failed or timed out."

    def _target(self, name: str, moves: list[PublicMove], condition: str, remark: str) -> Target:
        reasons = {reason for move in moves for reason in move.reasons}
        outputs = worded_outputs(moves)
        trace = min((move.example for move in moves), key=lambda it: it.depth).trace()
        ordered = tuple(reason for reason in self._definition.reasons if reason in reasons)
        return Target(name, ordered, condition, remark, outputs, tuple(self._example_steps(trace)))

    def _example_steps(self, trace: list[Visit]) -> Iterator[str]:
        for step, following in zip_longest(trace, trace[1:]):
            if step.stimulus:
                yield with_data(self._definition, step.stimulus)
            # Of timers in a row, the last says how long to wait.
            elif not following or following.stimulus:
                yield self._timings.of(step.trigger).ending
            if following and following.stimulus and step.pause >= 1000:
                yield f"wait {spoken(step.pause // 1000 * 1000)}"

    def _paths(self, moves: list[PublicMove]) -> list[list[Transition]]:
        paths = sorted({path for move in moves for path in move.paths})
        return [[self._definition.transitions[id_] for id_ in path] for path in paths]

    def _origin(self, card: str, moves: list[PublicMove]) -> str:
        """Where several states show one name, those of them that have this way out."""
        definition, states = self._definition, self._leaves[card]
        left = [path for path in states if any(path in it.origins for it in moves)]
        is_only_some = 0 < len(left) < len(states)
        return f"from {either(map(definition.label, left))}" if is_only_some else ""

    def _descriptions(self, paths: list[list[Transition]]) -> Iterator[str]:
        for move in in_all(paths):
            yield from filter(None, [move.description])
            states = (self._definition.states[path] for path in move.targets)
            yield from ("It goes back to where it was." for it in states if it.is_history)

    def _shows_tests(self, name: str, paths: list[list[Transition]]) -> Iterator[str]:
        """Where the state that is entered can show several names, the test that picks this one."""
        entered = {path for moves in paths for move in moves for path in move.targets}
        for path in sorted(entered):
            shows = self._definition.states[path].view.shows
            while shows and shows.op == "if":
                test, then, shows = shows.args
                if then.op == "const" and then.value == name:
                    yield f"It shows {name} if {test.text}."

    def _outputs(self, seen: CardFindings) -> Iterator[str]:
        causes: dict[str, dict[str, None]] = {}
        for trigger in sorted(seen.moves, key=self._rank):
            if staying := seen.moves[trigger].get(None):
                cause = "a timer" if trigger.is_timer else trigger.event
                for name in frozenset[str]().union(*staying.outputs):
                    causes.setdefault(name, {})[cause] = None
        for name in filter(causes.__contains__, self._definition.outputs):
            yield f"While it lasts, it may emit {name} on {either(causes[name])}."

    def _notes(self, name: str, seen: CardFindings, ways: tuple[Way, ...]) -> Iterator[str]:
        if unbound := [
            it for it in self._definition.functions if it not in self._definition.bindings
        ]:
            yield f"Ways that need {either(unbound)} are missing, since the host was not called."
        elif not seen.is_tried:
            yield "The trials ran out here, so ways may be missing. See the full chart."
        elif not ways:
            yield "Nothing was found to end it."
        elif any(way.timers for way in ways):
            yield "No other event or timer was found to end it."
        else:
            yield "No timer was found to end it, and no other event."
        yield from self._ignore_notes(seen, ways)
        for shows in self._shows:
            match shows:
                case Term(op="if", args=[test, Term(op="const", value=shown), _]):
                    if ways and shown == name and test.op != "active":
                        yield f"A way out is taken only once this no longer holds: {test.text}."
        yield from self._overlay_notes(name, seen)

    def _ignore_notes(self, seen: CardFindings, ways: tuple[Way, ...]) -> Iterator[str]:
        """The `ignore` entries that can stop one of these ways, in the states of this card."""
        definition = self._definition
        events = dict.fromkeys(event for way in ways for event in way.events)
        configurations = [
            {state.path for leaf in leaves for state in definition.lineage(leaf)}
            for leaves in seen.configurations
        ]
        for rule in definition.ignore:
            if rule.when and any(truth_in(rule.when, it) is not False for it in configurations):
                stopped = defaultdict[str, list[str]](list)
                for event in (it for it in events if matches(rule.on, it)):
                    stopped["refuse" if event in definition.commands else "ignore"].append(event)
                what = ", and ".join(f"{verb} {either(names)}" for verb, names in stopped.items())
                if what and rule.description:
                    yield f"It can {what} in this case: {rule.description}"
                elif what:
                    yield f"It can {what} when {rule.when.text}."

    def _overlay_notes(self, name: str, seen: CardFindings) -> Iterator[str]:
        definition = self._definition
        for overlay in definition.overlays:
            guard = holding_guard(overlay)
            if guard and card_name(shown_as(definition, overlay) or "", overlay) == name:
                for rule in (it for it in definition.refuse if it.when == guard):
                    yield f"While {overlay.name} is open, it refuses {either(rule.on, 'and')}."
        if seen.shows != {name}:
            yield f"It shows as {either(self._sorted(seen.shows))}."
        if seen.hides:
            yield f"The state beneath carries on. It can be {either(self._sorted(seen.hides))}."
        if seen.gives_way_to:
            yield (
                f"It can stay open, unseen, behind {either(self._sorted(seen.gives_way_to))}."
                f" It shows again only if it is still open when that state ends."
            )
        for other in self._sorted(seen.overtaken_by):
            covered = either(self._covered(seen.overtaken_by[other]))
            yield f"If {other} is open, that shows instead once the state beneath is {covered}."
        moves = (item for found in seen.moves.values() for item in found.items())
        if revealed := {to for to, move in moves if to and seen.is_implied(move)}:
            overlays = either(self._sorted(revealed))
            yield f"If {overlays} is open by then and covers the next state, that shows instead."
        if others := self._shown_by[name]:
            yield f"When {either(self._sorted(others))} shows {name}, that overlay's card applies."

    def _covered(self, overlay: State) -> Iterator[str]:
        """The innermost states that it hides."""
        definition = self._definition
        for state in definition.states.values():
            if not (state.children or state.is_history) and overlay in covering(definition, state):
                yield definition.label(state.path)

    def _sorted(self, names: Iterable[str]) -> list[str]:
        return sorted(
            names, key=lambda it: (it != BENEATH, self._order.get(it, len(self._order)), it)
        )

    def _rank(self, trigger: Trigger) -> tuple[bool, int, str]:
        """Timers first, then events in the order of the file."""
        return not trigger.is_timer, self._events.get(trigger.event, -1), trigger.event


def _listed(seen: CardFindings) -> dict[Trigger, dict[str | None, PublicMove]]:
    """A card says once, and not in each row, that an open overlay hides what it covers."""
    return {
        trigger: {to: move for to, move in found.items() if not (to and seen.is_implied(move))}
        for trigger, found in seen.moves.items()
    }


def _follows_another(timer: Trigger, group: _Group) -> bool:
    """Whether `timer` leads out only after another of the group's has run out."""
    examples = (move.example for target, move in group[timer].items() if target)
    return all(not example.timers_passed().isdisjoint(group) for example in examples)


def _in_region(definition: Definition, path: str) -> bool:
    return any(state.kind == "parallel" for state in definition.lineage(path))


def _example_length(way: Way) -> tuple[int, int]:
    return len(way.targets[0].example), len(way.targets)
