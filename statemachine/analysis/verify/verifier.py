"""Gives each claim its verdict, by the cheapest means first.

A short search of all events settles a small machine. Induction then goes deeper in stages. What it
leaves unproved at a stage is where a fault is likely, so random runs are steered towards that, and
it is searched briefly. The other random runs follow. Last, the searches that the properties list
take turns, so that a shallow fault never waits for a deep search.

A verdict should not depend on which other properties are checked. So induction and the random runs
are set up for all of them, and only a final verdict is kept from the first, shared searches.
"""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import filterfalse
from math import inf

from statemachine.analysis.symbolic.bdd import UnprovableError
from statemachine.analysis.verify.claims import (
    Claim,
    ClaimCompiler,
    Condition,
    Witness,
    first_step,
    readings_of,
)
from statemachine.analysis.verify.exploration import NEVER_TRUE, Exploration
from statemachine.analysis.verify.induction.prover import Prover
from statemachine.analysis.verify.search import Horizon
from statemachine.analysis.verify.slicing import sliced
from statemachine.analysis.verify.traces import START, Player, Trace
from statemachine.analysis.verify.verdicts import Ledger, Listener, Proof, Verdict, name_of, rank
from statemachine.analysis.verify.walks import Walker, shortened
from statemachine.analysis.verify.way_back import Traps
from statemachine.analysis.wording import progress_bar
from statemachine.definition.checking.properties import sendable_events
from statemachine.definition.model import Definition
from statemachine.simulation.influence import Influence
from statemachine.simulation.samples import Given

# A search of all events goes first if it has no more combinations of event and values than this.
_FEW_STIMULI = 60
_BRIEF_STEPS, _LED_RUNS, _FIRST_RUNS = 3_000, 3, 10
_SHORTENING_STEPS = 20_000
_LEAST_ROOM = 1_000_000
_VACUOUS = "the property applies to no step; check its 'on', 'except' and 'when'"
_NO_WITNESS = (
    "no step was found to which the property applies; check its 'on', 'except' and 'when',"
    " or list the values that it needs under 'samples'"
)
_UNBOUND = "it needs the host function '{}'; supply that with --functions FILE.py"
_ONLY_SAMPLES = f"{NEVER_TRUE}, but other values might; list them under 'samples'"

Progress = Callable[[Callable[[], str]], None]


def verify(
    definition: Definition,
    names: Sequence[str] = (),
    *,
    max_steps: int,
    runs: int,
    seed: int = 0,
    progress: Progress = lambda describe: None,
    on_verdict: Listener = lambda proof, verdict: None,
) -> Proof:
    """The verdicts on the named properties, or on all; and on any step found to fail.

    `on_verdict` is given each property's worst verdict as soon as that is reached.
    """
    proof = Proof(Player(definition), seed)
    compiler = ClaimCompiler(proof.kernel)
    properties = definition.properties.values()
    every = [Condition(compiler, item, term) for item in properties for term in item.conditions]
    every += [Witness(compiler, item) for item in properties if item.kind != "reachable"]
    claims = [claim for claim in every if not names or name_of(claim) in names]
    # Searches and BDDs keep millions of objects, which the collector would go through in vain.
    thresholds = gc.get_threshold()
    gc.set_threshold(5_000_000)
    try:
        _Verifier(Ledger(proof, claims, on_verdict), every, max_steps, progress).run(runs)
    finally:
        # This moves them to the oldest generation, or the next allocation would set off that pass.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(*thresholds)
    return proof


