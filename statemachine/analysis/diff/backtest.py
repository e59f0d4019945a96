"""Replays a store's step log on two versions, and totals what each would have done in a period.

Each version replays all of the log that is kept, and only the counting waits for the period to
start. So agents enter the period as that version would have left them. Times are in milliseconds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.json import Encoder

from statemachine.analysis.diff.log_replay import LogReplay, carried
from statemachine.analysis.durations import Span, SpanTracker
from statemachine.definition.model import Definition
from statemachine.errors import InputError, StepError
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot, Step, outputs_of
from statemachine.times import format_time, parse_time

MEASURES = ("time", "outputs", "refusals", "failures")
_canonical = Encoder(order="sorted").encode


@dataclass
class Totals:
    """What one agent, or all of them, did under one version."""

    # Milliseconds by public state. A child's state comes after its machine's name.
    time: Counter[str] = field(default_factory=Counter)
    outputs: Counter[str] = field(default_factory=Counter)
    # By command and reason.
    refusals: Counter[str] = field(default_factory=Counter)
    # Events that the version does not accept, and steps that fail, by event.
    failures: Counter[str] = field(default_factory=Counter)
    # A hash of each view, output and refusal with its time, since totals can hide a difference.
    trail: int = 0

    def to_dict(self) -> dict[str, Any]:
        seconds = {state: length / 1000 for state, length in self.time.most_common()}
        return {"seconds": seconds, **{key: dict(getattr(self, key)) for key in MEASURES[1:]}}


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
        return [sum(map(abs, self.difference(measure).values())) for measure in MEASURES]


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
    warm: Mapping[str, AgentState],
    steps: Iterable[Step],
    start: int,
    end: int,
) -> Backtest:
    """`warm` has the agents as they were before the first of `steps`, which are in time order."""
    kernels = [Kernel(definition) for definition in versions]
    fitted = [carried(warm, kernel) for kernel in kernels]
    misfits = warm.keys() - (fitted[0].keys() & fitted[1].keys())
    old, new = (
        _Version(kernel, {k: v for k, v in states.items() if k not in misfits}, start, end)
        for kernel, states in zip(kernels, fitted, strict=True)
    )
    events, cold = 0, set()
    for step in steps:
        if step.sender or step.agent in misfits:
            continue
        is_start = step.snapshot is not None and step.snapshot.seq == 1
        if step.event or is_start:
            if not is_start and step.agent not in old.replay.agents.states:
                cold.add(step.agent)
            at = parse_time(step.at)
            events += step.event is not None and at >= start
            old.apply(step, at)
            new.apply(step, at)
    before, after = old.finish(), new.finish()
    pairs = [AgentChange(agent, before[agent], after[agent]) for agent in sorted(before | after)]
    changed = sorted((it for it in pairs if it.before != it.after), key=_size, reverse=True)
    notes = {
        "left out, since they do not fit one of the versions": misfits,
        "started afresh, since nothing is kept of their state before the pruned steps": cold,
    }
    told = [f"{len(agents):,} of the agents were {why}." for why, agents in notes.items() if agents]
    return Backtest(start, end, events, len(pairs), _sum(before), _sum(after), changed, told)


class _Version:
    def __init__(
        self, kernel: Kernel, warm: Mapping[str, AgentState], start: int, end: int
    ) -> None:
        self.replay, self._name = LogReplay(kernel, warm), kernel.definition.name
        self._start, self._end = start, end
        self._spans = SpanTracker(start, end, self._state_name)
        self._totals: dict[str, Totals] = defaultdict(Totals)
        self._shown = {agent: state.shown for agent, state in warm.items()}
        for agent, state in warm.items():
            self._spans.add(Snapshot(agent, state))

    def apply(self, step: Step, at: int) -> None:
        self._count(self.replay.reach(at))
        try:
            self._count(self.replay.apply(step, at))
        except (InputError, StepError):
            if at >= self._start:
                self._totals[step.agent].failures[step.event or "the start"] += 1

    def finish(self) -> dict[str, Totals]:
        self._count(self.replay.reach(self._end))
        for span in self._spans.finish():
            self._add(span)
        return self._totals

    def _count(self, steps: Iterable[AgentStep]) -> None:
        for step in steps:
            agent, state = step.agent, step.state
            if step.has_snapshot and (span := self._spans.add(Snapshot(agent, state))):
                self._add(span)
            # A move that shows nothing new is no part of what people see.
            shown = None if self._shown.get(agent) == state.shown else state.shown
            self._shown[agent] = state.shown
            if state.now < self._start or not (
                shown or state.outputs or state.refusal or step.error
            ):
                continue
            totals, outputs = self._totals[agent], outputs_of(agent, state)
            totals.outputs.update(output.output for output in outputs)
            if state.refusal:
                totals.refusals[f"{step.event} ({state.refusal.reason})"] += 1
            if step.error:
                totals.failures["a timer"] += 1
            seen = state.now, shown, [(it.output, it.data) for it in outputs], state.refusal
            totals.trail = hash((totals.trail, _canonical(seen)))

    def _add(self, span: Span) -> None:
        self._totals[span.agent].time[span.value] += span.length

    def _state_name(self, snapshot: Snapshot) -> str:
        is_own = snapshot.machine == self._name
        return snapshot.state if is_own else f"{snapshot.machine}: {snapshot.state}"


def _size(change: AgentChange) -> list[int]:
    return change.size


def _sum(agents: Mapping[str, Totals]) -> Totals:
    whole = Totals()
    for totals in agents.values():
        for measure in MEASURES:
            getattr(whole, measure).update(getattr(totals, measure))
    return whole
