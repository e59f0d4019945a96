"""Gives each claim its verdict, by the cheapest means first.

A short search of all events settles a small machine. Induction then goes deeper in stages. What it
leaves unproved at a stage is where a fault is likely, so random runs are steered towards that, and
it is searched briefly. The other random runs follow. Last, the searches that the properties list
take turns, so that a shallow fault never waits for a deep search.
"""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from math import inf

from statemachine.analysis.symbolic.bdd import UnprovableError
from statemachine.analysis.verify.claims import (
    Claim,
    ClaimCompiler,
    Condition,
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

# A search of all events goes first if it has no more combinations of event and values than this.
_FEW_STIMULI = 60
_BRIEF_STEPS, _LED_RUNS, _FIRST_RUNS = 3_000, 3, 10
_SHORTENING_STEPS = 20_000
_LEAST_ROOM = 1_000_000
_NOTHING_JUDGED = "the property applied to no step of the search; check its 'on', 'when' and 'over'"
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
    chosen = [item for name, item in definition.properties.items() if not names or name in names]
    claims = [Condition(compiler, item, term) for item in chosen for term in item.conditions]
    # Searches and BDDs keep millions of objects, which the collector would go through in vain.
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        _Verifier(Ledger(proof, claims, on_verdict), max_steps, progress).run(runs)
    finally:
        gc.set_threshold(*thresholds)
    return proof


class _Verifier:
    def __init__(self, ledger: Ledger, max_steps: int, progress: Progress) -> None:
        self._ledger, self._max_steps, self._progress = ledger, max_steps, progress
        self._proof, self._definition = ledger.proof, ledger.proof.kernel.definition
        self._player = Player(sliced(self._definition, ledger.conditions))
        self._events = tuple(sendable_events(self._definition))
        self._prover = Prover(self._proof.kernel, ledger.conditions, max(max_steps, _LEAST_ROOM))
        self._readings = readings_of(ledger.conditions)
        self._traps = cache(lambda claim: Traps(self._player, self._prover, claim))
        # What the searches showed of each claim, short of a verdict; and why induction failed.
        self._evidence: dict[Claim, list[Verdict]] = defaultdict(list)
        self._obstacles: dict[Claim, str] = {}

    def run(self, runs: int) -> None:
        ledger = self._ledger
        if missing := _unbound_functions(self._definition):
            ledger.judged.update(ledger.open)
            self._induct_all()
            why = f"it needs the host function '{missing[0]}'; supply that with --functions FILE.py"
            ledger.conclude([Verdict(claim, "undecided", why) for claim in ledger.open])
            return
        if is_small := self._together.size <= _FEW_STIMULI:
            self._search([self._together], _BRIEF_STEPS)
        for depth in (0, 1):
            self._probe(depth, runs)
        self._induct_all()
        self._player = Player(sliced(self._definition, ledger.open))
        if not self._together.coverage.steps:
            # It has not begun, so it can be made anew for the fewer claims that are left.
            del self._together
        self._walk(runs - self._proof.runs)
        self._look_for_traps()
        self._search([self._together], _BRIEF_STEPS)
        self._search(self._listed(ledger.open_conditions()))
        if self._together.is_whole:
            self._search([self._together])
        elif is_small and ledger.open_conditions():
            # With only samples it can prove nothing, but it may still find a fault.
            self._search([self._together], self._max_steps // 10)
        ledger.conclude(list(map(self._weighed, ledger.open_conditions())))

    @cached_property
    def _together(self) -> Exploration:
        """The search of all events. `reachable` is asked only of the events that it lists."""
        claims = [
            it for it in self._ledger.open if it.kind != "reachable" or self._is_unlimited(it)
        ]
        return Exploration(self._player, claims, self._events, {}, self._max_steps)

    def _is_unlimited(self, claim: Claim) -> bool:
        owner = claim.property
        return owner is None or (owner.over == (self._events,) and not owner.samples)

    def _listed(self, claims: Iterable[Condition]) -> Iterator[Exploration]:
        """Properties over the same events and samples share one search."""
        groups: dict[tuple[tuple[str, ...], str], list[Condition]] = defaultdict(list)
        for claim in claims:
            for over in claim.property.over:
                given = sorted(it for it in claim.property.samples.items() if it[0][0] in over)
                groups[over, repr(given)].append(claim)
        for (over, _), group in groups.items():
            if all(map(self._is_unlimited, group)):
                yield self._together
            else:
                sought, samples = [*group, self._ledger.no_step_fails], group[0].property.samples
                yield Exploration(self._player, sought, over, samples, self._max_steps)

    def _probe(self, depth: int, runs: int) -> None:
        """Looks briefly for a breach of each claim that induction leaves unproved at this depth."""
        ledger, doubted = self._ledger, []
        start = first_step(self._player, START).after
        for claim in self._safety_claims():
            first_depth = 1 if claim.needs_step else 0
            if claim not in ledger.open or depth < first_depth or self._induct(claim, depth):
                continue
            leads = self._prover.leads(claim, start)
            for _ in range(min(runs - self._proof.runs, _LED_RUNS)):
                if claim in ledger.open:
                    self._walk(1, leads)
            if depth == first_depth:
                doubted.append(claim)
        if claims := [claim for claim in doubted if claim in ledger.open]:
            self._search(self._listed(claims), _BRIEF_STEPS)
            self._walk(min(runs - self._proof.runs, _FIRST_RUNS))

    def _search(self, explorations: Iterable[Exploration], steps: float = inf) -> None:
        """They take turns. Only a brief one goes on merely to look for a step that fails."""
        ledger, going = self._ledger, list(explorations)
        while going:
            exploration = going.pop(0)
            claims = exploration.claims = [it for it in exploration.claims if it in ledger.open]
            is_wanted = any(claim.property or steps == _BRIEF_STEPS for claim in claims)
            if exploration.coverage.steps >= steps or not is_wanted:
                continue
            going.append(exploration)
            verdicts = [self._examined(verdict) for verdict in exploration.advance()]
            ledger.judged |= exploration.judged
            for verdict in verdicts:
                self._evidence[verdict.claim].append(verdict)
            ledger.conclude(filter(self._is_decisive, verdicts))
            self._tell(f"a search has made {exploration.coverage.steps:,} steps")

    def _examined(self, verdict: Verdict) -> Verdict:
        is_suspect = verdict.outcome == "undecided" and verdict.trace
        return self._traps(verdict.claim).examined(verdict) if is_suspect else verdict

    def _is_decisive(self, verdict: Verdict) -> bool:
        claim, outcome = verdict.claim, verdict.outcome
        if outcome == "holds":
            return claim.property is not None and claim in self._ledger.judged
        return outcome == "fails" and claim.kind != "reachable"

    def _walk(self, runs: int, leads: tuple[str, ...] = ()) -> None:
        for _ in range(runs):
            self._walker.player = self._player
            claims = (it for it in self._ledger.open if it.kind != "always_reachable")
            found = self._walker.run(
                [it for it in claims if it.kind != "reachable" or self._is_unlimited(it)], leads
            )
            self._proof.runs, self._proof.random_steps = len(self._walker.runs), self._walker.steps
            self._ledger.judged |= self._walker.judged
            for claim, trace in found.items():
                if claim in self._ledger.open:
                    self._ledger.conclude([self._stumbled_on(claim, trace)])
            self._ledger.conclude([])
            self._tell(f"random run {self._proof.runs:,}")

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self._player, Influence(self._definition, self._readings), self._proof.seed)

    def _stumbled_on(self, claim: Claim, trace: Trace) -> Verdict:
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
            self._tell(f"looking for a way back for {name_of(claim)}")
            if found := self._traps(claim).among(self._walker.runs):
                self._evidence[claim].append(found)
                self._ledger.conclude(filter(self._is_decisive, [found]))

    def _safety_claims(self) -> list[Condition]:
        return [it for it in self._ledger.open_conditions() if it.kind in ("always", "never")]

    def _induct_all(self) -> None:
        for claim in self._safety_claims():
            self._induct(claim, inf)

    def _induct(self, claim: Condition, depth: float) -> bool:
        """Gives whether the claim is proved."""
        ledger = self._ledger
        self._tell(f"induction for {name_of(claim)}")
        if claim not in ledger.proved and self._is_provable(claim, depth):
            ledger.proved.add(claim)
            claim.take_as_proved()
            ledger.conclude([])
        return claim in ledger.proved

    def _is_provable(self, claim: Condition, depth: float) -> bool:
        try:
            self._prover.prove(claim, depth)
        except UnprovableError as error:
            self._obstacles[claim] = str(error)
            return False
        return True

    def _weighed(self, claim: Condition) -> Verdict:
        """What one search does not reach, another may. Anything else has to hold in all."""
        evidence, together = self._evidence[claim], self._together.coverage
        if not self._is_unlimited(claim):
            # The search of all events was only an attempt, so it may have been cut short.
            evidence = [
                it
                for it in evidence
                if together not in it.searches or it.outcome != "undecided" or it.trace
            ]
        if claim.kind == "reachable":
            return self._unreached(claim, max(evidence, key=rank))
        worst = min(evidence, key=rank)
        if worst.outcome != "undecided" and claim not in self._ledger.judged:
            return Verdict(claim, "undecided", _NOTHING_JUDGED)
        if claim in self._ledger.proved:
            return Verdict(claim, "holds", by_induction=True)
        why = worst.why or next((it.why for it in evidence if it.why), "")
        searches = {repr(it.events): it for verdict in evidence for it in verdict.searches}
        obstacle = self._obstacles.get(claim, "")
        return replace(worst, why=why, searches=[*searches.values()], obstacle=obstacle)

    def _unreached(self, claim: Condition, best: Verdict) -> Verdict:
        """A property that lists events or samples asks only what those can reach."""
        if best.outcome == "fails" and (self._together.is_whole or not self._is_unlimited(claim)):
            return best
        if self._is_provable(claim, inf):
            return Verdict(claim, "fails", "no sequence of events makes the condition true")
        return Verdict(claim, "undecided", _ONLY_SAMPLES) if best.outcome == "fails" else best

    def _tell(self, doing: str) -> None:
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
