"""Replays a store's step log on two versions, and totals what each would have done in a period.

Each version replays all of the log that is kept, and only the counting waits for the period to
start. So agents enter the period as that version would have left them. Times are in milliseconds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from msgspec.json import Encoder

from statemachine.analysis.diff.log_replay import LogReplay, carried, is_input
from statemachine.analysis.diff.warm_start import LogSummary, warm_states
from statemachine.analysis.durations import Span, SpanTracker
from statemachine.analysis.wording import counted
from statemachine.definition.model import Definition
from statemachine.errors import InputError, StepError
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.records import Snapshot, Step, outputs_of
from statemachine.runtime.replay import removals_in_order
from statemachine.times import format_duration, format_time, parse_time

# The fields of `Totals` that are compared, each with the heading of its table.
_MEASURES = {
    "time": "Time in a state",
    "tasks": "Task started",
    "outputs": "Output",
    "refusals": "Refusal",
    "failures": "Failed or not accepted",
}
_MOST_AGENTS, _MOST_PARTS = 10, 4
_canonical = Encoder(order="sorted").encode


@dataclass
class Totals:
    """What one agent, or all of them, did under one version."""

    # Milliseconds by public state. A child's state comes after its machine's name.
    time: Counter[str] = field(default_factory=Counter)
    # Invocations, by task.
    tasks: Counter[str] = field(default_factory=Counter)
    outputs: Counter[str] = field(default_factory=Counter)
    # By command and reason.
    refusals: Counter[str] = field(default_factory=Counter)
    # Events that the version does not accept, and steps that fail, by event.
    failures: Counter[str] = field(default_factory=Counter)
    # A hash of each view, output, refusal and task with its time. Totals can hide a difference.
    digest: int = 0

    def to_dict(self) -> dict[str, Any]:
        seconds = {state: length / 1000 for state, length in self.time.most_common()}
        counts = {key: dict(getattr(self, key)) for key in _MEASURES if key != "time"}
        return {"seconds": seconds, **counts}


@dataclass
class AgentChange:
    agent: str
    before: Totals
    after: Totals

    def difference(self, measure: str) -> dict[str, int]:
        """After minus before, for what differs, the largest first."""
        change = getattr(self.after, measure).copy()
        change.subtract(getattr(self.before, measure))
        return dict(sorted((it for it in change.items() if it[1]), key=lambda it: -abs(it[1])))

    @property
    def size(self) -> list[int]:
        return [sum(map(abs, self.difference(measure).values())) for measure in _MEASURES]

    def summary(self) -> str:
        parts = [
            f"{name} {'refused ' if measure == 'refusals' else ''}{_signed(measure, amount)}"
            for measure in _MEASURES
            for name, amount in list(self.difference(measure).items())[:_MOST_PARTS]
        ]
        return ", ".join(parts) or "the same totals, with other times, reasons, notes or data"


@dataclass
class Backtest:
    start: int
    end: int
    events: int
    agents: int
    before: Totals
    after: Totals
    # Those that change most come first.
    changed: list[AgentChange]
    # Sentences on what the reader must know to trust the totals.
    notes: list[str]

    def verdict(self) -> str:
        changed = f"{counted(len(self.changed), 'agent')} would have gone differently"
        return (
            f"{counted(self.events, 'event')} for {counted(self.agents, 'agent')}, from"
            f" {format_time(self.start)} to {format_time(self.end)}:"
            f" {changed if self.changed else 'no change'}."
        )

    def tables(self) -> Iterator[list[tuple[str, ...]]]:
        """Each as its rows, of which the first holds the headings."""
        for measure, heading in _MEASURES.items():
            before, after = getattr(self.before, measure), getattr(self.after, measure)
            rows: list[tuple[str, ...]] = [(heading, "Before", "After", "Change")]
            for name, _ in (before + after).most_common():
                amounts = (_amount(measure, side[name]) for side in (before, after))
                rows.append((name, *amounts, _signed(measure, after[name] - before[name])))
            if before + after:
                yield rows
        if most := self.changed[:_MOST_AGENTS]:
            yield [("Changes most", "By"), *((it.agent, it.summary()) for it in most)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "since": format_time(self.start),
            "until": format_time(self.end),
            "events": self.events,
            "agents": self.agents,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "changed": [
                {"agent": it.agent, "before": it.before.to_dict(), "after": it.after.to_dict()}
                for it in self.changed
            ],
            "notes": self.notes,
        }


def backtest(
    versions: tuple[Definition, Definition],
    stored: Mapping[str, AgentState],
    log: LogSummary,
    steps: Iterable[Step],
    period: range,
) -> Backtest:
    """`steps` are those that `log` sums up, again. `stored` has the agents as they are now."""
    warm, kernels = warm_states(stored, log), [Kernel(definition) for definition in versions]
    fitted = [carried(warm, kernel) for kernel in kernels]
    misfits = warm.keys() - (fitted[0].keys() & fitted[1].keys())
    periods = _Periods(period, stored, log, warm)
    old, new = (
        _Version(kernel, {k: v for k, v in states.items() if k not in misfits}, periods)
        for kernel, states in zip(kernels, fitted, strict=True)
    )
    events, diverged = 0, set()
    for step in removals_in_order(steps):
        if step.removed:
            for version in (old, new):
                version.remove(step.agent, parse_time(step.at))
        if not is_input(step) or step.agent in misfits:
            continue
        at = parse_time(step.at)
        own = old.apply(step, at)
        new.apply(step, at)
        if at >= period.start and step.event:
            events += 1
            if step.snapshot and (own and own.state.view.shows) != step.snapshot.state:
                diverged.add(step.agent)
    before, after = old.finish(), new.finish()
    pairs = [AgentChange(agent, before[agent], after[agent]) for agent in sorted(before | after)]
    changed = [it for it in pairs if it.before != it.after]
    changed.sort(key=attrgetter("size"), reverse=True)
    pruned = {agent for agent, kept in log.agents.items() if not kept.has_start}
    caveats = {
        "began in a state estimated from the store, since pruning took the first steps": (
            pruned & warm.keys()
        ),
        "began as new, since pruning took the first steps": pruned - warm.keys(),
        "did not fit one of the versions, and so did not count": misfits,
        "reached other states in the old version's replay than the store has recorded": diverged,
    }
    notes = [f"{counted(len(found), 'agent')} {what}." for what, found in caveats.items() if found]
    return Backtest(
        period.start, period.stop, events, len(pairs), _sum(before), _sum(after), changed, notes
    )


class _Periods(dict[str, range]):
    """The part of the period in which each agent's replay counts."""

    def __init__(
        self,
        whole: range,
        stored: Mapping[str, AgentState],
        log: LogSummary,
        warm: Mapping[str, AgentState],
    ) -> None:
        self.whole = whole
        # The states that the log records for the time before an agent's replay counts.
        self.known: list[Span] = []
        for agent, kept in log.agents.items():
            start, end, first = whole.start, whole.stop, kept.first_snapshot
            if agent not in stored and kept.last:
                # It was removed, with its history kept.
                end = min(end, parse_time(kept.last.at))
            shows = warm[agent].view.shows if agent in warm else None
            if first and not kept.has_start and first.previous and first.previous != shows:
                start = max(start, min(end, parse_time(first.updated_at)))
                self.known.append(Span(agent, (first.machine, first.previous), whole.start, start))
            self[agent] = range(start, end)

    def __missing__(self, agent: str) -> range:
        return self.whole


