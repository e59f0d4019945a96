"""The engine: many agents of one machine, over time."""

from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self
from weakref import WeakSet

from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.errors import InputError, StateMachineError, UnknownAgentError, quoted
from statemachine.kernel.names import check_name
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Output, Snapshot, Step
from statemachine.runtime.clocks import ManualAlarm, ManualClock, RealAlarm
from statemachine.runtime.consumers import Consumer
from statemachine.runtime.delivery import loop_for
from statemachine.runtime.events import Incoming, check_id, read_event
from statemachine.runtime.result import Result, explain_agent
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.sending import apply
from statemachine.runtime.stores import Location, open_store
from statemachine.runtime.stores.base import LATEST
from statemachine.runtime.stores.memory import MemoryStore
from statemachine.runtime.transactions import Transactions
from statemachine.simulation.explanation import Explanation
from statemachine.simulation.prediction import Forecast, forecast
from statemachine.times import DurationLike, TimeLike, parse_duration, parse_time


def _check_definition(given: object) -> None:
    if not isinstance(given, Definition):
        raise InputError(f"an engine takes a definition, as in Engine(load({quoted(given)}))")


def _checked_cursor(given: object) -> int:
    if type(given) is not int or given < 0:
        raise InputError(f"a cursor must be an integer of 0 or more, not {quoted(given)}")
    return given


