"""Why, and why not. The kernel is pure, so a step is explained by running it again, watched."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from statemachine.definition.model import Definition, Record, Term, Transition
from statemachine.definition.values import format_value
from statemachine.errors import Place
from statemachine.kernel.codec import dump_state, restore_state
from statemachine.kernel.state import NO_DATA, AgentState, Compiled, Data
from statemachine.kernel.step import Kernel
from statemachine.kernel.timers import Timer
from statemachine.times import format_duration, format_time


@dataclass(frozen=True)
class Clause:
    """A part of a guard, with the values that it read."""

    text: str
    values: dict[str, str]

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.values.items())
        return f"`{self.text}`" + (f" ({values})" if values else "")


@dataclass(frozen=True)
class Attempt:
    """A transition or `ignore` entry that was tried. `clauses` are those that decided it."""

    rule: str
    outcome: Literal["taken", "refused", "preempted", "ignored", "waiting"]
    clauses: tuple[Clause, ...]
    place: Place

    def __str__(self) -> str:
        clauses = " and ".join(map(str, self.clauses))
        verdict = {
            "taken": f"taken, since {clauses}" if clauses else "taken",
            "refused": f"a guard refused: not so that {clauses}",
            "preempted": "lost to another transition that leaves the same state",
            "ignored": f"ignored, since {clauses}" if clauses else "ignored",
            "waiting": f"needs {clauses}" if clauses else "",
        }[self.outcome]
        return f"{self.rule}: {verdict}" if verdict else self.rule


@dataclass(frozen=True)
class Explanation:
    """`str()` gives it in plain words."""

    summary: str
    attempts: tuple[Attempt, ...] = ()
    timers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n  ".join([self.summary, *map(str, self.attempts), *self.timers])

    def to_dict(self) -> Data:
        attempts = [
            {
                "rule": attempt.rule,
                "outcome": attempt.outcome,
                "clauses": [{"text": item.text, "values": item.values} for item in attempt.clauses],
                "place": str(attempt.place),
                "text": str(attempt),
            }
            for attempt in self.attempts
        ]
        return {"summary": self.summary, "attempts": attempts, "timers": list(self.timers)}


def trigger_of(transition: Transition) -> str:
    """What fires a transition, apart from its guard."""
    if transition.after:
        return f"after {transition.after.text}"
    return f"on {', '.join(transition.on)}" if transition.on else ""


def describe(definition: Definition, transition: Transition) -> str:
    source = definition.label(transition.source)
    targets = ", ".join(map(definition.label, transition.targets))
    if transition.kind in ("open", "close"):
        move = f"{transition.kind} {source}"
    else:
        move = f"{source} → {targets}" if targets else f"stay in {source}"
    return f"{move} {trigger_of(transition)}".rstrip()


class Explainer:
    """Not safe from threads: the caller holds a lock."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._kernel = Kernel(definition, self._watch)
        self._evaluators: dict[Term, Compiled] = {}
        self._tried: list[tuple[Transition | Record, bool, tuple[Clause, ...]]] = []

    def event(self, before: AgentState, event: str, data: Data, now: int) -> Explanation:
        self._tried = []
        state = restore_state(self._kernel, dump_state(before))
        after = self._kernel.step(state, event, data, now)
        moved = {move.transition for move in after.moves}
        attempts: dict[object, Attempt] = {}
        for rule, holds, clauses in self._tried:
            if isinstance(rule, Record):
                if holds and rule in self._definition.ignore:
                    ignored = Attempt(
                        f"ignore on {', '.join(rule.on)}", "ignored", clauses, rule.place
                    )
                    return Explanation(f"{event} was ignored.", (ignored,))
            elif holds or rule not in attempts:
                attempts[rule] = self._attempt(rule, holds, clauses, moved)
        recorded = any(isinstance(rule, Record) and holds for rule, holds, _ in self._tried)
        return Explanation(
            _outcome(event, state, after, list(attempts.values()), recorded),
            tuple(attempts.values()),
        )

    def agent(self, current: AgentState, now: int) -> Explanation:
        """Why the agent shows what it shows, and what would move it next."""
        state = restore_state(self._kernel, dump_state(current)).successor(now)
        ways = [
            Attempt(describe(self._definition, way), "waiting", self._needs(way, state), way.place)
            for way in self._kernel.planner.ways_out(state.configuration)
        ]
        timers = self._kernel.timers.each(state)
        timers.sort(key=lambda timer: timer.deadline)
        return Explanation(
            self._why(state), tuple(ways), tuple(_due(timer, state.now) for timer in timers)
        )

    def _needs(self, way: Transition, state: AgentState) -> tuple[Clause, ...]:
        """The guard, unless it holds already. One that would raise does not hold."""
        if (guard := way.when) is None:
            return ()
        if any(term.op == "field" for term in guard.walk()):
            return (Clause(guard.text, {}),)
        with suppress(Exception):
            if self._value(guard, way.place, NO_DATA, state):
                return ()
        return (Clause(guard.text, self._readings(guard, way.place, NO_DATA, state)),)

    def _why(self, state: AgentState) -> str:
        shows, reason, note, _, _, beneath = state.shown
        meaning = self._definition.reasons.get(reason) or ""
        at, _, event, _ = state.latest
        sentences = [f"Shows {shows} ({reason}).", meaning, note and f"Note: {note}."]
        if beneath:
            overlay = self._kernel.planner.showing_overlay(state.configuration)
            sentences.append(f"The overlay '{overlay}' covers {beneath}.")
        sentences.append(f"Last changed at {format_time(at)}, by {event or 'its start'}.")
        return " ".join(filter(None, sentences))

    def _attempt(
        self, rule: Transition, holds: bool, clauses: tuple[Clause, ...], moved: set[int]
    ) -> Attempt:
        lost = rule.moves and rule.kind != "open" and rule.id not in moved
        outcome: Literal["taken", "refused", "preempted"] = (
            "refused" if not holds else "preempted" if lost else "taken"
        )
        return Attempt(describe(self._definition, rule), outcome, clauses, rule.place)

    def _watch(self, rule: Transition | Record, holds: bool, data: Data, state: AgentState) -> None:
        deciding = self._deciding(rule.when, holds, rule.place, data, state) if rule.when else ()
        clauses = (
            Clause(term.text, self._readings(term, rule.place, data, state)) for term in deciding
        )
        self._tried.append((rule, holds, tuple(clauses)))

    def _deciding(
        self, term: Term, holds: bool, place: Place, data: Data, state: AgentState
    ) -> Iterator[Term]:
        """The first false part of an `and`, or the first true part of an `or`; else the whole."""
        if term.op == ("or" if holds else "and"):
            part = next(
                arg for arg in term.args if bool(self._value(arg, place, data, state)) == holds
            )
            yield from self._deciding(part, holds, place, data, state)
        else:
            yield term

    def _readings(self, term: Term, place: Place, data: Data, state: AgentState) -> dict[str, str]:
        """The values that a term reads. An entry stands for its whole map, if it exists."""
        if term.op in ("var", "param", "field", "active", "now", "index"):
            with suppress(Exception):
                return {term.text: _worded(term, self._value(term, place, data, state), state.now)}
        parts = (self._readings(arg, place, data, state) for arg in term.args)
        return {name: value for part in parts for name, value in part.items()}

    def _value(self, term: Term, place: Place, data: Data, state: AgentState) -> object:
        if term not in self._evaluators:
            self._evaluators[term] = self._kernel.compiler.evaluator(term, place)
        return self._evaluators[term](state.values, data, state)


def _outcome(
    event: str, before: AgentState, after: AgentState, attempts: list[Attempt], recorded: bool
) -> str:
    if before.configuration.finished:
        return f"{event} came after the machine had finished."
    if after.shown[0] != before.shown[0]:
        return f"{event} led from {before.shown[0]} to {after.shown[0]}."
    if any(attempt.outcome == "taken" for attempt in attempts):
        return f"{event} took a transition, and {after.shown[0]} still shows."
    heard = "was recorded, but moved nothing" if recorded else "moved nothing"
    why = "a guard refused each transition tried" if attempts else "no transition takes it"
    return f"{event} {heard} in {after.shown[0]}: {why}."


def _worded(term: Term, value: object, now: int) -> str:
    if term.type.kind == "timer":
        return (
            f"{format_duration(value - now)} left"
            if isinstance(value, int)
            else str(value or "stopped")
        )
    if term.type.kind in ("set", "list"):
        return f"[{format_value(term.type, value)}]"
    if term.type.is_text or value is None:
        return repr(value)[:80]
    return format_value(term.type, value)


def _due(timer: Timer, now: int) -> str:
    return f"{timer.name} falls due in {format_duration(max(0, timer.deadline - now))}"
