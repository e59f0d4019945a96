"""The engine for asyncio. Each call runs the one synchronous algorithm on a worker thread."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine
from contextlib import aclosing, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from statemachine.definition.model import Definition
from statemachine.errors import InputError, StoreError, UnknownAgentError, quoted, suggestion
from statemachine.kernel.names import check_name
from statemachine.records import Snapshot, Step
from statemachine.runtime.consumers import Consumer
from statemachine.runtime.engine import Engine
from statemachine.times import DurationLike, parse_duration

_PAGE = 1_000
_POLL_SECONDS = 0.1

_Args = ParamSpec("_Args")
_Answer = TypeVar("_Answer")


def _awaited(
    method: Callable[Concatenate[Engine, _Args], _Answer],
) -> "Callable[Concatenate[AsyncEngine, _Args], Coroutine[Any, Any, _Answer]]":
    @wraps(method)
    async def call(self: "AsyncEngine", /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Answer:
        return await asyncio.to_thread(method, self.engine, *args, **kwargs)

    return call


async def follow_pages(engine: Engine, after: int) -> AsyncGenerator[list[Step]]:
    """Yields pages of steps as they commit, polling for other workers', until the engine closes."""
    loop, woken = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        if not woken.is_set():
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(woken.set)

    watchers = engine._transactions.watchers
    watchers.add(wake)
    try:
        while not engine._transactions.closed:
            woken.clear()
            if page := await asyncio.to_thread(engine.steps, after, limit=_PAGE):
                after = page[-1].cursor
                yield page
            if len(page) < _PAGE:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await woken.wait()
    except StoreError:
        if not engine._transactions.closed:
            raise
    finally:
        watchers.discard(wake)


class AsyncEngine:
    """An `Engine` for asyncio, which runs each call on a worker thread.

    Pass the same arguments as for `Engine`, or an existing `Engine` to wrap. The wrapped engine is
    the attribute `engine`. Await the methods that it shares with `Engine`, except `subscribe`.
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
        self.subscribe = self.engine.subscribe

    @property
    def definition(self) -> Definition:
        return self.engine.definition

    send = _awaited(Engine.send)
    send_all = _awaited(Engine.send_all)
    start = _awaited(Engine.start)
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
    swap = _awaited(Engine.swap)
    remove = _awaited(Engine.remove)
    prune = _awaited(Engine.prune)
    close = _awaited(Engine.close)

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
        for name in wanted - known.keys() if known else ():
            raise InputError(f"no state shows as {quoted(name)}{suggestion(str(name), known)}")
        seconds = None if timeout is None else parse_duration(timeout) / 1000
        async with asyncio.timeout(seconds), aclosing(self._from_now(agent)) as snapshots:
            async for snapshot in snapshots:
                if snapshot.agent == agent and snapshot.state in wanted:
                    return snapshot
        raise TimeoutError("the engine closed before the agent reached the state")

    async def _from_now(self, agent: str) -> AsyncGenerator[Snapshot]:
        """The agent's snapshot if it has one, then everyone's new ones until the engine closes."""
        heard, is_shared = asyncio.Queue[Snapshot](), self.engine._transactions.store.shared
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
                    if self.engine._transactions.closed:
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