class _Version:
    def __init__(self, kernel: Kernel, warm: Mapping[str, AgentState], periods: _Periods) -> None:
        self._replay, self._name = LogReplay(kernel, warm), kernel.definition.name
        self._periods, whole = periods, periods.whole
        self._spans = SpanTracker(whole.start, whole.stop, attrgetter("machine", "state"))
        self._totals: dict[str, Totals] = defaultdict(Totals)
        self._shown = {agent: state.view for agent, state in warm.items()}
        self._invoked = {agent: _invoked(state) for agent, state in warm.items()}
        for agent, state in warm.items():
            self._spans.add(Snapshot(agent, state))

    def apply(self, step: Step, at: int) -> AgentStep | None:
        """Gives the step of the event itself, unless that fails."""
        self._count(self._replay.reach(at))
        try:
            progress = self._replay.apply(step, at)
        except (InputError, StepError):
            if at >= self._periods.whole.start:
                self._totals[step.agent].failures[step.event or "the start"] += 1
            return None
        self._count(progress.steps)
        return progress.own

    def remove(self, agent: str, at: int) -> None:
        self._count(self._replay.reach(at))
        self._replay.agents.states.pop(agent, None)
        self._shown.pop(agent, None)
        self._invoked.pop(agent, None)
        self._add_within_period(self._spans.close(agent, at))

    def finish(self) -> dict[str, Totals]:
        self._count(self._replay.reach(self._periods.whole.stop))
        for span in self._spans.finish():
            self._add_within_period(span)
        for span in self._periods.known:
            self._add(span)
        return self._totals

    def _count(self, steps: Iterable[AgentStep]) -> None:
        for step in steps:
            agent, state = step.agent, step.state
            if step.has_snapshot:
                self._add_within_period(self._spans.add(Snapshot(agent, state)))
            # A move that shows nothing new is no part of what people see.
            shown = None if self._shown.get(agent) == state.view else state.view
            self._shown[agent] = state.view
            period = self._periods[agent]
            earlier, self._invoked[agent] = self._invoked.get(agent, set()), _invoked(state)
            started = self._invoked[agent] - earlier
            is_seen = shown or started or state.outputs or state.refusal or step.error
            if not (is_seen and period.start <= state.now <= period.stop):
                continue
            totals, outputs = self._totals[agent], outputs_of(agent, state)
            totals.tasks.update(task for task, _, _ in started)
            totals.outputs.update(output.output for output in outputs)
            if state.refusal:
                totals.refusals[f"{step.event} ({state.refusal.reason})"] += 1
            if step.error:
                totals.failures["a timer"] += 1
            tasks = {it.invoke: it.args for it in invocations(state)} if started else None
            seen = state.now, shown, [(it.output, it.data) for it in outputs], state.refusal, tasks
            totals.digest = hash((totals.digest, _canonical(seen)))

    def _add_within_period(self, span: Span | None) -> None:
        if span:
            period = self._periods[span.agent]
            start, end = max(span.start, period.start), min(span.end, period.stop)
            self._add(span._replace(start=start, end=end))

    def _add(self, span: Span) -> None:
        machine, state = span.value
        if span.length > 0:
            name = state if machine == self._name else f"{machine}: {state}"
            self._totals[span.agent].time[name] += span.length


def _invoked(state: AgentState) -> set[tuple[str, str, str]]:
    return {(it.task, it.invoke, it.serial) for it in invocations(state)}


def _sum(agents: Mapping[str, Totals]) -> Totals:
    whole = Totals()
    for totals in agents.values():
        for measure in _MEASURES:
            getattr(whole, measure).update(getattr(totals, measure))
    return whole


def _amount(measure: str, amount: int) -> str:
    if measure != "time":
        return f"{amount:,}"
    # Milliseconds are noise beside minutes.
    return format_duration(amount if amount < 60_000 else round(amount, -3))


def _signed(measure: str, amount: int) -> str:
    return f"{'+' if amount > 0 else '-'}{_amount(measure, abs(amount))}" if amount else ""
