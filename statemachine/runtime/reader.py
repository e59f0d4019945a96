"""The methods that only read a store. `Engine` has them too."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.errors import DamagedAgentError, InputError, StoreError, UnknownAgentError, quoted
from statemachine.kernel import commands
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.commands import Command
from statemachine.kernel.names import check_name
from statemachine.kernel.state import AgentState
from statemachine.kernel.tasks import invocations
from statemachine.records import Snapshot, Step, TaskStatus
from statemachine.runtime import log
from statemachine.runtime.clocks import real_time
from statemachine.runtime.leases import HANDLER, live_leases
from statemachine.runtime.result import explain_agent
from statemachine.runtime.stores import Location, open_store
from statemachine.runtime.stores.base import Store
from statemachine.runtime.stores.sql import LATEST, SqlStore
from statemachine.runtime.stores.step_log import Selection, StepLog
from statemachine.simulation.explanation import Explanation
from statemachine.simulation.prediction import Forecast, forecast
from statemachine.times import TimeLike, parse_time


def read_store(
    location: Location, *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> "StoreReader":
    """Opens a store to read it, under the machine and parameters that it holds.

    It writes nothing and fires no timer, so it is safe beside running workers. `explain`,
    `forecast` and `allowed` need the machine's host `functions`, if its guards call any.
    """
    store = open_store(location, create=False)
    try:
        store.bindings |= functions or {}
        store.report = _warn
        store.refresh()
    except BaseException:
        store.close()
        raise
    return StoreReader(store)


def _warn(error: StoreError) -> None:
    log.failure("needs_attention", error)


def handled_elsewhere(store: Store) -> set[str]:
    """The names of the tasks for which some live worker has a handler."""
    leases = live_leases(store, HANDLER) if isinstance(store, SqlStore) else []
    return {lease.name.split(":")[1] for lease in leases}


def checked_cursor(given: object) -> int:
    if type(given) is not int or given < 0:
        raise InputError(f"a cursor must be an integer of 0 or more, not {quoted(given)}")
    return given


class StoreReader:
    """Reads the agents and the history in a store. `read_store` makes one."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def definition(self) -> Definition:
        """The machine in force, with its parameter values."""
        return self._store.kernel.definition

    def definition_of(self, agent: str) -> Definition:
        """Returns the machine that this agent runs. For a child, that is the invoked machine."""
        return self._store.kernel.locate(agent).kernel.definition

    def parent_of(self, agent: str) -> str | None:
        """Returns the id of a child's parent, or None if `agent` is not a child's id."""
        return self._store.kernel.locate(agent).parent

    def snapshot(self, agent: str) -> Snapshot:
        """Returns the agent's latest snapshot. Raises UnknownAgentError."""
        return Snapshot(agent, self._state(agent))

    def snapshots(self) -> list[Snapshot]:
        """Returns every agent's latest snapshot, sorted by agent id."""
        return [Snapshot(agent, state) for agent, state in self._read().items()]

    def variables(self, agent: str) -> dict[str, Any]:
        """Returns the agent's variables as JSON data."""
        state = self._state(agent)
        declared = state.configuration.definition.variables.values()
        return {
            variable.name: export_value(variable.type, value)
            for variable, value in zip(declared, state.values, strict=True)
        }

    def allowed(self, agent: str) -> list[Command]:
        """Returns the commands that are legal now, each with `name`, `description`, `by`, `schema`.

        One is left out only if it would be refused whatever its data. An agent that does not exist
        yet has those of the initial state, since a command would start it.
        """
        now = self._now()
        try:
            state = self._state(agent)
        except UnknownAgentError:
            if self.parent_of(agent):
                raise
            state = self._store.kernel.start(now)
        if state.deadline <= now:
            state, _ = advance_alone(state, now)
        return list(commands.allowed(state, now))

    def tasks(self, agent: str | None = None) -> list[TaskStatus]:
        """Returns the tasks that one agent, or every agent, has invoked and that have not ended."""
        if not any(machine.tasks for _, machine in self.definition.family()):
            return []
        names = self._store.with_tasks(" ", LATEST) if agent is None else [agent]
        states: dict[str, AgentState] = {}
        for name in names:
            with suppress(DamagedAgentError):
                states |= self._read(name)
        found = [(name, it) for name, state in states.items() for it in invocations(state)]
        handled = self._handled() if found else set()
        return [
            TaskStatus(name, invoke, task, attempt, phase, since, error, task in handled)
            for name, (invoke, task, _, _, attempt, _, phase, since, _, error) in found
        ]

    def _handled(self) -> set[str]:
        return handled_elsewhere(self._store)

    def explain(self, agent: str) -> Explanation:
        """Explains why the agent is in its current state, and what would change it."""
        return explain_agent(self._state(agent), self._now())

    def forecast(self, agent: str) -> Forecast:
        """Predicts the agent's state if nothing happens, and after each event. Changes nothing."""
        return forecast(self._state(agent), self._now())

    def steps(self, after: int = 0, limit: int | None = None) -> list[Step]:
        """Returns the steps after the cursor `after`, in order, from all workers on the store.

        Raises PrunedError if some of those steps have been pruned.
        """
        return self._log.steps(checked_cursor(after), LATEST if limit is None else max(0, limit))

    def journal(
        self, agent: str | None = None, *, since: TimeLike = 0, until: TimeLike | None = None
    ) -> Iterator[Step]:
        """Yields the steps of one agent or all in order of time, without holding them in memory."""
        end = LATEST if until is None else parse_time(until)
        return self._log.select(Selection("time", 0, agent, parse_time(since), end))

    def history(
        self,
        agent: str,
        *,
        since: TimeLike = 0,
        until: TimeLike | None = None,
        last: int | None = None,
    ) -> list[Snapshot]:
        """Returns the agent's stored snapshots, oldest first.

        `since` and `until` limit the time range, and `last` keeps only that many of the newest. So
        `until=t, last=1` gives the agent's state at the time `t`.
        """
        try:
            self._state(agent)
        except UnknownAgentError:
            # An agent may have been removed with its history kept.
            if not self._log.history(agent, 0, LATEST, 1):
                raise
        end = LATEST if until is None else parse_time(until)
        most = LATEST if last is None else max(0, last)
        return self._log.history(agent, parse_time(since), end, most)

    def feed(self, after: int = 0, *, limit: int = 1000) -> list[tuple[int, Snapshot]]:
        """Returns all agents' snapshots after a cursor, each with the cursor to resume from."""
        steps = self._log.steps(after, max(0, limit), snapshots_only=True)
        return [(step.cursor, step.snapshot) for step in steps if step.snapshot]

    def cursor(self) -> int:
        """Returns the cursor at the end of the step log. Start there to read only new steps."""
        return self._log.cursor()

    def consumers(self) -> dict[str, int]:
        """Returns the saved cursor of each consumer by name, whether it is running or not.

        Pruning keeps every step that one of them has not yet read.
        """
        return self._log.consumers()

    def checkpoints(self, prefix: str = "") -> dict[str, str]:
        """Returns what sources of events have saved with `send_all`, by name."""
        return self._log.store.checkpoints(prefix)

    def close(self) -> None:
        """Closes the store."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _log(self) -> StepLog:
        return StepLog(self._store)

    def _now(self) -> int:
        return real_time()

    def _read(self, agent: str | None = None) -> dict[str, AgentState]:
        return self._store.read(agent)

    def _state(self, agent: str) -> AgentState:
        state = self._read(check_name("an agent's id", agent)).get(agent)
        if state is None:
            raise UnknownAgentError(f"there is no agent {quoted(agent)}")
        return state
