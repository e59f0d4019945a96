"""The engine: many agents of one machine, over time."""

from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any
from weakref import WeakSet

from statemachine import limits
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import InputError, StateMachineError, quoted, suggestion
from statemachine.kernel.names import check_name
from statemachine.kernel.state import NEVER, AgentState
from statemachine.records import Output, Snapshot, Step
from statemachine.runtime import editing, retention
from statemachine.runtime.attempts import Handler, Task
from statemachine.runtime.clocks import ManualAlarm, ManualClock, RealAlarm
from statemachine.runtime.commits import Commits
from statemachine.runtime.consumers import Consumer
from statemachine.runtime.delivery import loop_for, running_loop
from statemachine.runtime.events import Incoming, check_id, read_event
from statemachine.runtime.leases import Leases
from statemachine.runtime.reader import StoreReader, checked_cursor
from statemachine.runtime.result import Result
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.sending import Checkpoint, Sending
from statemachine.runtime.stores import Location, open_store
from statemachine.runtime.stores.memory import MemoryStore
from statemachine.runtime.stores.sql import SqlStore
from statemachine.runtime.tasks import TaskRunner
from statemachine.times import DurationLike, TimeLike, parse_duration, parse_time


def _check_definition(given: object) -> None:
    if not isinstance(given, Definition):
        raise InputError(f"an engine takes a definition, as in Engine(load({quoted(given)}))")


