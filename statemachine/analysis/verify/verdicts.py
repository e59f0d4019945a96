"""What `verify` concludes, and what it did to conclude that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from statemachine.analysis.verify.claims import Claim, Condition, Witness
from statemachine.analysis.verify.traces import Player, Trace
from statemachine.simulation.samples import Choices

Outcome = Literal["fails", "undecided", "partial", "holds"]
_WORST_FIRST = get_args(Outcome)
STEP_FAILS = "no_step_fails"


@dataclass(eq=False)
class Coverage:
    """What one search went through."""

    events: dict[str, Choices]
    # The fields of which other values might behave in other ways.
    sampled: Sequence[str]
    states: int = 0
    steps: int = 0
    exact: bool = False
    bounds: Sequence[str] = ()


@dataclass
class Verdict:
    """`trace` breaks the claim, or shows that what it calls reachable is."""

    claim: Claim
    outcome: Outcome
    why: str = ""
    trace: Trace | None = None
    # The searches that it rests on.
    searches: Sequence[Coverage] = ()
    # Whether induction proved it, or why not if it tried.
    by_induction: bool = False
    obstacle: str = ""


@dataclass
class Proof:
    kernel: Player
    seed: int
    runs: int = 0
    random_steps: int = 0
    # In the order of the file. A failing step's comes last.
    verdicts: list[Verdict] = field(default_factory=list)


def name_of(verdict: Verdict | Claim) -> str:
    claim = verdict.claim if isinstance(verdict, Verdict) else verdict
    return claim.property.name if claim.property else STEP_FAILS


def rank(verdict: Verdict) -> tuple[int, int]:
    """The worst comes first, and of those the one with the shortest trace."""
    return _WORST_FIRST.index(verdict.outcome), len(verdict.trace or ())


Listener = Callable[[Proof, Verdict], None]


class Ledger:
    """Which claims are still open. It tells the listener of each property as that is settled."""

    def __init__(self, proof: Proof, conditions: list[Condition], listener: Listener) -> None:
        self.proof, self.conditions, self._listener = proof, conditions, listener
        self.no_step_fails = Claim()
        self._claims = [*conditions, self.no_step_fails]
        self.open = list(self._claims)
        self._final: dict[Claim, Verdict] = {}

    def open_conditions(self) -> list[Condition]:
        return [claim for claim in self.conditions if claim in self.open]

    def conclude(self, verdicts: Iterable[Verdict]) -> None:
        """Takes these as final. One condition that fails settles its whole property."""
        for verdict in verdicts:
            if verdict.claim in self.open:
                self._final.setdefault(verdict.claim, verdict)
        names = dict.fromkeys(name_of(claim) for claim in self.open if claim in self._final)
        self.open = [claim for claim in self.open if claim not in self._final]
        for name in names:
            final = [verdict for verdict in self._final.values() if name_of(verdict) == name]
            if min(final, key=rank).outcome == "fails":
                self.open = [claim for claim in self.open if name_of(claim) != name]
            if name not in map(name_of, self.open):
                self.proof.verdicts += (final := _witnessed(final))
                self.proof.verdicts.sort(key=lambda verdict: self._claims.index(verdict.claim))
                self._listener(self.proof, min(final, key=rank))


def _witnessed(verdicts: list[Verdict]) -> list[Verdict]:
    """A property's verdicts. Without a `Witness` that holds, those that pass take its verdict."""
    own = [it for it in verdicts if not isinstance(it.claim, Witness)]
    for witness in verdicts:
        if isinstance(witness.claim, Witness) and witness.outcome != "holds":
            return [
                replace(witness, claim=it.claim) if it.outcome in ("holds", "partial") else it
                for it in own
            ]
    return own
