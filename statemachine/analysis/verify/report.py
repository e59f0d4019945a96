"""A proof in words."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import wrap
from typing import Any

from statemachine.analysis.verify.claims import Condition, Observed
from statemachine.analysis.verify.traces import Line, Player, Trace
from statemachine.analysis.verify.verdicts import Coverage, Proof, Verdict, name_of, rank
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import ROOT, Definition
from statemachine.definition.values import export_fields
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Choices
from statemachine.times import format_duration, format_time

# A long trace is told by this many steps at either end. Its file has them all.
_SHOWN_STEPS = 15
_LONGEST_VALUE = 80
_WIDTH = 100


def by_property(proof: Proof) -> Iterator[Verdict]:
    """For each property, its worst verdict."""
    for _, verdicts in groupby(proof.verdicts, key=name_of):
        yield min(verdicts, key=rank)


def verdict_lines(proof: Proof, worst: Verdict) -> Iterator[str]:
    name, owner = name_of(worst), worst.claim.property
    verdicts = [verdict for verdict in proof.verdicts if name_of(verdict) == name]
    yield f"{worst.outcome:<9} {name}"
    if worst.outcome == "holds":
        if any(verdict.by_induction for verdict in verdicts):
            yield "  proved by induction for all events together, with any values and timing"
    elif worst.outcome == "partial":
        for gap in dict.fromkeys(_gaps(proof, verdicts)):
            yield from wrap(
                gap, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
            )
    else:
        if owner:
            yield f"  {owner.place}: {owner.description}".removesuffix(": ")
        for verdict in (it for it in verdicts if it.outcome in ("fails", "undecided")):
            if isinstance(verdict.claim, Condition):
                yield f"  {verdict.claim.kind}: {verdict.claim.term.text}"
            if verdict.why:
                yield f"    {verdict.why}"
            if verdict.trace:
                yield from _trace_lines(proof.kernel, verdict.trace)


def _gaps(proof: Proof, verdicts: list[Verdict]) -> Iterator[str]:
    """What a partial verdict does not cover."""
    partial = [verdict for verdict in verdicts if verdict.outcome == "partial"]
    searches = [coverage for verdict in partial for coverage in verdict.searches]
    lists = {frozenset(coverage.events) for coverage in searches}
    sent = frozenset[str]().union(*lists)
    if unsent := [event for event in sendable_events(proof.kernel.definition) if event not in sent]:
        yield f"no search sent: {', '.join(unsent)}"
    if sent not in lists:
        yield f"its {len(lists)} lists of events were searched apart, and never mixed"
    if fields := sorted({field for coverage in searches for field in coverage.sampled}):
        yield f"only samples were tried for: {', '.join(fields)}"
    if bounds := sorted({bound for coverage in searches for bound in coverage.bounds}):
        yield f"the search went only as far as: {', '.join(bounds)}"
    yield from (verdict.why for verdict in partial if verdict.why)
    if obstacle := next((verdict.obstacle for verdict in partial if verdict.obstacle), None):
        share = (
            f"{len(partial)} of its {len(verdicts)} conditions"
            if len(partial) < len(verdicts)
            else "it"
        )
        yield f"induction did not prove {share}: {obstacle}"


def coverage_lines(proof: Proof) -> Iterator[str]:
    """The searches on which some verdict rests, and the random runs."""
    searches: dict[Coverage, dict[str, None]] = defaultdict(dict)
    for verdict in proof.verdicts:
        for coverage in verdict.searches:
            searches[coverage][name_of(verdict)] = None
    for coverage, names in searches.items():
        yield f"Searched {coverage.states:,} states and {coverage.steps:,} steps"
        yield f"  for:    {', '.join(names)}"
        events = [f"{name}{_samples(choices)}" for name, choices in coverage.events.items()]
        yield f"  events: {', '.join(events) or 'none'}"
        if coverage.exact:
            yield "  time:   every timing that the timers' lengths allow, to the millisecond"
        else:
            yield "  time:   timers run out at any moment, in any order, alone or together"
        if coverage.bounds:
            yield f"  bounds: {', '.join(coverage.bounds)}"
    yield from _others(proof.kernel.definition)
    steps = proof.random_steps
    yield f"{proof.runs:,} random runs over all events: {steps:,} steps, seed {proof.seed}"


def _others(definition: Definition) -> Iterator[str]:
    """A search has one agent in it, so it says what it takes the others to do."""
    if definition.sends_mail:
        yield "No other agent is run, so a message that its receiver would refuse is not found."
    if definition.task_invokes:
        yield "No task is run. Each is taken to end at any moment, with any result or an error."
    if definition.calendars:
        yield "Each calendar is taken to open and close at any moment."
    if definition.invokes:
        yield (
            f"The children of {', '.join(definition.invokes)} are taken to give any output, or to"
            " end, at any moment. So a way shown, or a state called reachable, may need what they"
            " never do. Verify their machines by themselves."
        )


def summary(proof: Proof) -> str:
    outcomes = [verdict.outcome for verdict in by_property(proof)]
    words = {"holds": "held", "partial": "partial", "fails": "failed", "undecided": "undecided"}
    counts = [f"{outcomes.count(key)} {word}" for key, word in words.items() if key in outcomes]
    return ", ".join(counts) or "it declares no properties"


def _samples(choices: Choices) -> str:
    fields = [f"{name}={_options(it)}" for name, it in choices.items() if list(it) != [None]]
    return f"({', '.join(fields)})" if fields else ""


def _options(values: Sequence[Any]) -> str:
    if len(values) > 1 and any(isinstance(value, dict) for value in values):
        return f"{len(values)} records"
    return "|".join(map(_option, values))


def _option(value: Any) -> str:
    text = value if value and isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _trace_lines(player: Player, trace: Trace) -> Iterator[str]:
    rows = [
        (f"+{format_duration(line.at - trace[0].at)}", _cause(line, step), _effect(player, step))
        for line, step in player.play(trace)
    ]
    if len(rows) > 2 * _SHOWN_STEPS:
        skipped = ("…", f"{len(rows) - 2 * _SHOWN_STEPS:,} more steps", "")
        rows[_SHOWN_STEPS:-_SHOWN_STEPS] = [skipped]
    widths = [min(60, max(len(row[column]) for row in rows)) for column in (0, 1)]
    for time, cause, effect in rows:
        yield f"    {time:<{widths[0]}}  {cause:<{widths[1]}}  {effect}".rstrip()


def _cause(line: Line, step: Observed) -> str:
    if stimulus := line.stimulus:
        event = step.after.configuration.definition.events.get(stimulus.event)
        lengths = [it.name for it in event.fields if it.type.kind == "duration"] if event else []
        values = {
            key: format_duration(stimulus.data[key])
            if key in lengths and stimulus.data.get(key)
            else item
            for key, item in stimulus.written.items()
        }
        return stimulus.event + _samples({key: [item] for key, item in values.items()})
    if not step.events and step.after.configuration.definition.calendars:
        return f"start, at {format_time(line.at)}"
    return ", ".join(event for event, _ in step.events) or "start"


def _effect(kernel: Kernel, step: Observed) -> str:
    if step.error:
        return str(step.error)
    definition, state = kernel.definition, step.after
    if state.refusal:
        return f"refused ({state.refusal.reason}): {state.refusal.note}"
    shows, reason = state.view.shows, state.view.reason
    leaves = [definition.label(path) for path in state.configuration.leaves if path != ROOT]
    parts = [f"{shows} ({reason})"]
    parts += [f"in {', '.join(leaves)}"] if leaves != [shows] else []
    if len(state.moves) > 1:
        passed = (move.target for move in state.moves if move.target)
        parts.append(f"by way of {' → '.join(passed)}")
    for name, data in state.outputs:
        values = export_fields(definition.outputs[name], data)
        parts.append(f"emits {name}{_samples({key: [item] for key, item in values.items()})}")
    return "; ".join(parts)