class Engine:
    """Runs one machine for any number of agents. Every method is thread-safe.

    `params` overrides the defaults of the machine's parameters. Without a `clock`, timers fire in
    real time. `store` is a SQLite file, a postgresql:// URL or ":memory:". Without one, no history
    is kept. `retain` deletes history older than that duration. `fsync` makes a SQLite commit
    survive a power cut.
    """

    def __init__(
        self,
        definition: Definition,
        *,
        params: Mapping[str, object] | None = None,
        clock: ManualClock | None = None,
        store: Location | None = None,
        retain: DurationLike | None = None,
        fsync: bool = False,
    ) -> None:
        _check_definition(definition)
        if not isinstance(clock, ManualClock | None):
            raise InputError(f"'clock' must be a ManualClock or None, not {quoted(clock)}")
        kept_for = None if retain is None else parse_duration(retain)
        self._store = opened = open_store(store, fsync=fsync)
        # With no history to keep, `send` and `snapshot` go straight to this store's states.
        self._resident = opened if isinstance(opened, MemoryStore) and store is None else None
        self._alarm = RealAlarm() if clock is None else ManualAlarm(clock)
        self._transactions = Transactions(opened, dict(params or {}), self._alarm)
        self._scheduler = Scheduler(self._transactions, kept_for)
        self._consumers = WeakSet[Consumer]()
        try:
            self._transactions.install(definition)
        except BaseException:
            self.close()
            raise
        if retain is not None:
            self._alarm.set_soon()

    @property
    def definition(self) -> Definition:
        """The machine that the engine is running, with this engine's parameter values."""
        return self._store.kernel.definition

    def definition_of(self, agent: str) -> Definition:
        """Returns the machine that this agent runs. For a child, that is the invoked machine."""
        return self._store.kernel.locate(agent).kernel.definition

    def parent_of(self, agent: str) -> str | None:
        """Returns the id of a child's parent, or None if `agent` is not a child's id."""
        return self._store.kernel.locate(agent).parent

    def send(
        self,
        agent: str,
        event: str,
        data: Mapping[str, Any] | None = None,
        *,
        at: TimeLike | None = None,
        id: str | None = None,  # noqa: A002
    ) -> Result:
        """Applies an event to an agent, and returns once it has committed.

        An agent that does not exist is started first. `at` is when the event happened, and defaults
        to now. An event is skipped if the agent has already received one with the same `id`. If
        this raises an error, the agent is unchanged.
        """
        resident = self._resident
        now = self._alarm.time() if at is None else parse_time(at)
        # The common case needs no transaction: one step of a known agent, with nothing to write.
        if resident and id is None and type(agent) is str and type(event) is str:
            old = resident.states.get(agent)
            if old and old.deadline > now:
                kernel = old.configuration.kernel
                checked = kernel.intake.bare.get(event) if data is None else None
                if checked is None:
                    checked = kernel.intake.check(event, data)
                new = kernel.step(old, event, checked, now)
                if self._transactions.replace(resident, agent, old, new):
                    return Result(agent, new, old, event, checked, now)
        agent, event = check_name("an agent's id", agent), check_name("an event", event)
        incoming = Incoming(agent, event, data, None if at is None else now, check_id(id))
        return apply(self._transactions, self._scheduler, [incoming])[0]

    def send_all(self, events: Iterable[Mapping[str, Any]]) -> list[Result]:
        """Applies a batch of events in one transaction, so that all apply or none does.

        Each event is a dict with the same keys as a line of an event file.
        """
        batch = []
        for number, event in enumerate(events, 1):
            try:
                batch.append(read_event(event))
            except InputError as error:
                raise InputError(f"event {number}: {error}") from None
        return apply(self._transactions, self._scheduler, batch)

    def start(self, agent: str, *, at: TimeLike | None = None) -> Result:
        """Starts an agent without an event. If it already exists, only fires its due timers."""
        time = None if at is None else parse_time(at)
        incoming = Incoming(check_name("an agent's id", agent), at=time)
        return apply(self._transactions, self._scheduler, [incoming])[0]

    def snapshot(self, agent: str) -> Snapshot:
        """Returns the agent's latest snapshot. Raises UnknownAgentError."""
        return Snapshot(agent, self._state(agent))

    def snapshots(self) -> list[Snapshot]:
        """Returns every agent's latest snapshot, sorted by agent id."""
        return [Snapshot(agent, state) for agent, state in self._scheduler.read().items()]

    def variables(self, agent: str) -> dict[str, Any]:
        """Returns the agent's variables as JSON data."""
        state = self._state(agent)
        declared = state.configuration.definition.variables.values()
        return {
            variable.name: export_value(variable.type, value)
            for variable, value in zip(declared, state.values, strict=True)
        }

    def explain(self, agent: str) -> Explanation:
        """Explains why the agent is in its current state, and what would change it."""
        return explain_agent(self._state(agent), self._alarm.time())

    def forecast(self, agent: str) -> Forecast:
        """Predicts the agent's state if nothing happens, and after each event. Changes nothing."""
        return forecast(self._state(agent), self._alarm.time())

    def subscribe(
        self,
        callback: Callable[[Snapshot], object] | None = None,
        *,
        on_output: Callable[[Output], object] | None = None,
        on_error: Callable[[StateMachineError], object] | None = None,
    ) -> Callable[[], None]:
        """Registers callbacks, and returns a function that unsubscribes them.

        `callback` receives each snapshot that this engine commits, and `on_output` each output, in
        order. `on_error` receives errors that have no caller, such as a timer that failed.
        """
        return self._transactions.delivery.subscribe(callback, on_output, on_error)

    def steps(self, after: int = 0, limit: int | None = None) -> list[Step]:
        """Returns the steps after the cursor `after`, in order, from all workers on the store.

        Raises PrunedError if some of those steps have been pruned.
        """
        return self._store.steps(_checked_cursor(after), LATEST if limit is None else max(0, limit))

    def consume(self, name: str, callback: Callable[[Step], object], *, after: int = 0) -> Consumer:
        """Starts a consumer, which calls `callback` with each step, in order and at least once.

        The store saves its position under `name`, so it continues after a restart or on another
        worker. A name that is new to the store starts after the cursor `after`.
        """
        return self._consume(name, callback, after, loop_for(callback))

    def _consume(
        self,
        name: str,
        callback: Callable[[Step], object],
        after: int,
        loop: AbstractEventLoop | None,
    ) -> Consumer:
        check_name("a consumer's name", name)
        if not callable(callback):
            raise InputError(f"a consumer needs a function to call, not {quoted(callback)}")
        after = min(_checked_cursor(after), self.cursor())
        consumer = Consumer(self._transactions, self.steps, name, callback, after, loop)
        self._consumers.add(consumer)
        return consumer

    def consumers(self) -> dict[str, int]:
        """Returns the saved cursor of each consumer by name, whether it is running or not.

        Pruning keeps every step that one of them has not yet read.
        """
        return self._store.consumers()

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
        self._state(agent)
        end = LATEST if until is None else parse_time(until)
        return self._store.history(agent, parse_time(since), end, last and max(0, last))

    def feed(self, after: int = 0, *, limit: int = 1000) -> list[tuple[int, Snapshot]]:
        """Returns all agents' snapshots after a cursor, each with the cursor to resume from."""
        steps = self._store.steps(after, max(0, limit), snapshots_only=True)
        return [(step.cursor, step.snapshot) for step in steps if step.snapshot]

    def cursor(self) -> int:
        """Returns the cursor at the end of the step log. Start there to read only new steps."""
        return self._store.cursor()

    def swap(self, definition: Definition) -> None:
        """Replaces the machine with an edited version while the engine runs.

        If existing agents do not fit the new version, raises StoreError and keeps the old one.
        """
        _check_definition(definition)
        self._transactions.install(definition)

    def remove(self, agent: str) -> None:
        """Deletes an agent, with its timers, its history and its children."""
        if not self._store.has_agent(check_name("an agent's id", agent)):
            raise UnknownAgentError(f"there is no agent {quoted(agent)}")
        with self._transactions.begin():
            self._store.remove_family(agent)

    def prune(self, before: TimeLike) -> int:
        """Deletes the steps from before a time, and returns how many it deleted.

        The ids of their events are forgotten too, so those events no longer count as duplicates.
        """
        return self._scheduler.prune(parse_time(before))

    def close(self) -> None:
        """Stops the timers and the consumers, and closes the store."""
        for consumer in list(self._consumers):
            consumer.stop()
        self._transactions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _state(self, agent: str) -> AgentState:
        state = self._resident.states.get(agent) if self._resident else None
        if state is None or state.deadline != NEVER:
            state = self._scheduler.read(check_name("an agent's id", agent)).get(agent)
        if state is None:
            raise UnknownAgentError(f"there is no agent {quoted(agent)}")
        return state