class Engine(StoreReader):
    """Runs one machine for any number of agents. Every method is thread-safe.

    `params` overrides the defaults of the machine's parameters. Without a `clock`, timers fire in
    real time. `store` is a SQLite file, a postgresql:// URL or ":memory:". Without one, no history
    is kept. `retain` deletes history older than that duration. With `fsync=False`, a power cut may
    lose SQLite's last commits. `swap=True` switches the store's other workers to this machine.
    `adopt=True` adds the store's tables to a SQLite file that has tables of the host's.
    """

    def __init__(
        self,
        definition: Definition,
        *,
        params: Mapping[str, object] | None = None,
        clock: ManualClock | None = None,
        store: Location | None = None,
        retain: DurationLike | None = None,
        fsync: bool = True,
        swap: bool = False,
        adopt: bool = False,
    ) -> None:
        _check_definition(definition)
        if not isinstance(clock, ManualClock | None):
            raise InputError(f"'clock' must be a ManualClock or None, not {quoted(clock)}")
        kept_for = None if retain is None else parse_duration(retain)
        self._params = dict(params or {})
        definition = with_params(definition, self._params)
        opened = MemoryStore() if store is None else open_store(store, fsync=fsync, adopt=adopt)
        super().__init__(opened)
        self._alarm = RealAlarm() if clock is None else ManualAlarm(clock)
        self._commits = Commits(opened, self._alarm)
        self._leases = Leases(self._commits, opened) if isinstance(opened, SqlStore) else None
        self._scheduler = Scheduler(self._commits, self._leases, kept_for)
        self._consumers, self._tasks = WeakSet[Consumer](), TaskRunner(self._commits, self._leases)
        try:
            editing.open_with(self._commits, self._leases, definition, swap)
        except BaseException:
            self.close()
            raise
        self._fit_machine()
        if opened.shared or retain is not None:
            self._alarm.set_soon()

    def _fit_machine(self) -> None:
        """With no store and no tasks, `send` and `snapshot` may go straight to the states."""
        has_tasks = any(machine.tasks for _, machine in self.definition.family())
        store = self._store
        self._resident = store if isinstance(store, MemoryStore) and not has_tasks else None
        if has_tasks and self._alarm.is_real and not store.is_read_only:
            self._tasks.start()

    def send(
        self,
        agent: str,
        event: str,
        data: Mapping[str, Any] | None = None,
        *,
        at: TimeLike | None = None,
        id: str | None = None,  # noqa: A002
        connection: object = None,
    ) -> Result:
        """Applies an event or a command to an agent, and returns once it has committed.

        An agent that does not exist is started first. `at` is when the event happened, and defaults
        to now. An event is skipped if the agent has already received one with the same `id`. With
        the host's own `connection` to the store's database, the step commits with the host's rows.

        Raises RefusedError for a command that is not legal. After any error the agent is unchanged.
        """
        # When nothing is due, `advance` comes to one step of one agent, and needs no transaction.
        resident = self._resident
        if resident and type(agent) is str and type(event) is str and connection is None:
            old = resident.states.get(agent)
            now = self._alarm.time() if at is None else self._near_present(at, event, old)
            if old and old.deadline > now >= old.now:
                kernel = old.configuration.kernel
                checked = kernel.intake.bare.get(event) if data is None else None
                if checked is None:
                    checked = kernel.intake.check(event, data)
                id_ = None if id is None else check_id(id)
                new = kernel.step(old, event, checked, now)
                if self._commits.replace(resident, agent, old, new, id_):
                    return Result(agent, new, old, event, checked, now)
        sending = self._sending(agent, event, data, at, id)
        return self._commits.call(sending.check(), connection)[0]

    def _near_present(self, at: TimeLike, event: str, state: AgentState | None) -> int:
        """The time, or -1 if `Sending` has to judge it: it is far off, or is a command's."""
        if state is None or event in state.configuration.definition.commands:
            return -1
        time, present = parse_time(at), self._alarm.time()
        is_ahead = self._alarm.is_real and time > present + limits.AHEAD_MS
        return -1 if is_ahead or time < present - limits.CATCH_UP else time

    def _sending(
        self,
        agent: str,
        event: str,
        data: Mapping[str, Any] | None,
        at: TimeLike | None,
        id_: str | None,
    ) -> Sending:
        time = None if at is None else parse_time(at)
        agent, event = check_name("an agent's id", agent), check_name("an event", event)
        return Sending(self._scheduler, [Incoming(agent, event, data, time, check_id(id_))])

    def send_all(
        self,
        events: Iterable[Mapping[str, Any]],
        *,
        connection: object = None,
        checkpoint: tuple[str, str | None, str | None] | None = None,
    ) -> list[Result]:
        """Applies a batch of events in one transaction, so that all apply or none does.

        Each event is a dict with the same keys as a line of an event file. `connection` is as for
        `send`. `checkpoint=(name, old, new)` saves a source's own position with the events, or
        raises ConflictError if `name` no longer has the value `old`.
        """
        return self._commits.call(self._sending_all(events, checkpoint).check(), connection)

    def _sending_all(
        self,
        events: Iterable[Mapping[str, Any]],
        checkpoint: tuple[str, str | None, str | None] | None,
    ) -> Sending:
        batch = []
        for number, event in enumerate(events, 1):
            try:
                batch.append(read_event(event))
            except InputError as error:
                raise InputError(f"event {number}: {error}") from None
        return Sending(self._scheduler, batch, Checkpoint(*checkpoint) if checkpoint else None)

    def start(self, agent: str, *, at: TimeLike | None = None) -> Result:
        """Starts an agent without an event. If it already exists, only fires its due timers."""
        return self._commits.call(self._starting(agent, at).check())[0]

    def _starting(self, agent: str, at: TimeLike | None) -> Sending:
        time = None if at is None else parse_time(at)
        return Sending(self._scheduler, [Incoming(check_name("an agent's id", agent), at=time)])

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
        return self._commits.delivery.subscribe(callback, on_output, on_error)

    def handle(self, name: str, handler: Callable[[Task], object], *, concurrency: int = 8) -> None:
        """Runs `handler` for the task of that name, at most `concurrency` attempts at a time.

        The handler is a plain or async function of a `Task`. What it returns is the task's result,
        and an exception is a failed attempt. An async one runs on the event loop that called this.
        """
        declared = {task for _, machine in self.definition.family() for task in machine.tasks}
        if name not in declared:
            hint = suggestion(str(name), declared)
            raise InputError(f"{self.definition.name} declares no task {quoted(name)}{hint}")
        if not callable(handler):
            raise InputError(f"a handler is a function, not {quoted(handler)}")
        if type(concurrency) is not int or concurrency < 1:
            raise InputError(f"'concurrency' must be 1 or more, not {quoted(concurrency)}")
        self._tasks.handle(name, Handler(handler, concurrency, running_loop()))

    def _handled(self) -> set[str]:
        return super()._handled() | self._tasks.handlers.keys()

    def troubles(self) -> list[str]:
        """Returns standing and recent faults, such as a damaged agent. It never blocks."""
        return self._commits.delivery.troubles()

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
        after = min(checked_cursor(after), self.cursor())
        assert self._leases is not None, "`cursor` has raised if there is no store"
        consumer = Consumer(self._commits, self._leases, self.steps, name, callback, after, loop)
        self._consumers.add(consumer)
        return consumer

    def swap(self, definition: Definition) -> None:
        """Replaces the machine with an edited version, for every worker on the store.

        If existing agents do not fit the new version, raises StoreError and keeps the old one.
        """
        _check_definition(definition)
        self._resident = None
        try:
            editing.swap(self._commits, with_params(definition, self._params))
        finally:
            self._fit_machine()
        self._commits.delivery.drain()

    def remove(self, agent: str, *, keep_history: bool = False) -> None:
        """Deletes an agent with its timers and its children, and its history unless told not to.

        It also deletes the history of an agent that was removed with `keep_history=True`.
        Raises InputError for a child that its parent is still waiting for.
        """
        check_name("an agent's id", agent)
        family = self._commits.run(partial(retention.remove_agent, agent, keep_history))
        self._commits.tell_watchers(dict.fromkeys(family))
        self._commits.delivery.forget(agent)

    def prune(self, before: TimeLike) -> int:
        """Deletes the steps from before a time, and returns how many it deleted.

        The ids of their events are forgotten too, so those events no longer count as duplicates.
        So are the children that had ended by then, unless their root may still send to them.
        """
        return retention.prune(self._commits, parse_time(before))

    def close(self) -> None:
        """Stops the timers, the consumers and the tasks, and closes the store."""
        for consumer in list(self._consumers):
            consumer.stop()
        self._tasks.close()
        self._alarm.stop()
        if self._leases:
            self._leases.close()
        self._commits.close()

    def _now(self) -> int:
        return self._alarm.time()

    def _read(self, agent: str | None = None) -> dict[str, AgentState]:
        return self._scheduler.read(agent)

    def _state(self, agent: str) -> AgentState:
        resident = self._resident
        state = resident.states.get(agent) if resident and type(agent) is str else None
        if resident and state:
            due = resident.next_deadline() if resident.kernel.children else state.deadline
            if due == NEVER or due > self._alarm.time():
                return state
        return super()._state(agent)
