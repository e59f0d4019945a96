"""Why, and why not. The kernel is pure, so a step is explained by running it again, watched."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath
from typing import Literal

from statemachine.definition.model import Action, Definition, Record, Transition
from statemachine.definition.values import brief_list
from statemachine.errors import Place
from statemachine.kernel.codec import dump_state, restore_state
from statemachine.kernel.mail import Message, child_address
from statemachine.kernel.state import NO_DATA, AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.kernel.timers import Timer
from statemachine.simulation.clauses import Clause, Situation, worded
from statemachine.simulation.prediction import causes_of_moves
from statemachine.simulation.wording import either, plain
from statemachine.times import format_duration, format_time

_TASK_PHASES = {
    "ready": "waits for a worker to start",
    "running": "is running",
    "backing_off": "is backing off before",
}

Outcome = Literal["taken", "refused", "preempted", "ignored", "matched", "waiting", "chose"]


@dataclass(frozen=True)
class Attempt:
    """A transition, or an entry of `refuse`, `ignore` or `record`, with the deciding clauses."""

    rule: str
    outcome: Outcome
    clauses: tuple[Clause, ...]
    place: Place

    def __str__(self) -> str:
        clauses = " and ".join(map(str, self.clauses))
        if self.outcome == "chose":
            return f"{self.rule}, since {clauses}" if clauses else self.rule
        needs = " and ".join(clause.worded(", but {}") for clause in self.clauses)
        verdict = {
            "refused": f"a guard refused: it needs {needs}",
            "preempted": "lost to another transition that leaves the same state",
            "waiting": f"needs {clauses}" if clauses else "",
        }.get(self.outcome, f"{self.outcome}, since {clauses}" if clauses else self.outcome)
        return f"{self.rule}: {verdict}" if verdict else self.rule


@dataclass(frozen=True)
class Explanation:
    """`str()` gives it in plain words."""

    summary: str
    attempts: tuple[Attempt, ...] = ()
    timers: tuple[str, ...] = ()
    # What an event changed in the agent's variables.
    changes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [self.summary, *self.changes, *map(str, self.attempts), *self.timers]
        return "\n  ".join(map(plain, lines))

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
        return {
            "summary": self.summary,
            "attempts": attempts,
            "timers": list(self.timers),
            "changes": list(self.changes),
        }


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
        self._compiled = cache(self._kernel.compiler.evaluator)
        self._tried: list[tuple[Transition | Record, bool, tuple[Clause, ...]]] = []
        # By variable: the `record` entry that last put a reason in it.
        self._choices: dict[str, Attempt] = {}
        # The variables set by the `record` entries that name the event, even to the same value.
        self._written: set[str] = set()

    def event(self, before: AgentState, event: str, data: Data, now: int) -> Explanation:
        self._tried, self._choices, self._written = [], {}, set()
        state = restore_state(self._kernel, dump_state(before))
        after = self._kernel.step(state, event, data, now)
        if after.refusal:
            summary = f"{event} was refused ({after.refusal.reason}): {after.refusal.note}"
            return Explanation(f"{summary.removesuffix('.')}.", tuple(self._obstacles(event)))
        if holders := self._deferrers(state, after, event):
            waits = "It is offered again once no active state defers it."
            return Explanation(f"{event} was deferred by {holders}. {waits}")
        moved = {move.transition for move in after.moves}
        changes = dict(self._changes(state, after))
        affected = self._written | changes.keys()
        attempts: dict[object, Attempt] = {}
        for rule, holds, clauses in self._tried:
            if isinstance(rule, Record):
                if holds and rule in self._definition.ignore:
                    ignored = Attempt(
                        f"ignore on {', '.join(rule.on)}", "ignored", clauses, rule.place
                    )
                    return Explanation(f"{event} was ignored.", (ignored,))
            elif holds or (
                rule not in attempts and self._concerns(rule, affected, state.active ^ after.active)
            ):
                attempts[rule] = self._attempt(rule, holds, clauses, moved)
        recorded = any(isinstance(rule, Record) and holds for rule, holds, _ in self._tried)
        return Explanation(
            _summary(event, state, after, list(attempts.values()), recorded),
            (*self._choices.values(), *attempts.values()),
            changes=(*changes.values(), *filter(None, map(_worded_message, after.mail))),
        )

    def agent(self, current: AgentState, now: int) -> Explanation:
        """Why the agent shows what it shows, and the transitions that could move it next."""
        state = restore_state(self._kernel, dump_state(current)).successor(now)
        causes, ways = causes_of_moves(current, state.now), []
        for way in self._kernel.planner.ways_out(state.configuration):
            rule, fault = describe(self._definition, way), self._failing_guard(way, state)
            if way.is_eventless and way.id in causes:
                rule += f" on {either(causes[way.id])}"
            if way.id in causes or fault:
                ways.append(Attempt(rule, "waiting", fault, way.place))
        timers = self._kernel.timers.each(state)
        timers.sort(key=lambda timer: timer.deadline)
        due = (_due(timer, state.now) for timer in timers)
        return Explanation(self._why(state), tuple(ways), (*due, *self._awaited(state)))

    def _obstacles(self, command: str) -> Iterator[Attempt]:
        """The entry that refused a command, or the guards of the transitions that name it."""
        for rule, holds, clauses in self._tried:
            if isinstance(rule, Transition):
                if command in rule.on and not holds:
                    yield self._attempt(rule, holds, clauses, set())
            elif holds and rule not in self._definition.record:
                section = "refuse" if rule in self._definition.refuse else "ignore"
                yield Attempt(f"{section} on {', '.join(rule.on)}", "matched", clauses, rule.place)

    def _deferrers(self, before: AgentState, after: AgentState, event: str) -> str:
        deferrals = self._kernel.deferrals
        if len(deferrals.queue(after)) > len(deferrals.queue(before)):
            return " and ".join(node.state.name for node in deferrals.holders(before, event))
        return ""

    def _awaited(self, state: AgentState) -> Iterator[str]:
        if queue := self._kernel.deferrals.queue(state):
            yield f"{len(queue)} deferred: {brief_list([event for event, _ in queue])}"
        for it in invocations(state):
            failure = f"; the last attempt failed: {it.error}" if it.error else ""
            yield f"the task {it.task} {_TASK_PHASES[it.phase]} attempt {it.attempt}{failure}"
        for invoke in self._definition.invokes.values():
            if items := self._kernel.running(state, invoke):
                names = [child_address(invoke.id, item) for item in items]
                yield f"children that have not ended: {brief_list(names, 10)}"

    def _failing_guard(self, way: Transition, state: AgentState) -> tuple[Clause, ...]:
        """The guard as a clause, if trying it now would raise."""
        if way.when and "field" not in way.when.ops:
            here = Situation(self._compiled, way.place, NO_DATA, state)
            try:
                here.value(way.when)
            except Exception:
                return (here.clause(way.when),)
        return ()

    def _changes(self, before: AgentState, after: AgentState) -> Iterator[tuple[str, str]]:
        variables = self._definition.variables.values()
        for variable, *values in zip(variables, before.values, after.values, strict=True):
            if values[0] != values[1] and not variable.is_internal:
                old, new = (worded(variable.type, value, after.now) for value in values)
                # A set's members may only have a new deadline or note.
                change = f"was {old}, and is now {new}" if old != new else "was updated"
                yield variable.name, f"{variable.name} {change}"

    def _concerns(self, refused: Transition, variables: set[str], states: int) -> bool:
        """Whether to mention it. Most eventless transitions read nothing that the step changed."""
        if not refused.is_eventless or refused.when is None:
            return True
        nodes = self._kernel.tree.nodes
        tested = (nodes[term.value].bit for term in refused.when.walk() if term.op == "active")
        return refused.moves and bool(
            refused.when.reads & variables or any(it & states for it in tested)
        )

    def _why(self, state: AgentState) -> str:
        view, last = state.view, state.last_snapshot
        meaning = self._definition.reasons.get(view.reason) or ""
        note = view.note and f"Note: {view.note}."
        sentences = [f"Shows {view.shows} ({view.reason}).", meaning, note]
        if view.beneath:
            overlay = self._kernel.planner.showing_overlay(state.configuration)
            sentences.append(f"The overlay '{overlay}' covers {view.beneath}.")
        sentences.append(f"Last changed at {format_time(last.at)}, by {last.event or 'its start'}.")
        return " ".join(filter(None, sentences))

    def _attempt(
        self, rule: Transition, holds: bool, clauses: tuple[Clause, ...], moved: set[int]
    ) -> Attempt:
        lost = rule.moves and rule.kind != "open" and rule.id not in moved
        outcome: Outcome = "refused" if not holds else "preempted" if lost else "taken"
        return Attempt(describe(self._definition, rule), outcome, clauses, rule.place)

    def _watch(self, rule: Transition | Record, holds: bool, data: Data, state: AgentState) -> None:
        here = Situation(self._compiled, rule.place, data, state.successor(state.now))
        clauses = (here.deciding(rule.when, holds),) if rule.when else ()
        self._tried.append((rule, holds, clauses))
        if holds and isinstance(rule, Record):
            self._follow(rule, rule.do, clauses, here)

    def _follow(
        self, entry: Record, actions: tuple[Action, ...], since: tuple[Clause, ...], here: Situation
    ) -> None:
        """Runs a `record` entry one action at a time, to see what it sets and on what grounds."""
        compiler, copy = self._kernel.compiler, here.state
        for action in actions:
            here = replace(here, place=action.place)
            if action.op == "if":
                grounds = here.grounds(action.args[0])
                branch = action.then if grounds else action.otherwise
                self._follow(entry, branch, since + grounds, here)
                continue
            if action.op == "assign":
                self._note_choice(entry, action, since, here)
            if "*" not in entry.on:
                self._written |= action.writes
            compiler.function(compiler.statements([action]))(copy.values, here.data, copy)

    def _note_choice(
        self, entry: Record, action: Action, since: tuple[Clause, ...], here: Situation
    ) -> None:
        values = self._definition.variables[action.name].type.values
        if not values or not self._definition.reasons.keys() >= set(values):
            return
        term = action.args[0]
        while term.op == "if":
            test, then, otherwise = term.args
            since += (grounds := here.grounds(test))
            term = then if grounds else otherwise
        self._choices.pop(action.name, None)
        if reason := here.value(term):
            where = f"the record entry at {PurePath(entry.place.file).name}:{entry.place.line}"
            rule = f"{where} chose the reason {reason} for {action.name}"
            self._choices[action.name] = Attempt(rule, "chose", since, entry.place)


def _worded_message(message: Message) -> str | None:
    kind, to, event, _ = message
    with_event = f" with {event}" if event else ""
    return {
        "send": f"sends {event} to {to}",
        "start": f"starts {to}{with_event}",
        "cancel": f"cancels {to}{with_event}",
    }.get(kind)


def _summary(
    event: str, before: AgentState, after: AgentState, attempts: list[Attempt], recorded: bool
) -> str:
    if before.configuration.finished:
        return f"{event} came after the machine had finished."
    if after.view.shows != before.view.shows:
        return f"{event} led from {before.view.shows} to {after.view.shows}."
    if any(attempt.outcome == "taken" for attempt in attempts):
        return f"{event} took a transition, and {after.view.shows} still shows."
    if after.view.reason != before.view.reason:
        return f"{event} changed the reason for {after.view.shows} to {after.view.reason}."
    heard = "was recorded, but moved nothing" if recorded else "moved nothing"
    why = "a guard refused each transition tried" if attempts else "no transition takes it"
    return f"{event} {heard} in {after.view.shows}: {why}."


def _due(timer: Timer, now: int) -> str:
    return f"{timer.name} falls due in {format_duration(max(0, timer.deadline - now))}"
