"""Carries sends from an event loop to the commit path, in order and many at a time."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from statemachine.errors import StoreError
from statemachine.runtime.commits import Commits
from statemachine.runtime.result import Result
from statemachine.runtime.scheduler import Scheduler
from statemachine.runtime.sending import Sending

_Waiting = tuple[Sending, "asyncio.Future[list[Result]]"]


@dataclass
class _Line:
    """One event loop's sends that have yet to commit, and the task that commits them."""

    waiting: list[_Waiting] = field(default_factory=list)
    task: "asyncio.Task[None] | None" = None


class AsyncSender:
    def __init__(self, commits: Commits, scheduler: Scheduler) -> None:
        self._commits, self._scheduler = commits, scheduler
        self._lines: dict[asyncio.AbstractEventLoop, _Line] = {}

    @property
    def is_idle(self) -> bool:
        return not self._lines

    def send(self, sending: Sending) -> "asyncio.Future[list[Result]]":
        """If the future is cancelled, the send is dropped, unless it has begun to commit."""
        loop = asyncio.get_running_loop()
        if (line := self._lines.get(loop)) is None:
            line = self._lines[loop] = _Line()
            line.task = loop.create_task(self._run(loop, line))
        line.waiting.append((sending, future := loop.create_future()))
        return future

    async def finish(self) -> None:
        """Waits for the sends that this event loop has made so far, cancelled ones too."""
        if asyncio.get_running_loop() in self._lines:
            with suppress(StoreError):
                await self.send(Sending(self._scheduler, []))

    async def _run(self, loop: asyncio.AbstractEventLoop, line: _Line) -> None:
        group: list[_Waiting] = []
        try:
            while group := [item for item in line.waiting if not item[1].cancelled()]:
                line.waiting = []
                calls = [sending for sending, _ in group]
                again = await loop.run_in_executor(None, self._commit, calls)
                line.waiting[:0] = [item for item in group if item[0] in again]
                done = [item for item in group if item[0] not in again]
                if self._commits.delivery.queue:
                    # Subscribers run before the senders resume, but do not hold up the next commit.
                    told = loop.run_in_executor(None, self._commits.delivery.drain)
                    told.add_done_callback(lambda _, done=done: _resolve(done))  # type: ignore[misc]
                else:
                    _resolve(done)
                    # The senders that resume now make the next group.
                    await asyncio.sleep(0)
        except BaseException:
            for _, future in (*group, *line.waiting):
                future.cancel()
            raise
        finally:
            del self._lines[loop]

    def _commit(self, calls: list[Sending]) -> set[Sending]:
        """Runs on a worker thread. Returns the calls that must be tried again."""
        checked = []
        for call in calls:
            try:
                checked.append(call.check())
            except Exception as error:
                call.error = error
        if checked:
            self._commits.submit(checked)
        pauses = {call: call.retry_after() for call in checked if call.error}
        again = {call: pause for call, pause in pauses.items() if pause is not None}
        if len(again) == len(calls):
            time.sleep(min(again.values()))
        return set(again)


def _resolve(done: list[_Waiting]) -> None:
    for sending, future in done:
        if not future.cancelled():
            try:
                future.set_result(sending.outcome())
            except Exception as error:
                future.set_exception(error)
