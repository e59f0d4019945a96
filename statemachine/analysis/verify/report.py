"""A proof in words."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import wrap
from typing import Any

from statemachine.analysis.verify.claims import Condition, Step
from statemachine.analysis.verify.traces import START, Moment, play
from statemachine.analysis.verify.verifier import WORST_FIRST, Coverage, Proof, Verdict
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import ROOT, Definition
from statemachine.definition.values import export_fields
from statemachine.kernel.step import Kernel
from statemachine.simulation.samples import Choices
from statemachine.times import format_duration

STEP_FAILS = "no_step_fails"
# A long trace is told by this many steps at either end. Its file has them all.
_SHOWN_STEPS = 15
_LONGEST_VALUE = 80
_WIDTH = 100


def name_of(verdict: Verdict) -> str:
    return verdict.claim.property.name if verdict.claim.property else STEP_FAILS


def by_property(proof: Proof) -> Iterator[Verdict]:
    """For each property, the first of its worst verdicts."""
    for _, verdicts in groupby(proof.verdicts, key=name_of):
        yield min(verdicts, key=lambda verdict: WORST_FIRST.index(verdict.outcome))


def verdict_lines(proof: Proof, verdict: Verdict) -> Iterator[str]:
    name, owner = name_of(verdict), verdict.claim.property
    if verdict.outcome == "holds":
        yield f"holds     {name}{_proviso(proof, name) if verdict.trace is None else ''}"
        yield from _gaps(proof, name)
        yield from _induction(proof, name)
        return
    yield f"{verdict.outcome:<9} {name}"
    if owner:
        yield f"  {owner.place}: {owner.description}".removesuffix(": ")
    for other in proof.verdicts:
        if name_of(other) == name and other.outcome != "holds":
            if isinstance(other.claim, Condition):
                yield f"  {other.claim.kind}: {other.claim.term.text}"
            yield from [f"    {other.why}"] if other.why else []
            if other.trace is not None:
                yield from _story(proof.kernel, other.trace)


def _searches(proof: Proof, name: str) -> list[Coverage]:
    return [v.coverage for v in proof.by_search if v.coverage and name_of(v) == name]


def _gaps(proof: Proof, name: str) -> Iterator[str]:
    """The events that a property's own searches left out, or sent only apart."""
    lists = {frozenset(coverage.events) for coverage in _searches(proof, name)}
    sent = frozenset[str]().union(*lists)
    if unsent := [event for event in sendable_events(proof.kernel.definition) if event not in sent]:
        yield from _wrapped(f"no search sent: {', '.join(unsent)}")
    if lists and sent not in lists:
        yield f"  its {len(lists)} lists of events were searched apart, and never mixed"


def _induction(proof: Proof, name: str) -> Iterator[str]:
    verdicts = [verdict for verdict in proof.verdicts if name_of(verdict) == name]
    proved = sum(verdict.by_induction for verdict in verdicts)
    if why := next((verdict.obstacle for verdict in verdicts if verdict.obstacle), None):
        share = f"only {proved} of its {len(verdicts)} conditions" if proved else "nothing more"
        yield from _wrapped(f"induction proved {share}: {why}")
    elif proved:
        yield "  proved by induction for all events together, with any values and timing"


def _wrapped(text: str) -> list[str]:
    return wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False,
                break_long_words=False)  # fmt: skip


def _proviso(proof: Proof, name: str) -> str:
    is_proved = all(v.by_induction for v in proof.verdicts if name_of(v) == name)
    searches = [] if is_proved else _searches(proof, name)
    terms = sorted({bound for coverage in searches for bound in coverage.bounds})
    if fields := sorted({field for coverage in searches for field in coverage.sampled}):
        terms.append(f"the samples of {', '.join(fields)}")
    return f", for {' and '.join(terms)}" if terms else ""


def coverage_lines(proof: Proof) -> Iterator[str]:
    searches: dict[Coverage, dict[str, None]] = {}
    for verdict in proof.by_search:
        if verdict.coverage:
            searches.setdefault(verdict.coverage, {})[name_of(verdict)] = None
    for coverage, names in searches.items():
        yield f"Searched {coverage.states:,} states and {coverage.steps:,} steps"
        yield f"  for:    {', '.join(names)}"
        events = [f"{name}{_samples(choices)}" for name, choices in coverage.events.items()]
        yield f"  events: {', '.join(events) or 'none'}"
        if coverage.exact:
            yield "  time:   every timing that the timers' lengths allow, to the millisecond"
        else:
            yield "  time:   timers run out at any moment, in any order, alone or together"
        if coverage.left_out:
            yield f"  cone:   all but {', '.join(coverage.left_out)}, which cannot affect these"
        if coverage.bounds:
            yield f"  bounds: {', '.join(coverage.bounds)}"
    yield from _others(proof.kernel.definition)
    walked = proof.walked
    yield f"{walked.runs:,} random runs over all events: {walked.steps:,} steps, seed {walked.seed}"


def _others(definition: Definition) -> Iterator[str]:
    """A search has one agent in it, so it says what it takes the others to do."""
    if definition.talks:
        yield "No other agent is run, so a message that its receiver would refuse is not found."
    if definition.invokes:
        yield (
            f"The children of {', '.join(definition.invokes)} are taken to give any output, or to"
            " end, at any moment. So a way shown, or a state called reachable, may need what they"
            " never do. Verify their machines by themselves."
        )


def summary(proof: Proof) -> str:
    outcomes = [verdict.outcome for verdict in by_property(proof)]
    words = {"holds": "held", "fails": "failed", "undecided": "undecided"}
    counts = [f"{outcomes.count(key)} {word}" for key, word in words.items() if key in outcomes]
    return ", ".join(counts) or "it declares no properties"


def _samples(choices: Choices) -> str:
    fields = [f"{name}={_options(values)}" for name, values in choices.items()]
    return f"({', '.join(fields)})" if fields else ""


def _options(values: Sequence[Any]) -> str:
    if len(values) > 1 and any(isinstance(value, dict) for value in values):
        return f"{len(values)} records"
    return "|".join(map(_option, values))


def _option(value: Any) -> str:
    text = value if value and isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _story(kernel: Kernel, trace: list[Moment]) -> Iterator[str]:
    rows = [
        (f"+{format_duration(moment.at - START)}", _cause(moment, step), _effect(kernel, step))
        for moment, step in play(kernel, trace)
    ]
    if len(rows) > 2 * _SHOWN_STEPS:
        skipped = ("…", f"{len(rows) - 2 * _SHOWN_STEPS:,} more steps", "")
        rows[_SHOWN_STEPS:-_SHOWN_STEPS] = [skipped]
    widths = [min(60, max(len(row[column]) for row in rows)) for column in (0, 1)]
    for time, cause, effect in rows:
        yield f"    {time:<{widths[0]}}  {cause:<{widths[1]}}  {effect}".rstrip()


def _cause(moment: Moment, step: Step) -> str:
    if stimulus := moment.stimulus:
        return stimulus.event + _samples({key: [item] for key, item in stimulus.written.items()})
    return ", ".join(event for event, _ in step.events) or "start"


def _effect(kernel: Kernel, step: Step) -> str:
    if step.error:
        return str(step.error)
    definition, state = kernel.definition, step.after
    shows, reason = state.shown[:2]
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
