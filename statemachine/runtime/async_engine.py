"""The engine for asyncio. A call that may block runs on a worker thread."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Iterable, Mapping
from contextlib import aclosing, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from statemachine.definition.model import Definition
from statemachine.errors import InputError, UnknownAgentError, quoted, suggestion
from statemachine.kernel.names import check_name
from statemachine.records import Snapshot, Step
from statemachine.runtime.async_sending import AsyncSender
from statemachine.runtime.consumers import Consumer
from statemachine.runtime.engine import Engine
from statemachine.runtime.reader import checked_cursor
from statemachine.runtime.result import Result
from statemachine.times import DurationLike, TimeLike, parse_duration

_PAGE = 1_000
_POLL_SECONDS = 0.1
# Calls that run on the event loop let other tasks run this often.
_CALLS_A_TURN = 32

_Args = ParamSpec("_Args")
_Answer = TypeVar("_Answer")


def _awaited(
    method: Callable[Concatenate[Engine, _Args], _Answer], *, after_sends: bool = False
) -> "Callable[Concatenate[AsyncEngine, _Args], Coroutine[Any, Any, _Answer]]":
    @wraps(method)
    async def call(self: "AsyncEngine", /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Answer:
        if after_sends:
            await self._sender.finish()
        return await asyncio.to_thread(method, self.engine, *args, **kwargs)

    return call


async def follow_pages(engine: Engine, after: int) -> AsyncGenerator[list[Step]]:
    """Yields pages of steps as they commit, and the last ones once the engine has closed."""
    loop, woken, commits = asyncio.get_running_loop(), asyncio.Event(), engine._commits

    def wake(agents: Collection[str]) -> None:
        if not woken.is_set():
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(woken.set)

    after, end = checked_cursor(after), None
    with commits.following(wake):
        if commits.closed:
            return
        while end is None or after < end:
            woken.clear()
            if commits.closed and end is None:
                end = await asyncio.to_thread(engine.cursor)
            if page := await asyncio.to_thread(engine.steps, after, limit=_PAGE):
                after = page[-1].cursor
                yield page
            elif end is not None:
                return
            if len(page) < _PAGE and not commits.closed:
                try:
                    async with asyncio.timeout(_POLL_SECONDS):
                        await woken.wait()
                except TimeoutError:
                    # After a failover, the database may give out the same cursors again.
                    after = min(after, await asyncio.to_thread(engine.cursor))


class AsyncEngine:
    """An `Engine` for asyncio, whose calls never block the event loop.

    Pass the same arguments as for `Engine`, or an existing `Engine` to wrap. The wrapped engine is
    the attribute `engine`. Await the methods that it shares with `Engine`, except `subscribe`,
    `handle` and `troubles`.
    """

    def __init__(self, definition: Definition | Engine, **options: Any) -> None:
        if isinstance(definition, Engine) and options:
            raise InputError(
                "an existing Engine takes no more options;"
                f" pass {', '.join(options)} to Engine(…) when you create it"
            )
        self.engine = (
            definition if isinstance(definition, Engine) else Engine(definition, **options)
        )
        self.subscribe, self.handle = self.engine.subscribe, self.engine.handle
        self.troubles = self.engine.troubles
        self._sender = AsyncSender(self.engine._commits, self.engine._scheduler)
        self._calls = 0

    @property
    def definition(self) -> Definition:
        return self.engine.definition

    async def send(
        self,
        agent: str,
        event: str,
        data: Mapping[str, Any] | None = None,
        *,
        at: TimeLike | None = None,
        id: str | None = None,  # noqa: A002
        connection: object = None,
    ) -> Result:
        """Works like `Engine.send`. Calls apply in the order in which they were made."""
        engine = self.engine
        if connection is not None:
            return await asyncio.to_thread(
                engine.send, agent, event, data, at=at, id=id, connection=connection
            )
        if self._cannot_block():
            result = engine.send(agent, event, data, at=at, id=id)
            self._calls += 1
            if not self._calls % _CALLS_A_TURN:
                await asyncio.sleep(0)
            return result
        return (await self._sender.send(engine._sending(agent, event, data, at, id)))[0]

    async def send_all(
        self,
        events: Iterable[Mapping[str, Any]],
        *,
        connection: object = None,
        checkpoint: tuple[str, str | None, str | None] | None = None,
    ) -> list[Result]:
        """Works like `Engine.send_all`."""
        if connection is not None:
            return await asyncio.to_thread(
                self.engine.send_all, events, connection=connection, checkpoint=checkpoint
            )
        return await self._sender.send(self.engine._sending_all(events, checkpoint))

    async def start(self, agent: str, *, at: TimeLike | None = None) -> Result:
        """Works like `Engine.start`."""
        return (await self._sender.send(self.engine._starting(agent, at)))[0]

    def _cannot_block(self) -> bool:
        """With no store, no host function and no subscriber, a step takes microseconds."""
        resident = self.engine._resident
        is_plain = resident and not (resident.bindings or self.engine._commits.delivery.wants_steps)
        return bool(is_plain) and self._sender.is_idle

    allowed = _awaited(Engine.allowed)
    tasks = _awaited(Engine.tasks)
    checkpoints = _awaited(Engine.checkpoints)
    snapshot = _awaited(Engine.snapshot)
    snapshots = _awaited(Engine.snapshots)
    definition_of = _awaited(Engine.definition_of)
    parent_of = _awaited(Engine.parent_of)
    variables = _awaited(Engine.variables)
    explain = _awaited(Engine.explain)
    forecast = _awaited(Engine.forecast)
    steps = _awaited(Engine.steps)
    consumers = _awaited(Engine.consumers)
    history = _awaited(Engine.history)
    feed = _awaited(Engine.feed)
    cursor = _awaited(Engine.cursor)
    swap = _awaited(Engine.swap, after_sends=True)
    remove = _awaited(Engine.remove, after_sends=True)
    prune = _awaited(Engine.prune, after_sends=True)
    close = _awaited(Engine.close, after_sends=True)

    async def consume(
        self, name: str, callback: Callable[[Step], object], *, after: int = 0
    ) -> Consumer:
        """Works like `Engine.consume`. An async callback runs on the calling event loop."""
        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(self.engine._consume, name, callback, after, loop)

    async def follow(self, after: int = 0) -> AsyncGenerator[Step]:
        """Yields the stored steps after a cursor, then each new step until the engine closes."""
        async with aclosing(follow_pages(self.engine, after)) as pages:
            async for page in pages:
                for step in page:
                    yield step

    async def wait_for(
        self, agent: str, state: str | Collection[str], *, timeout: DurationLike | None = None
    ) -> Snapshot:
        """Waits until the agent shows the given state, or one of several, and returns the snapshot.

        It returns even if the agent leaves that state at once. Raises TimeoutError after `timeout`,
        which is measured in real time even with a manual clock.
        """
        wanted = {state} if isinstance(state, str) else set(state)
        known = self.engine.definition_of(check_name("an agent's id", agent)).public
        if known and (unknown := wanted - known.keys()):
            name = unknown.pop()
            raise InputError(f"no state shows as {quoted(name)}{suggestion(str(name), known)}")
        seconds = None if timeout is None else parse_duration(timeout) / 1000
        async with asyncio.timeout(seconds), aclosing(self._from_now(agent)) as snapshots:
            async for snapshot in snapshots:
                if snapshot.agent == agent and snapshot.state in wanted:
                    return snapshot
        raise TimeoutError("the engine closed before the agent reached the state")

    async def _from_now(self, agent: str) -> AsyncGenerator[Snapshot]:
        """The agent's snapshot if it has one, then everyone's new ones until the engine closes."""
        heard, is_shared = asyncio.Queue[Snapshot](), self.engine._store.shared
        unsubscribe = self.subscribe(None if is_shared else heard.put)
        try:
            cursor = await self.cursor() if is_shared else 0
            with suppress(UnknownAgentError):
                yield await self.snapshot(agent)
            while not is_shared:
                try:
                    async with asyncio.timeout(_POLL_SECONDS):
                        snapshot = await heard.get()
                except TimeoutError:
                    if self.engine._commits.closed:
                        return
                else:
                    yield snapshot
            async with aclosing(self.follow(cursor)) as steps:
                async for step in steps:
                    if step.snapshot:
                        yield step.snapshot
        finally:
            unsubscribe()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
