"""Follows the store's feed, for the stream's readers and for the bulletin.

Other processes may write to the store, so the engine's own callback is only a wake-up.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from threading import Lock

from statemachine.errors import StoreError, UnknownAgentError
from statemachine.machines.office.bulletin import Bulletin
from statemachine.records import Snapshot
from statemachine.runtime.engine import Engine
from statemachine.server import limits

_LOOK_FOR_OTHERS_SECONDS = 0.1
# Under load, snapshots gather for this long and go to each reader in one write.
_GATHER_SECONDS = 0.01
_KEEP_ALIVE_SECONDS = 15
# How much of the journal a new process reads again, so that the bulletin outlives a restart.
_LINES_RECALLED = 5_000


class _Reader:
    def __init__(self, start: int) -> None:
        # The backlog holds only what comes after this cursor.
        self.start = start
        self.backlog = bytearray()
        self.ready = asyncio.Event()


class Feed:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._bulletin = Bulletin(self.name_of)
        self._bulletin_cursor: int | None = None
        self._bulletin_lock = Lock()
        self._readers: set[_Reader] = set()
        self._cursor = 0
        self._pump: asyncio.Task[None] | None = None
        self._is_closed = False

    @property
    def is_full(self) -> bool:
        return self._is_closed or len(self._readers) >= limits.READERS

    def name_of(self, agent: str) -> str:
        with suppress(UnknownAgentError):
            if "name" in self._engine.definition.variables:
                return str(self._engine.variables(agent).get("name") or agent)
        return agent

    def bulletin(self) -> Bulletin:
        """The bulletin, brought up to date. It blocks on the store."""
        with self._bulletin_lock:
            end = self._engine.cursor()
            cursor = max(self._bulletin_cursor or 0, end - _LINES_RECALLED)
            has_gap = cursor != self._bulletin_cursor
            while cursor < end and (page := self._engine.feed(cursor)):
                cursor = page[-1][0]
                for _, snapshot in page:
                    self._bulletin.add(snapshot)
            # Trouble that began or ended in the part that went unread still counts.
            for snapshot in self._engine.snapshots() if has_gap else ():
                self._bulletin.add(snapshot)
            self._bulletin_cursor = max(cursor, end)
            return self._bulletin

    async def follow(self, after: int | None) -> AsyncIterator[bytes]:
        """Server-sent events past a cursor. They end if the reader falls too far behind."""
        reader = await self._join()
        return self._events(reader, reader.start if after is None else after)

    async def _events(self, reader: _Reader, after: int) -> AsyncIterator[bytes]:
        try:
            async for missed in self._between(after, reader.start):
                yield missed
            while reader in self._readers:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                        await reader.ready.wait()
                chunk, reader.backlog = reader.backlog, bytearray()
                reader.ready.clear()
                yield bytes(chunk) or b": alive\n\n"
        except StoreError:
            return
        finally:
            self._readers.discard(reader)

    def close(self) -> None:
        """Ends every stream, which would otherwise hold up a shutdown."""
        self._is_closed = True
        for reader in list(self._readers):
            self._drop(reader)

    async def _join(self) -> _Reader:
        end = await asyncio.to_thread(self._engine.cursor)
        # A mounted app gets no start-up call, so the pump runs just while someone reads.
        if self._pump is None or self._pump.done():
            self._cursor, self._pump = end, asyncio.create_task(self._run())
        self._readers.add(reader := _Reader(max(end, self._cursor)))
        return reader

    async def _between(self, after: int, end: int) -> AsyncIterator[bytes]:
        if after > end:
            # The cursor is from another store, so all that the reader knows is out of date.
            everyone = await asyncio.to_thread(self._engine.snapshots)
            yield _encoded((end, snapshot) for snapshot in everyone)
        while after < end and (page := await asyncio.to_thread(self._engine.feed, after)):
            after = page[-1][0]
            yield _encoded(item for item in page if item[0] <= end)
        # So that a reader who has had no snapshot yet can resume too.
        yield f"retry: 1000\nid: {end}\n\n".encode()

    async def _run(self) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        unsubscribe = self._engine.subscribe(
            lambda _: woken.is_set() or loop.call_soon_threadsafe(woken.set)
        )
        try:
            while self._readers:
                woken.clear()
                with suppress(StoreError):
                    if await self._pass_on():
                        await asyncio.sleep(_GATHER_SECONDS)
                        continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_FOR_OTHERS_SECONDS):
                        await woken.wait()
        finally:
            unsubscribe()

    async def _pass_on(self) -> bool:
        if page := await asyncio.to_thread(self._engine.feed, self._cursor):
            self._cursor, chunk = page[-1][0], _encoded(page)
            for reader in list(self._readers):
                if len(reader.backlog) > limits.READER_BACKLOG_BYTES:
                    self._drop(reader)
                elif reader.start < self._cursor:
                    unseen = (item for item in page if item[0] > reader.start)
                    reader.backlog += chunk if reader.start < page[0][0] else _encoded(unseen)
                    reader.ready.set()
        return bool(page)

    def _drop(self, reader: _Reader) -> None:
        self._readers.discard(reader)
        reader.backlog.clear()
        reader.ready.set()


def _encoded(items: Iterable[tuple[int, Snapshot]]) -> bytes:
    return "".join(f"id: {at}\ndata: {snapshot.to_json()}\n\n" for at, snapshot in items).encode()
