"""What the agents in a store showed during a period, as far as its history still tells.

Pruning takes the snapshot that was in force at its cut, so that one comes from the agent's own row,
or is inferred from the snapshot that followed it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from statemachine.definition.model import ROOT
from statemachine.errors import InputError, StoreError
from statemachine.kernel.state import LastSnapshot, PublicView
from statemachine.records import Snapshot, SnapshotData, Step, StoredSnapshot
from statemachine.runtime.reader import StoreReader
from statemachine.runtime.stores import formats
from statemachine.times import parse_time

# The period's snapshots and removals, and each agent's nearest one on either side of it.
_AROUND = """
SELECT 0, {columns} FROM {steps} AS steps
WHERE position IN (
    SELECT position FROM {shown} AND at BETWEEN ? AND ?
    UNION ALL SELECT max(position) FROM {shown} AND at < ? GROUP BY agent
    UNION ALL SELECT min(position) FROM {shown} AND at > ? GROUP BY agent)
ORDER BY position
"""
# An event's data is not needed, and may be large.
_COLUMNS = formats.STEP_COLUMNS.replace("data", "NULL")


class Gone(NamedTuple):
    """The agent has no state from this time on, unless it is started again."""

    agent: str
    at: int


class Period:
    """A time range in milliseconds. It ends no later than the present, which is the default."""

    def __init__(
        self, reader: StoreReader, start: int = 0, end: int | None = None, agent: str | None = None
    ) -> None:
        self._reader, self._store, self._agent = reader, reader._log.store, agent
        self._stored = reader._read(agent)
        present = max([reader._now(), *(state.now for state in self._stored.values())])
        self.start, self.end = start, present if end is None else min(end, present)
        # By agent, the time within the period at which a timer was due and did not fire.
        self.overdue = {
            name: int(state.deadline)
            for name, state in self._stored.items()
            # A second's grace, so that a store with a live engine on it is not called stale.
            if state.deadline < min(self.end, present - 1000)
        }
        # The agents of which pruning has taken some of the period. `changes` fills it.
        self.incomplete: set[str] = set()
        self._steps = self._store.steps_sql(numbered=False)

    def changes(
        self, progress: Callable[[int, int], object] | None = None
    ) -> Iterator[Snapshot | Gone]:
        """Each agent's changes in order, from the last before the period to the first after it."""
        latest: dict[str, Snapshot] = {}
        removed: set[str] = set()
        kept_from = self._kept_from()
        for step in self._read_steps(progress):
            if step.removed:
                if step.agent not in latest and step.agent not in removed:
                    self._note_known_from(step.agent, parse_time(step.at))
                removed.add(step.agent)
                yield Gone(step.agent, parse_time(step.at))
            if (snapshot := step.snapshot) is None:
                continue
            if step.agent in removed:
                removed.remove(step.agent)
            elif before := latest.get(step.agent):
                if snapshot.seq <= before.seq:
                    yield Gone(step.agent, parse_time(before.updated_at))
            elif snapshot.seq > 1:
                known_from = min(kept_from, parse_time(step.at))
                self._note_known_from(step.agent, known_from)
                yield _inferred_before(step, snapshot, known_from)
            latest[step.agent] = snapshot
            yield self._unless_ended(snapshot)
        for agent in latest.keys() - self._stored.keys() - removed:
            yield Gone(agent, parse_time(latest[agent].updated_at))
        for agent in self._stored.keys() - latest.keys():
            state = self._stored[agent]
            if state.seq > 1:
                self._note_known_from(agent, state.last_snapshot.at)
            yield self._unless_ended(Snapshot(agent, state))

    def is_child(self, agent: str) -> bool:
        """A name that an edit has left with no place in the machine was a child's."""
        try:
            return self._reader.parent_of(agent) is not None
        except InputError:
            return True

    def _note_known_from(self, agent: str, time: int) -> None:
        if time > self.start:
            self.incomplete.add(agent)

    def _unless_ended(self, snapshot: Snapshot) -> Snapshot | Gone:
        """A child's time stops at its end, however long its row waits to be pruned."""
        if "/" in snapshot.agent and self.is_child(snapshot.agent):
            with suppress(InputError):
                states = self._reader.definition_of(snapshot.agent).states
                leaves = filter(None, map(states.get, snapshot.configuration))
                if any(leaf.kind == "final" and leaf.parent == ROOT for leaf in leaves):
                    return Gone(snapshot.agent, parse_time(snapshot.updated_at))
        return snapshot

    def _kept_from(self) -> int:
        """A time after which nothing has been pruned."""
        query = f"SELECT at FROM {self._steps} AS steps WHERE agent != '' ORDER BY position LIMIT 1"
        return next((int(at) for (at,) in self._store.query(query)), 0)

    def _read_steps(self, progress: Callable[[int, int], object] | None) -> Iterator[Step]:
        store, (start, end) = self._store, (self.start, self.end)
        is_change = f"(snapshot IS NOT NULL OR details = '{formats.REMOVAL}')"
        shown = f"{self._steps} AS steps WHERE {is_change} AND removed IS NULL"
        whose = [] if self._agent is None else [self._agent]
        if whose:
            shown += f" AND {store.of_agent_sql.replace('statemachine_steps', self._steps)}"
        count = f"SELECT count(*) FROM {shown} AND at BETWEEN ? AND ?"
        total = sum(n for (n,) in store.stream(count, (*whose, start, end))) if progress else 0
        query = _AROUND.format(columns=_COLUMNS, steps=self._steps, shown=shown)
        rows = store.stream(query, (*whose, start, end, *whose, start, *whose, end))
        for done, row in enumerate(rows):
            if progress:
                progress(min(done, total), total)
            try:
                yield formats.read_step("", row)
            except formats.DAMAGE as error:
                damage = f"{store.name}: a step of {row[2]!r} is damaged ({error!r})"
                store.report(StoreError(damage))


def _inferred_before(step: Step, snapshot: Snapshot, at: int) -> Snapshot:
    """The public state and the need for a person that an agent's oldest kept step came from."""
    outputs, meta = {item.output for item in step.outputs}, {}
    if "person_released" in outputs:
        meta = {"needs_person": True}
    elif snapshot.previous == snapshot.state and "person_needed" not in outputs:
        meta = snapshot.meta
    view = PublicView(snapshot.previous or "", "", None, 1.0, meta, None)
    stored = SnapshotData(snapshot.machine, "", view, LastSnapshot(at, None, None, ()))
    return StoredSnapshot(step.agent, snapshot.seq - 1, stored)
