"""The engine: many agents of one machine, over time."""

from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import Any, Self
from weakref import WeakSet

from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.errors import InputError, StateMachineError, UnknownAgentError, quoted
from statemachine.kernel.explanation import Explanation
from statemachine.kernel.forecast.prediction import Forecast, forecast
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Output, Snapshot, Step
from statemachine.runtime.clocks import ManualAlarm, ManualClock, RealAlarm
from statemachine.runtime.consumers import Consumer, awaiting
from statemachine.runtime.delivery import loop_for
from statemachine.runtime.events import Incoming, check_id, check_name, read_event
from statemachine.runtime.result import Result, explain_agent, result_of
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.sending import apply
from statemachine.runtime.stores import Location, open_store
from statemachine.runtime.stores.base import LATEST
from statemachine.runtime.stores.memory import MemoryStore
from statemachine.runtime.transactions import Transactions
from statemachine.times import DurationLike, TimeLike, parse_duration, parse_time


def _check_definition(given: object) -> None:
    if not isinstance(given, Definition):
        raise InputError(f"an engine takes a definition, as in Engine(load({quoted(given)}))")


def _checked_cursor(given: object) -> int:
    if type(given) is not int or given < 0:
        raise InputError(f"a cursor must be an integer of 0 or more, not {quoted(given)}")
    return given


class Engine:
    """Runs one machine for any number of agents. It is safe from threads and from asyncio.

    `store` is a SQLite file, a postgresql:// URL or ":memory:"; with none, no history is kept.
    `retain` drops history past that age. `fsync` makes a SQLite commit survive a power cut.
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
        """The definition in force, with this engine's parameters."""
        return self._store.kernel.definition

    def definition_of(self, agent: str) -> Definition:
        """The machine that an agent of this name runs. For a child, that is the invoked one."""
        return self._store.kernel.locate(agent).kernel.definition

    def parent_of(self, agent: str) -> str | None:
        """The agent that invokes one of this name, or None if it is no child's name."""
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
        """Applies an event and returns once it has committed. A new agent starts first.

        An event with an `id` applies once for its agent. If this raises, the agent is as it was.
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
                    return result_of(agent, new, old, event, checked, now)
        agent, event = check_name("an agent's id", agent), check_name("an event", event)
        incoming = Incoming(agent, event, data, None if at is None else now, check_id(id))
        return apply(self._transactions, self._scheduler, [incoming])[0]

    def send_all(self, events: Iterable[Mapping[str, Any]]) -> list[Result]:
        """Applies a batch in one commit, or none of it. Each is written as in an event file."""
        batch = []
        for number, event in enumerate(events, 1):
            try:
                batch.append(read_event(event))
            except InputError as error:
                raise InputError(f"event {number}: {error}") from None
        return apply(self._transactions, self._scheduler, batch)

    def start(self, agent: str, *, at: TimeLike | None = None) -> Result:
        """Starts an agent with no event. For one that exists, it only fires due timers."""
        time = None if at is None else parse_time(at)
        incoming = Incoming(check_name("an agent's id", agent), at=time)
        return apply(self._transactions, self._scheduler, [incoming])[0]

    def snapshot(self, agent: str) -> Snapshot:
        """The agent's latest snapshot. Raises UnknownAgentError."""
        return Snapshot(agent, self._state(agent))

    def snapshots(self) -> list[Snapshot]:
        """Every agent's latest snapshot, by id."""
        return [Snapshot(agent, state) for agent, state in self._scheduler.read().items()]

    def variables(self, agent: str) -> dict[str, Any]:
        """The agent's variables as JSON data."""
        state = self._state(agent)
        declared = state.configuration.definition.variables.values()
        return {
            variable.name: export_value(variable.type, value)
            for variable, value in zip(declared, state.values, strict=True)
        }

    def explain(self, agent: str) -> Explanation:
        """Why the agent shows what it shows, and what would move it next."""
        return explain_agent(self._state(agent), self._alarm.time())

    def forecast(self, agent: str) -> Forecast:
        """What the agent comes to show if nothing happens, and on each event. Changes nothing."""
        return forecast(self._state(agent), self._alarm.time())

    def subscribe(
        self,
        callback: Callable[[Snapshot], object] | None = None,
        *,
        on_output: Callable[[Output], object] | None = None,
        on_error: Callable[[StateMachineError], object] | None = None,
    ) -> Callable[[], None]:
        """Calls back, in order, with what this engine commits. Gives a function that unsubscribes.

        `on_error` hears of faults that have no caller to raise to, such as a timer that failed.
        """
        return self._transactions.delivery.subscribe(callback, on_output, on_error)

    def steps(self, after: int = 0, limit: int | None = None) -> list[Step]:
        """Every worker's steps past a cursor, in order. Raises PrunedError if it would skip any."""
        return self._store.steps(_checked_cursor(after), LATEST if limit is None else max(0, limit))

    def consume(self, name: str, callback: Callable[[Step], object], *, after: int = 0) -> Consumer:
        """Gives each step to `callback` at least once, in order, across restarts and workers.

        `after` is where a name that the store does not know yet begins.
        """
        check_name("a consumer's name", name)
        if not callable(callback):
            raise InputError(f"a consumer needs a function to call, not {quoted(callback)}")
        after = min(_checked_cursor(after), self.cursor())
        callback = awaiting(callback, loop_for(callback))
        self._consumers.add(
            reader := Consumer(self._transactions, self.steps, name, callback, after)
        )
        return reader

    def consumers(self) -> dict[str, int]:
        """The stored cursor of each consumer, running or not. Pruning waits for them all."""
        return self._store.consumers()

    def history(
        self,
        agent: str,
        *,
        since: TimeLike = 0,
        until: TimeLike | None = None,
        last: int | None = None,
    ) -> list[Snapshot]:
        """The agent's stored snapshots, oldest first. With `until=t, last=1`: its state at `t`."""
        self._state(agent)
        end = LATEST if until is None else parse_time(until)
        return self._store.history(agent, parse_time(since), end, last and max(0, last))

    def feed(self, after: int = 0, *, limit: int = 1000) -> list[tuple[int, Snapshot]]:
        """Every worker's snapshots past a cursor, each with the cursor to resume from."""
        steps = self._store.steps(after, max(0, limit), snapshots_only=True)
        return [(step.cursor, step.snapshot) for step in steps if step.snapshot]

    def cursor(self) -> int:
        """The end of the record, for a reader that wants only what comes next."""
        return self._store.cursor()

    def swap(self, definition: Definition) -> None:
        """Puts an edited definition in force. If agents do not fit it, the old one stays."""
        _check_definition(definition)
        self._transactions.install(definition)

    def remove(self, agent: str) -> None:
        """Forgets an agent, with its timers, its history and its children."""
        if not self._store.has_agent(check_name("an agent's id", agent)):
            raise UnknownAgentError(f"there is no agent {quoted(agent)}")
        with self._transactions.begin():
            self._store.remove_family(agent)

    def prune(self, before: TimeLike) -> int:
        """Drops history, and the ids in it, from before a time. Gives the number of steps."""
        return self._scheduler.prune(parse_time(before))

    def close(self) -> None:
        """Stops the timers and the consumers, and closes the store."""
        for consumer in list(self._consumers):
            consumer.stop()
        self._transactions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def _state(self, agent: str) -> AgentState:
        state = self._resident.states.get(agent) if self._resident else None
        if state is None or state.deadline != NEVER:
            state = self._scheduler.read(check_name("an agent's id", agent)).get(agent)
        if state is None:
            raise UnknownAgentError(f"there is no agent {quoted(agent)}")
        return state
