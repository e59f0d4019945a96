"""Who in the office should take new work. The rule is the `routing` entry of the machine's meta."""

from typing import TYPE_CHECKING, Any, NamedTuple

from statemachine.records import Snapshot

if TYPE_CHECKING:
    from statemachine.runtime.engine import Engine


class Candidate(NamedTuple):
    agent: str
    state: str
    why: str


class Routing(NamedTuple):
    """`ranked` can take work, the best choice first. `unavailable` cannot."""

    ranked: list[Candidate]
    unavailable: list[Candidate]

    def to_dict(self) -> dict[str, Any]:
        return {key: [item._asdict() for item in group] for key, group in self._asdict().items()}


def route(engine: "Engine") -> Routing:
    """Ranks the office's agents for new work, and says why the others cannot take any.

    The result has the lists `ranked` (best first) and `unavailable`. Each entry has `agent`,
    `state` and `why`. Ties go to the agent that has been unchanged longest, which spreads the work.
    """
    able: list[Snapshot] = []
    unable: list[Snapshot] = []
    for snapshot in engine.snapshots():
        (unable if snapshot.meta.get("routing") is None else able).append(snapshot)
    able.sort(key=lambda snapshot: (snapshot.meta["routing"], snapshot.updated_at))
    public = engine.definition.public

    def candidate(snapshot: Snapshot) -> Candidate:
        meaning = public[snapshot.state].description if snapshot.state in public else snapshot.state
        why = snapshot.meta.get("held_back") or " ".join(filter(None, (meaning, snapshot.note)))
        return Candidate(snapshot.agent, snapshot.state, why)

    return Routing(list(map(candidate, able)), list(map(candidate, unable)))
