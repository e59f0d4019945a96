"""The step log: every committed step, and the cursors of the consumers that read it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, cast

from statemachine.errors import InputError, PrunedError, StoreError
from statemachine.records import Snapshot, Step
from statemachine.runtime.stores import formats
from statemachine.runtime.stores.base import NO_HISTORY, Row, Store, Writer
from statemachine.runtime.stores.sql import LATEST, READ_BY_ALL, SqlStore, SqlWriter

_PRUNED_AT_ONCE = 20_000


class Selection(NamedTuple):
    """A query on the steps. `after`, and the steps' cursors, hold only in the order "cursor"."""

    order: Literal["cursor", "newest", "time"]
    after: int = 0
    agent: str | None = None
    since: int = 0
    until: int = LATEST
    most: int = LATEST
    snapshots_only: bool = False
    # Steps of removed agents stay only until every consumer has read them.
    with_removed: bool = False
    event: str | None = None


class StepLog:
    """The methods that take a `writer` are called inside its transaction."""

    def __init__(self, store: Store) -> None:
        if not isinstance(store, SqlStore):
            raise StoreError(NO_HISTORY)
        self.store = store

    def select(self, wanted: Selection) -> Iterator[Step]:
        """In order of cursor, a step that commits late is never skipped."""
        store, cursor = self.store, self.store.cursor_sql
        steps = store.steps_sql(numbered=wanted.order == "cursor")
        tests: dict[str, Row] = {"agent != '' AND at BETWEEN ? AND ?": (wanted.since, wanted.until)}
        if wanted.order == "cursor":
            tests[f"{cursor} > ?"] = (wanted.after,)
        if wanted.agent is not None:
            tests[store.of_agent_sql.replace("statemachine_steps", steps)] = (wanted.agent,)
        if wanted.event is not None:
            tests["event = ?"] = (wanted.event,)
        if wanted.snapshots_only:
            tests["snapshot IS NOT NULL"] = ()
        if not wanted.with_removed:
            tests["removed IS NULL"] = ()
        order = {"cursor": cursor, "newest": store.newest_sql, "time": "at, position"}
        query = (
            f"SELECT {cursor}, at, agent, seq, event, data, coalesce(id, nullif(removed, '')),"
            f" snapshot, outputs, details FROM {steps} AS steps"
            f" WHERE {' AND '.join(tests)} ORDER BY {order[wanted.order]} LIMIT ?"
        )
        args = [*(arg for some in tests.values() for arg in some), min(wanted.most, LATEST)]
        read = store.stream if wanted.order == "time" else store.query
        return map(self._step, read(query, args))

    def _step(self, row: Row) -> Step:
        kernel, agent = self.store.kernel, row[2]
        if kernel.children:
            with suppress(InputError):
                kernel = kernel.locate(agent).kernel
        try:
            return formats.read_step(kernel.definition.name, row)
        except formats.DAMAGE as error:
            damage = f"{self.store.name}: a step of {agent!r} is damaged ({error!r})"
            self.store.report(StoreError(damage))
            return formats.read_step(kernel.definition.name, formats.without_json(row))

    def cursor(self) -> int:
        """The last cursor given out."""
        store = self.store
        steps = store.steps_sql(numbered=True)
        last = f"SELECT max({store.cursor_sql}) FROM {steps} AS steps"
        found = store.query(f"SELECT numbered, ({last}) FROM statemachine_store")[0]
        return int(max(found[0], found[1] or 0))

    def steps(self, after: int, most: int, *, snapshots_only: bool = False) -> list[Step]:
        after = min(after, LATEST)
        everything = Selection("cursor", after, most=most, with_removed=True)
        wanted = everything._replace(snapshots_only=snapshots_only, with_removed=not snapshots_only)
        steps = list(self.select(wanted))
        if after <= 0 or (steps and steps[0].cursor == after + 1):
            return steps
        if after < (lost := self.pruned()[snapshots_only]):
            # A late event's step is pruned early, and a reader may page past the hole.
            nearest = next(self.select(everything._replace(after=after - 1, most=1)), None)
            if (resume := nearest.cursor - 1 if nearest else lost) > after:
                message = (
                    f"steps after the cursor {after} were pruned; continue from the cursor {resume}"
                )
                raise PrunedError(message, resume)
        return steps

    def history(self, agent: str, since: int, until: int, last: int) -> list[Snapshot]:
        """An agent's `last` snapshots in a span of time, ends included."""
        steps = self.select(Selection("newest", 0, agent, since, until, last, snapshots_only=True))
        return [step.snapshot for step in steps if step.snapshot][::-1]

    def pruned(self) -> tuple[int, int]:
        """The highest cursor of a pruned step, and of one that had a snapshot."""
        query = "SELECT pruned, pruned_snapshot FROM statemachine_store"
        return tuple(self.store.query(query)[0]) if self.store.format() >= 2 else (0, 0)

    def slices(self) -> Iterator[range]:
        """The log's positions, in ranges short enough to prune in one transaction."""
        self.cursor()
        following = "SELECT min(position) FROM statemachine_steps WHERE position >= ?"
        last = self.store.query("SELECT max(position) FROM statemachine_steps")[0][0]
        start = self.store.query(following, (-LATEST,))[0][0]
        while start is not None and start <= last:
            yield range(start, start + _PRUNED_AT_ONCE)
            start = self.store.query(following, (start + _PRUNED_AT_ONCE,))[0][0]

    def prune(self, writer: Writer, positions: range, before: int) -> int:
        """Deletes the steps from before a time that every consumer has read, and counts them."""
        cursor = self.store.cursor_sql
        gone = cast(SqlWriter, writer).delete_steps(
            "position >= ? AND position < ? AND (at < ? OR removed IS NOT NULL)"
            f" AND {cursor} <= {READ_BY_ALL}",
            (positions.start, positions.stop, before),
            f"RETURNING {cursor}, snapshot IS NOT NULL, removed",
        )
        old = [(last, last if shown else 0) for last, shown, removed in gone if removed is None]
        if old:
            earlier = writer.run("SELECT pruned, pruned_snapshot FROM statemachine_store")
            highest = [*map(max, zip(*old, *earlier, strict=True))]
            writer.run("UPDATE statemachine_store SET pruned = ?, pruned_snapshot = ?", highest)
        return len(old)

    def consumers(self) -> dict[str, int]:
        """Each consumer's cursor."""
        query = "SELECT name, cursor FROM statemachine_consumers ORDER BY name"
        rows = self.store.query(query) if self.store.format() >= 2 else []
        return {row[0]: row[1] for row in rows}

    def holding_back(self, before: int) -> list[str]:
        """The consumers that have yet to read a step from before this time."""
        unread = Selection("cursor", until=before - 1, most=1, with_removed=True)
        return [
            name
            for name, cursor in self.consumers().items()
            if next(self.select(unread._replace(after=cursor)), None)
        ]

    def add_consumer(self, writer: Writer, name: str, cursor: int) -> int:
        """Gives its cursor, which is the stored one if the name is known."""
        query = (
            "INSERT INTO statemachine_consumers VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING cursor"
        )
        return int(writer.run(query, (name, cursor))[0][0])

    def move_consumer(self, writer: Writer, name: str, old: int, new: int) -> bool:
        """False if the cursor is not at `old`, as when the database has gone back in time."""
        query = "UPDATE statemachine_consumers SET cursor = ? WHERE name = ? AND cursor = ?"
        moved = writer.run(f"{query} RETURNING 1", (new, name, old))
        self._forget_removed(writer)
        return bool(moved)

    def remove_consumer(self, writer: Writer, name: str) -> None:
        writer.run("DELETE FROM statemachine_consumers WHERE name = ?", (name,))
        self._forget_removed(writer)

    def _forget_removed(self, writer: Writer) -> None:
        # The `+ 0` keeps the planner on the small index of removed steps.
        is_read = f"removed IS NOT NULL AND {self.store.cursor_sql} + 0 <= {READ_BY_ALL}"
        if writer.run(f"SELECT 1 FROM statemachine_steps WHERE {is_read} LIMIT 1"):
            cast(SqlWriter, writer).delete_steps(is_read)
