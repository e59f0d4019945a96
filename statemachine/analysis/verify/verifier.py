"""Runs the searches and the random runs, and gives each claim its verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Literal

from statemachine.analysis.verify.claims import Claim, ClaimCompiler, Condition
from statemachine.analysis.verify.cone import Cone
from statemachine.analysis.verify.decisions import UnprovableError
from statemachine.analysis.verify.induction import Induction
from statemachine.analysis.verify.search import Findings, Search, always_returns, first_trap
from statemachine.analysis.verify.space import Space
from statemachine.analysis.verify.traces import Moment, schedule, until_sought
from statemachine.analysis.verify.walks import Walked, Walker
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import Definition, Property
from statemachine.kernel.step import Kernel
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import (
    MOST_STIMULI,
    Choices,
    Sampler,
    Stimulus,
    combinations,
)

_SHORTENING_STEPS = 50_000
_NOTHING_JUDGED = "the property applied to no step of the search; check its 'on', 'when' and 'over'"
_PAST_BOUNDS = "reaching it may take larger counts or collections than the search's bounds allow"
_CUT_SHORT = "the search was cut short; give fewer events or samples, or raise --max-steps"
_TIMING = "the result depends on timing that the search cannot resolve"
WORST_FIRST = ("fails", "undecided", "holds")

Progress = Callable[[Callable[[], str]], None]


@dataclass(eq=False)
class Coverage:
    """What one search went through."""

    events: dict[str, Choices]
    states: int = 0
    steps: int = 0
    exact: bool = False
    bounds: Sequence[str] = ()
    # The fields whose values were chosen for the designer, and whether a set could hold too few.
    sampled: Sequence[str] = ()
    lacks_ids: bool = False
    # The overlays, sets and timers outside the cone of influence.
    left_out: Sequence[str] = ()


@dataclass
class Verdict:
    """`trace` breaks the claim, or shows that what it calls reachable is."""

    claim: Claim
    outcome: Literal["holds", "fails", "undecided"]
    coverage: Coverage | None
    why: str = ""
    trace: list[Moment] | None = None
    # Whether induction proved it for all events together, or why not if it tried.
    by_induction: bool = False
    obstacle: str = ""


@dataclass
class Proof:
    kernel: Kernel
    walked: Walked
    # One for each claim; and one for each search that a claim was in.
    verdicts: list[Verdict]
    by_search: list[Verdict]

    @property
    def holds(self) -> bool:
        return all(verdict.outcome == "holds" for verdict in self.verdicts)


def verify(
    definition: Definition,
    names: Sequence[str] = (),
    *,
    max_steps: int,
    runs: int,
    seed: int = 0,
    progress: Progress = lambda describe: None,
) -> Proof:
    """The verdicts on the named properties, or on all; and on any step found to fail."""
    chosen = [item for name, item in definition.properties.items() if not names or name in names]
    return _Verifier(definition, max_steps, progress).run(chosen, runs, seed)


def _overall(verdicts: list[Verdict]) -> Verdict:
    """What one search reaches is reachable. Anything else has to hold in every search."""
    judged = [verdict for verdict in verdicts if verdict.why != _NOTHING_JUDGED] or verdicts
    choose = max if judged[0].claim.kind == "reachable" else min
    return choose(judged, key=lambda v: (WORST_FIRST.index(v.outcome), len(v.trace or ())))


def _is_certain(verdict: Verdict) -> bool:
    """Whether a cone's verdict stands. Every trace but a trap's was replayed on the machine."""
    if verdict.outcome == "fails":
        return verdict.claim.kind != "always_reachable"
    return verdict.outcome == "holds" or verdict.why == _NOTHING_JUDGED


class _Verifier:
    def __init__(self, definition: Definition, max_steps: int, progress: Progress) -> None:
        self._definition, self._max_steps, self._progress = definition, max_steps, progress
        self._kernel = Kernel(definition)
        self._soundness, self._stage = Claim(), ""

    def run(self, properties: list[Property], runs: int, seed: int) -> Proof:
        compiler = ClaimCompiler(self._kernel)
        claims = [Condition(compiler, p, term) for p in properties for term in p.conditions]
        # Properties over the same events and samples share one search.
        groups: dict[tuple[tuple[str, ...], str], list[Condition]] = defaultdict(list)
        for claim in claims:
            for over in claim.property.over:
                samples = sorted(
                    item for item in claim.property.samples.items() if item[0][0] in over
                )
                groups[over, repr(samples)].append(claim)
        found: dict[Claim, list[Verdict]] = {claim: [] for claim in (*claims, self._soundness)}
        for number, ((over, _), group) in enumerate(groups.items(), 1):
            self._stage = f"search {number} of {len(groups)}"
            for verdict in self._searched(over, group):
                found[verdict.claim].append(verdict)
        unbroken = [
            claim
            for claim, verdicts in found.items()
            if claim.kind in ("always", "never") and all(v.outcome != "fails" for v in verdicts)
        ]
        walked = Walker(self._kernel, unbroken, seed).run(
            runs, lambda run: self._progress(lambda: f"random runs: {run:,} of {runs:,}")
        )
        self._stage = "shortening a random run"
        for broken, trace in walked.found.items():
            found[broken].append(self._stumbled(broken, trace))
        every = [verdict for verdicts in found.values() for verdict in verdicts]
        failed = {verdict.claim.property for verdict in every if verdict.outcome == "fails"}
        verdicts = [
            _overall(some) if claim.property in failed else self._generalised(some)
            for claim, some in found.items()
            if some
        ]
        return Proof(self._kernel, walked, verdicts, every)

    def _generalised(self, verdicts: list[Verdict]) -> Verdict:
        """Tries induction on a safety claim that the searches left unbroken, but not whole."""
        verdict, events = _overall(verdicts), sendable_events(self._definition)
        claim, searches = verdict.claim, (it.coverage for it in verdicts if it.coverage)
        is_whole = verdict.outcome == "holds" and any(
            it.events.keys() == events.keys() and not (it.bounds or it.sampled) for it in searches
        )
        is_open = verdict.coverage is not None and verdict.why != _NOTHING_JUDGED
        if not (is_open and isinstance(claim, Condition) and claim.kind in ("always", "never")):
            return verdict
        if is_whole and not claim.property.samples:
            return verdict
        self._progress(lambda: f"induction: {claim.property.name}")
        try:
            Induction(self._definition, claim, self._max_steps // 4).prove()
        except UnprovableError as error:
            return replace(verdict, obstacle=str(error))
        return Verdict(claim, "holds", verdict.coverage, by_induction=True)

    def _searched(self, over: tuple[str, ...], group: list[Condition]) -> Iterator[Verdict]:
        """Searches the cone, and then the whole machine for whatever that leaves in doubt."""
        cone = Cone(self._definition, group, over)
        verdicts = list(self._searched_in(cone, over, group))
        if cone.left_out:
            # A step that fails is not taken, so it may have hidden what lies beyond it.
            has_failed = any(verdict.claim is self._soundness for verdict in verdicts)
            verdicts = [] if has_failed else list(filter(_is_certain, verdicts))
            if rest := [c for c in group if all(c is not verdict.claim for verdict in verdicts)]:
                verdicts += self._searched_in(None, over, rest)
        return (v for v in verdicts if v.claim is not self._soundness or v.outcome == "fails")

    def _searched_in(
        self, cone: Cone | None, over: tuple[str, ...], group: list[Condition]
    ) -> Iterator[Verdict]:
        first, events = group[0].property, sendable_events(self._definition)
        readings = (item for claim in group for item in claim.readings)
        influence = cone.influence if cone else Influence(self._definition, readings)
        sampler, intake = Sampler(influence, first.samples), self._kernel.intake
        coverage = Coverage({name: sampler.choices(events[name]) for name in over})
        coverage.left_out = cone.left_out if cone else ()
        coverage.sampled, coverage.lacks_ids = sorted(sampler.sampled), sampler.lacks_ids
        sizes = {name: prod(map(len, item.values())) for name, item in coverage.events.items()}
        if sum(sizes.values()) > MOST_STIMULI:
            name = max(sizes, key=sizes.__getitem__)
            why = f"'{name}' has too many combinations of values; give it fewer 'samples'"
            yield from (Verdict(claim, "undecided", None, why) for claim in group)
            return
        stimuli = [
            Stimulus.of(intake, events[name], values)
            for name, choices in coverage.events.items()
            for values in combinations(choices)
        ]
        kernel = Kernel(cone.definition) if cone else self._kernel
        idles = bool(coverage.left_out) and any(claim.needs_step for claim in group)
        space = Space(kernel, influence, stimuli, cone.strays() if cone else (), idles=idles)
        for verdict in self._decided(space, [*group, self._soundness], coverage, self._max_steps):
            is_clear = verdict.outcome == "holds" or verdict.why == _CUT_SHORT
            if verdict.claim is self._soundness and is_clear:
                continue
            # With the clock taken out, only what was seen to happen on the real one is certain.
            seen = verdict.trace is not None and verdict.claim.kind != "always_reachable"
            if influence.reads_clock and not seen:
                why = "the rules read 'now', which only the random runs vary; use a timer instead"
                verdict = Verdict(verdict.claim, "undecided", verdict.coverage, why)
            yield verdict

    def _decided(
        self, space: Space, claims: list[Claim], coverage: Coverage, max_steps: int
    ) -> Iterator[Verdict]:
        """Searches loosely, and then exactly for whatever turns on the timers' real lengths."""
        for exact in (False,) if space.loses_lengths else (False, True):
            findings = Search(space, claims, exact=exact).run(max_steps, self._tell)
            covered = replace(
                coverage,
                states=len(findings.nodes),
                steps=findings.steps,
                exact=exact,
                bounds=sorted(findings.bounds),
            )
            verdicts = {claim: self._verdict(claim, space, findings, covered) for claim in claims}
            yield from filter(None, verdicts.values())
            claims = [claim for claim, verdict in verdicts.items() if verdict is None]
            if not claims:
                return
        yield from (Verdict(claim, "undecided", covered, _TIMING) for claim in claims)

    def _tell(self, findings: Findings) -> None:
        self._progress(
            lambda: f"{self._stage}: {len(findings.nodes):,} states, {findings.steps:,} steps"
        )

    def _verdict(
        self, claim: Claim, space: Space, findings: Findings, coverage: Coverage
    ) -> Verdict | None:
        """None if the timers' real lengths may change the answer."""
        if claim.kind == "always_reachable":
            if findings.strayed:
                return Verdict(claim, "undecided", coverage, _TIMING)
            if trap := first_trap(findings.nodes, findings.goals[claim]):
                trace = schedule(space, trap.path())
                why = (
                    "after this, neither waiting nor any event of the search makes the"
                    " condition true"
                )
                return None if trace is None else Verdict(claim, "fails", coverage, why, trace)
            if not findings.cut_short and not always_returns(findings.nodes, findings.goals[claim]):
                if not findings.bounds:
                    return None
                return Verdict(claim, "undecided", coverage, _PAST_BOUNDS)
        elif claim in findings.found:
            trace = schedule(space, findings.found[claim])
            trace = None if trace is None else until_sought(self._kernel, claim, trace)
            outcome: Literal["holds", "fails"] = "holds" if claim.kind == "reachable" else "fails"
            return None if trace is None else Verdict(claim, outcome, coverage, trace=trace)
        if findings.cut_short:
            return Verdict(claim, "undecided", coverage, _CUT_SHORT)
        if claim.kind == "reachable" and findings.bounds:
            return Verdict(claim, "undecided", coverage, _PAST_BOUNDS)
        if claim.kind == "reachable" and coverage.lacks_ids:
            why = (
                "the search never made the condition true, but more ids might;"
                " list them under 'samples'"
            )
            return Verdict(claim, "undecided", coverage, why)
        if claim.kind == "reachable":
            return Verdict(claim, "fails", coverage, "the search never made the condition true")
        if claim not in findings.judged:
            return Verdict(claim, "undecided", coverage, _NOTHING_JUDGED)
        return Verdict(claim, "holds", coverage)

    def _stumbled(self, claim: Claim, trace: list[Moment]) -> Verdict:
        """A random run's breach, by the shortest way that its own events allow."""
        stimuli = {repr(moment.stimulus): moment.stimulus for moment in trace if moment.stimulus}
        influence = Influence(self._definition, claim.readings)
        space = Space(self._kernel, influence, list(stimuli.values()))
        searched = next(self._decided(space, [claim], Coverage({}), _SHORTENING_STEPS))
        shortest = trace if searched.trace is None else searched.trace
        return Verdict(claim, "fails", None, "a random run found this", shortest)
