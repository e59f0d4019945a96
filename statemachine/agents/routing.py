"""Who in the office should take new work.

The rule is `takes_work` in office.yaml, which both `meta.routing` and `run.assign` read.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from statemachine.errors import RefusedError, UnknownAgentError
from statemachine.records import Snapshot
from statemachine.runtime.engine import Engine
from statemachine.runtime.reader import StoreReader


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


def route(engine: StoreReader) -> Routing:
    """Ranks the office's agents for new work, and says why the others cannot take any.

    The result has the lists `ranked` (best first) and `unavailable`. Each entry has `agent`,
    `state` and `why`. Ties go to the agent that has been unchanged longest, which spreads the work.
    """
    able: list[Snapshot] = []
    unable: list[Snapshot] = []
    for snapshot in _staff(engine):
        (unable if snapshot.meta.get("routing") is None else able).append(snapshot)
    able.sort(key=lambda snapshot: (snapshot.meta["routing"], snapshot.updated_at))
    public = engine.definition.public

    def candidate(snapshot: Snapshot) -> Candidate:
        meaning = public[snapshot.state].description if snapshot.state in public else snapshot.state
        why = snapshot.meta.get("held_back") or " ".join(filter(None, (meaning, snapshot.note)))
        return Candidate(snapshot.agent, snapshot.state, why)

    return Routing(list(map(candidate, able)), list(map(candidate, unable)))


def assign(
    engine: Engine,
    run: str,
    *,
    focus: bool = False,
    note: str | None = None,
    id: str | None = None,  # noqa: A002
    connection: object = None,
) -> str | None:
    """Opens the run on the best agent that accepts it, and returns that agent's id, or None.

    The machine decides in the transaction that opens the run, so workers that race never take an
    agent past its limit. If an agent has the run open already, that agent is returned, so a call
    can be repeated. `id` and `connection` are passed to `Engine.send`.
    """
    # Reading through the engine fires overdue timers, which would wait for the host's transaction.
    reader = engine if connection is None else StoreReader(engine._store)
    if holder := _holder(reader, run, counts_ended=id is not None):
        return holder
    data = {"run": run, "focus": focus, "note": note}
    for candidate in route(reader).ranked:
        try:
            engine.send(candidate.agent, "run.assign", data, id=id, connection=connection)
        except RefusedError:
            # Another worker has filled its last place, or something else happened since `route`.
            continue
        return candidate.agent
    return None


def _staff(engine: StoreReader) -> list[Snapshot]:
    """A variant's child machines are agents too, but not the office's."""
    return [it for it in engine.snapshots() if engine.parent_of(it.agent) is None]


def _holder(engine: StoreReader, run: str, *, counts_ended: bool) -> str | None:
    """An id protects only the agent that received it, and a retry may rank another agent first."""
    for snapshot in _staff(engine):
        # An agent whose last turn has ended has no open run.
        if counts_ended or snapshot.meta.get("last_turn") is None:
            with suppress(UnknownAgentError):
                known = engine.variables(snapshot.agent)
                if run in known["runs"] or (counts_ended and run in known["ended"]):
                    return snapshot.agent
    return None