class _Verifier:
    def __init__(
        self, ledger: Ledger, every: list[Condition], max_steps: int, progress: Progress
    ) -> None:
        self._ledger, self._max_steps, self._progress = ledger, max_steps, progress
        self._proof, self._definition = ledger.proof, ledger.proof.kernel.definition
        self._player = Player(sliced(self._definition, ledger.conditions))
        self._events = tuple(sendable_events(self._definition))
        self._prover = Prover(self._proof.kernel, every, max(max_steps, _LEAST_ROOM))
        influence = Influence(self._definition, readings_of(every))
        self._walker = Walker(self._player, influence, self._proof.seed)
        self._traps = cache(lambda claim: Traps(self._player, self._prover, claim))
        # What the searches showed of each claim, short of a verdict; and why induction failed.
        self._evidence: dict[Claim, list[Verdict]] = defaultdict(list)
        self._obstacles: dict[Claim, str] = {}

    def run(self, runs: int) -> None:
        ledger, no_witness = self._ledger, _NO_WITNESS
        if missing := _unbound_functions(self._definition):
            no_witness = _UNBOUND.format(missing[0])
            self._do_without_functions(no_witness)
        if self._shared_search.size <= _FEW_STIMULI:
            self._search([self._shared_search], _BRIEF_STEPS)
        self._prove(self._safety_claims(), runs)
        self._player = Player(sliced(self._definition, ledger.open))
        self._walk(runs - self._walker.made[()])
        self._prove([it for it in ledger.open_conditions() if isinstance(it, Witness)], runs)
        self._evidence.clear()
        self._look_for_traps()
        self._search_in_full()
        ledger.conclude(
            Verdict(it, "undecided", no_witness)
            if isinstance(it, Witness)
            else self._final_verdict(it)
            for it in ledger.open_conditions()
        )

    def _do_without_functions(self, why: str) -> None:
        """Without host functions, only induction and the search for witnesses can go on."""
        for claim in self._safety_claims():
            self._induct(claim, inf)
        self._ledger.conclude(
            Verdict(claim, "undecided", why)
            for claim in self._ledger.open
            if not isinstance(claim, Witness) or any("call" in it.ops for it, _ in claim.readings)
        )

    def _search_in_full(self) -> None:
        """For a claim that lists its events, a search of all events is only an attempt."""
        claims = list(filter(self._takes_any_event, self._ledger.open_conditions()))
        asked = self._shared(filter(self._is_unlimited, claims), self._events, {})
        attempts = self._shared(filterfalse(self._is_unlimited, claims), self._events, {})
        self._search([*asked, *attempts] or [self._exploration([], self._events, {})], _BRIEF_STEPS)
        self._search([*asked, *self._listed(self._ledger.open_conditions())])
        self._search(it for it in attempts if it.is_whole)
        # With only samples it can prove nothing, but it may still find a fault.
        self._search((it for it in attempts if it.size <= _FEW_STIMULI), self._max_steps // 10)
        tried = {it.coverage for it in attempts}
        for evidence in self._evidence.values():
            evidence[:] = [
                it
                for it in evidence
                if tried.isdisjoint(it.searches) or it.outcome != "undecided" or it.trace
            ]

    @cached_property
    def _shared_search(self) -> Exploration:
        """The first search of all events, which the claims share."""
        claims = filter(self._takes_any_event, self._ledger.open_conditions())
        return self._exploration(claims, self._events, {})

    def _is_unlimited(self, claim: Claim) -> bool:
        owner = claim.property
        return owner is None or (owner.over == (self._events,) and not owner.samples)

    def _takes_any_event(self, claim: Claim) -> bool:
        """`reachable` is asked only of the events that it lists."""
        return claim.kind != "reachable" or isinstance(claim, Witness) or self._is_unlimited(claim)

    def _listed(self, claims: Iterable[Condition]) -> Iterator[Exploration]:
        """The searches of the properties that list their events or samples."""
        groups: dict[tuple[tuple[str, ...], str], list[Condition]] = defaultdict(list)
        for claim in filterfalse(self._is_unlimited, claims):
            for over in claim.property.over:
                given = sorted(it for it in claim.property.samples.items() if it[0][0] in over)
                groups[over, repr(given)].append(claim)
        for (over, _), group in groups.items():
            yield from self._shared(group, over, group[0].property.samples)

    def _shared(
        self, claims: Iterable[Condition], over: Sequence[str], samples: Given
    ) -> list[Exploration]:
        """Claims share a search only if each would have the same one by itself."""
        groups: dict[Hashable, list[Condition]] = defaultdict(list)
        for claim in claims:
            groups[self._exploration([claim], over, samples).shape].append(claim)
        return [self._exploration(group, over, samples) for group in groups.values()]

    def _exploration(
        self, claims: Iterable[Condition], over: Sequence[str], samples: Given
    ) -> Exploration:
        sought = [*claims, self._ledger.no_step_fails]
        return Exploration(self._player, sought, over, samples, self._max_steps)

    def _prove(self, claims: list[Condition], runs: int) -> None:
        for depth in (0, 1):
            self._probe(claims, depth, runs)
        for claim in claims:
            self._induct(claim, inf)

    def _probe(self, claims: list[Condition], depth: int, runs: int) -> None:
        """Looks briefly for what each claim seeks, unless induction rules it out at this depth."""
        ledger, doubted = self._ledger, []
        start = first_step(self._player, START).after
        for claim in claims:
            first_depth = 1 if claim.needs_step else 0
            if depth < first_depth or self._induct(claim, depth):
                continue
            leads = self._prover.leads(claim, start)
            for _ in range(min(runs, _LED_RUNS) if leads else 0):
                if claim in ledger.open:
                    self._walk(1, leads)
            if depth == first_depth:
                doubted.append(claim)
        if doubted := [claim for claim in doubted if claim in ledger.open]:
            together = [self._shared_search] if any(map(self._is_unlimited, doubted)) else []
            self._search([*together, *self._listed(doubted)], _BRIEF_STEPS)
            self._walk(min(runs - self._walker.made[()], _FIRST_RUNS))

    def _search(self, explorations: Iterable[Exploration], steps: float = inf) -> None:
        """Advances each in turn. Only a brief search goes on for `no_step_fails` alone."""
        ledger, going = self._ledger, list(explorations)
        while going:
            exploration = going.pop(0)
            claims = exploration.claims = [it for it in exploration.claims if it in ledger.open]
            is_wanted = any(claim.property or steps == _BRIEF_STEPS for claim in claims)
            if exploration.coverage.steps >= steps or not is_wanted:
                continue
            going.append(exploration)
            verdicts = [self._examined(verdict) for verdict in exploration.advance()]
            for verdict in verdicts:
                self._evidence[verdict.claim].append(verdict)
            ledger.conclude(filter(self._is_decisive, verdicts))
            self._show_progress(f"a search has made {exploration.coverage.steps:,} steps")

    def _examined(self, verdict: Verdict) -> Verdict:
        is_suspect = verdict.outcome == "undecided" and verdict.trace
        return self._traps(verdict.claim).examined(verdict) if is_suspect else verdict

    def _is_decisive(self, verdict: Verdict) -> bool:
        claim, outcome = verdict.claim, verdict.outcome
        if outcome == "holds":
            return claim.property is not None
        return outcome == "fails" and claim.kind != "reachable"

    def _walk(self, runs: int, leads: tuple[str, ...] = ()) -> None:
        for _ in range(runs):
            self._walker.player = self._player
            claims = (it for it in self._ledger.open if it.kind != "always_reachable")
            found = self._walker.run(list(filter(self._takes_any_event, claims)), leads)
            self._proof.runs, self._proof.random_steps = len(self._walker.runs), self._walker.steps
            for claim, trace in found.items():
                if claim in self._ledger.open:
                    self._ledger.conclude([self._random_run_verdict(claim, trace)])
            self._show_progress(f"random run {self._proof.runs:,}")

    def _random_run_verdict(self, claim: Claim, trace: Trace) -> Verdict:
        """A random run's finding, by the shortest way that its own events allow."""
        if claim.kind == "reachable":
            return Verdict(claim, "holds", trace=trace)
        trace = shortened(trace, partial(self._player.until, claim.sought))
        stimuli = {repr(line.stimulus): line.stimulus for line in trace if line.stimulus}
        # A better way has fewer steps after the start, and no wait unless this one needs some.
        horizon = Horizon(len(trace) - 2, waits=not all(line.stimulus for line in trace[1:]))
        exploration = Exploration(
            self._player, [claim], [*stimuli.values()], {}, _SHORTENING_STEPS, horizon
        )
        while not (verdicts := exploration.advance()):
            pass
        return Verdict(claim, "fails", "a random run found this", verdicts[0].trace or trace)

    def _look_for_traps(self) -> None:
        for claim in (it for it in self._ledger.open_conditions() if it.kind == "always_reachable"):
            self._show_progress(f"looking for a way back for {name_of(claim)}")
            if found := self._traps(claim).among(self._walker.runs):
                self._evidence[claim].append(found)
                self._ledger.conclude(filter(self._is_decisive, [found]))

    def _safety_claims(self) -> list[Condition]:
        return [it for it in self._ledger.open_conditions() if it.kind in ("always", "never")]

    def _induct(self, claim: Condition, depth: float) -> bool:
        """Gives whether the claim is settled."""
        if claim in self._ledger.open:
            self._show_progress(f"induction for {name_of(claim)}")
            if self._is_provable(claim, depth):
                proved = Verdict(claim, "holds", by_induction=True)
                vacuous = Verdict(claim, "undecided", _VACUOUS)
                self._ledger.conclude([vacuous if isinstance(claim, Witness) else proved])
        return claim not in self._ledger.open

    def _is_provable(self, claim: Condition, depth: float) -> bool:
        try:
            self._prover.prove(claim, depth)
        except UnprovableError as error:
            self._obstacles[claim] = str(error)
            return False
        return True

    def _final_verdict(self, claim: Condition) -> Verdict:
        """Combines the searches: `reachable` takes the best verdict, and other kinds the worst."""
        evidence = self._evidence[claim]
        if claim.kind == "reachable":
            return self._unreached(claim, max(evidence, key=rank))
        worst = min(evidence, key=rank)
        why = worst.why or next((it.why for it in evidence if it.why), "")
        searches = {repr(it.events): it for verdict in evidence for it in verdict.searches}
        obstacle = self._obstacles.get(claim, "")
        return replace(worst, why=why, searches=[*searches.values()], obstacle=obstacle)

    def _unreached(self, claim: Condition, best: Verdict) -> Verdict:
        """A property that lists events or samples asks only what those can reach."""
        is_sampled = self._is_unlimited(claim) and any(it.sampled for it in best.searches)
        if best.outcome == "fails" and not is_sampled:
            return best
        if self._is_provable(claim, inf):
            return Verdict(claim, "fails", "no sequence of events makes the condition true")
        return Verdict(claim, "undecided", _ONLY_SAMPLES) if best.outcome == "fails" else best

    def _show_progress(self, doing: str) -> None:
        def describe() -> str:
            total = len(set(map(name_of, self._ledger.conditions)))
            done = total - len(set(map(name_of, self._ledger.open_conditions())))
            return f"{progress_bar(done, total)} properties: {doing}"

        self._progress(describe)


def _unbound_functions(definition: Definition) -> list[str]:
    """Derived fields need none, unless a property gives samples of what they are derived from."""
    properties = definition.properties.values()
    terms = [term for it in (*definition.rules, *definition.states.values()) for term in it.terms]
    terms += [term for public in definition.public.values() for term in public.meta.values()]
    terms += [term for it in properties for term in (*it.conditions, it.when) if term]
    for event in definition.events.values():
        transient = [(event.name, field.name) for field in event.fields if field.transient]
        if any(key in it.samples for it in properties for key in transient):
            terms += event.derived.values()
    calling = (term for term in terms if "call" in term.ops)
    calls = {part.value for term in calling for part in term.walk() if part.op == "call"}
    return sorted(calls - definition.bindings.keys())
