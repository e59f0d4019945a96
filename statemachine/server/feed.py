"""The stream: one reader of the step record, whose pages go to every client."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, suppress

from statemachine.errors import PrunedError, StoreError
from statemachine.records import Output, Snapshot, Step
from statemachine.runtime.async_engine import follow_pages
from statemachine.runtime.engine import Engine
from statemachine.server import limits

# Under load, steps gather for this long and go to each reader in one write.
_GATHER_SECONDS = 0.01
_KEEP_ALIVE_SECONDS = 15
_RETRY_SECONDS = 0.1
_WRITE_BYTES = 256_000
_STEPS_A_WRITE = 20
_PAGE = 1_000

Item = tuple[int, Snapshot | None, Sequence[Output]]


class _Reader:
    def __init__(self, start: int, wants_outputs: bool) -> None:
        # The backlog holds only what comes after this cursor.
        self.start, self.wants_outputs = start, wants_outputs
        # Readers share these chunks, so a large page is in memory once.
        self.backlog = deque[bytes]()
        self.behind = 0
        self.ready = asyncio.Event()


class Feed:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._readers: set[_Reader] = set()
        self._cursor = 0
        self._pump: asyncio.Task[None] | None = None
        self._is_closed = False

    @property
    def is_full(self) -> bool:
        return self._is_closed or len(self._readers) >= limits.READERS

    async def follow(self, after: int | None, *, outputs: bool = False) -> AsyncIterator[bytes]:
        """Server-sent events past a cursor. They end if the reader falls too far behind."""
        end = await asyncio.to_thread(self._engine.cursor)
        # A mounted app gets no start-up call, so the pump runs just while someone reads.
        if self._pump is None or self._pump.done():
            self._cursor, self._pump = end, asyncio.create_task(self._run())
        self._readers.add(reader := _Reader(max(end, self._cursor), outputs))
        return self._events(reader, reader.start if after is None else after)

    def close(self) -> None:
        """Ends every stream, which would otherwise hold up a shutdown."""
        self._is_closed = True
        self._drop(*self._readers)

    async def _events(self, reader: _Reader, after: int) -> AsyncIterator[bytes]:
        try:
            async for missed in self._missed(reader, after):
                yield missed
            while reader in self._readers:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                        await reader.ready.wait()
                reader.ready.clear()
                if not reader.backlog:
                    yield b": alive\n\n"
                while reader.backlog:
                    chunk = reader.backlog.popleft()
                    # The socket copies what it is given, so it gets a little at a time.
                    for start in range(0, len(chunk), _WRITE_BYTES):
                        yield chunk[start : start + _WRITE_BYTES]
                    reader.behind -= len(chunk)
        except StoreError:
            return
        finally:
            self._drop(reader)

    async def _missed(self, reader: _Reader, after: int) -> AsyncIterator[bytes]:
        # A cursor past the end is from another store, so all that the reader knows is out of date.
        end, has_gap, seen = reader.start, after > reader.start, set[str]()
        if after == 0:
            # Reading from the start is no error in a pruned log, though it may miss whole agents.
            has_gap = any(await asyncio.to_thread(self._engine._log.pruned))
        while after < end:
            try:
                page = await asyncio.to_thread(self._page, after, reader.wants_outputs)
            except PrunedError as gap:
                after, has_gap, seen = gap.cursor, True, set()
                said = json.dumps({"error": str(gap), "cursor": after})
                yield f"event: pruned\ndata: {said}\n\n".encode()
                continue
            after, page = page[-1][0] if page else end, [item for item in page if item[0] <= end]
            seen |= {snapshot.agent for _, snapshot, _ in page if snapshot}
            for start in range(0, len(page), _STEPS_A_WRITE):
                yield _encoded(page[start : start + _STEPS_A_WRITE])
        if has_gap:
            everyone = await asyncio.to_thread(self._engine.snapshots)
            yield _encoded((end, item, ()) for item in everyone if item.agent not in seen)
        # So that a reader who has had no snapshot yet can resume too.
        yield f"retry: 1000\nid: {end}\n\n".encode()

    def _page(self, after: int, wants_outputs: bool) -> list[Item]:
        if wants_outputs:
            return _items(self._engine.steps(after, _PAGE), wants_outputs)
        return [(cursor, snapshot, ()) for cursor, snapshot in self._engine.feed(after)]

    async def _run(self) -> None:
        while self._readers:
            try:
                async with aclosing(follow_pages(self._engine, self._cursor)) as pages:
                    async for page in pages:
                        self._pass_on(page)
                        await asyncio.sleep(_GATHER_SECONDS)
            except PrunedError:
                pass
            except StoreError:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            # The engine has closed, or pruning has overtaken us. Readers resume, and are told.
            self._drop(*self._readers)

    def _pass_on(self, page: list[Step]) -> None:
        if page[0].cursor <= self._cursor:
            # The database has gone back, as in a failover. Readers resume, and get every agent.
            self._drop(*self._readers)
        self._cursor, chunks = page[-1].cursor, dict[tuple[int, bool], bytes]()
        for reader in list(self._readers):
            after = max(reader.start, page[0].cursor - 1)
            # Readers that need the same bytes share one encoding.
            if (kind := (after, reader.wants_outputs)) not in chunks:
                unseen = [step for step in page if step.cursor > after]
                chunks[kind] = _encoded(_items(unseen, reader.wants_outputs))
            if reader.behind > limits.READER_BACKLOG_BYTES:
                self._drop(reader)
            elif chunks[kind]:
                reader.backlog.append(chunks[kind])
                reader.behind += len(chunks[kind])
                reader.ready.set()

    def _drop(self, *readers: _Reader) -> None:
        for reader in readers:
            self._readers.discard(reader)
            reader.backlog.clear()
            reader.ready.set()
        if self._pump and not self._readers:
            self._pump.cancel()
            self._pump = None


def _items(steps: list[Step], wants_outputs: bool) -> list[Item]:
    return [(step.cursor, step.snapshot, step.outputs if wants_outputs else ()) for step in steps]


def _encoded(items: Iterable[Item]) -> bytes:
    """Only a step's last event has its id, so that a reader cut off within it gets it again."""
    events = []
    for cursor, snapshot, outputs in items:
        own = [f"data: {snapshot.to_json()}\n\n"] if snapshot else []
        own += [f"event: output\ndata: {output.to_json()}\n\n" for output in outputs]
        events += [*own[:-1], f"id: {cursor}\n", own[-1]] if own else []
    return "".join(events).encode()
