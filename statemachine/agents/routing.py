"""Who in the office should take new work.

The rule is `takes_work` in office.yaml, which both `meta.routing` and `run.assign` read.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

from statemachine.errors import RefusedError
from statemachine.kernel.state import AgentState
from statemachine.records import Snapshot
from statemachine.runtime.commits import Work
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming, check_id
from statemachine.runtime.reader import StoreReader
from statemachine.runtime.result import Result
from statemachine.runtime.sending import Sending
from statemachine.runtime.transaction import Transaction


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
    for snapshot in engine.snapshots():
        # A variant's child machines are agents too, but not the office's.
        if engine.parent_of(snapshot.agent) is None:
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

    Workers that race never take an agent past its limit, and never give one run to two agents. If
    an agent has the run open already, that agent is returned, so a call can be repeated. `id` and
    `connection` are as for `Engine.send`.
    """
    # Reading through the engine fires overdue timers, which would wait for the host's transaction.
    reader = engine if connection is None else StoreReader(engine._store)
    data, id_ = {"run": run, "focus": focus, "note": note}, check_id(id)
    if holder := _holder(reader, reader._read().items(), run):
        return holder
    for candidate in route(reader).ranked:
        command = Incoming(candidate.agent, "run.assign", data, id=id_)
        assignment = _Assignment(engine, command, run)
        try:
            engine._commits.call(assignment.check(), connection)
        except RefusedError:
            # Another worker has filled its last place, or something else happened since `route`.
            continue
        return assignment.holder or candidate.agent
    return engine._commits.call(Work(partial(_assignee, engine, run, id_)), connection)


class _Assignment(Sending):
    """Sends `run.assign`, unless its own transaction finds that an agent has the run."""

    holder: str | None = None

    def __init__(self, engine: Engine, command: Incoming, run: str) -> None:
        super().__init__(engine._scheduler, [command])
        self._engine, self._run, self._id = engine, run, command.id

    def work(self, transaction: Transaction) -> list[Result]:
        self.holder = _assignee(self._engine, self._run, self._id, transaction)
        return [] if self.holder else super().work(transaction)


def _assignee(office: Engine, run: str, id_: str | None, transaction: Transaction) -> str | None:
    """An id protects only the agent that received it, so every agent is asked for it."""
    # PostgreSQL locks only the agents that a transaction asks for. Asking for one that is named
    # after the run, and never exists, makes the run's other assignments wait for this commit.
    transaction.writer.get(f" run {crc32(run.encode())}")
    transaction.flush()
    agents = [item for page in transaction.writer.everyone() for item in page.items()]
    if (holder := _holder(office, agents, run)) or id_ is None:
        return holder
    return transaction.writer.receiver_of(id_)


def _holder(office: StoreReader, agents: Iterable[tuple[str, AgentState]], run: str) -> str | None:
    for agent, state in agents:
        if office.parent_of(agent) is None:
            values = dict(zip(state.configuration.definition.variables, state.values, strict=True))
            if run in values["runs"]:
                return agent
    return None
