"""What the receivers of notices share: a name that hides the URL, a consumer and an outbox.

The consumer reads the step log, on one worker at a time. A thread on every worker sends the
outbox's entries as they fall due, each on its own schedule, so that none holds up another.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import scrypt
from threading import Event, Thread

from statemachine.errors import InputError, StateMachineError
from statemachine.integrations.notices.outbox import OFF, Entry, Outbox
from statemachine.records import Step
from statemachine.runtime.clocks import real_time
from statemachine.runtime.consumers import Consumer
from statemachine.runtime.engine import Engine

TIMEOUT_SECONDS = 15
# A worker moves an entry's due time this far ahead as it sends, so that no other sends it too.
# If the worker dies or hangs, the entry is sent again then.
_CLAIM_MS = 10_000
_FIRST_PAUSE_MS = 100
_LONGEST_PAUSE_MS = 60_000
_POLL_SECONDS = 0.25
_WAIT_TO_STOP_SECONDS = 5
_NAMED = re.compile(r"([A-Za-z0-9_-]{1,64})=(.*)", re.DOTALL)


class DeliveryError(StateMachineError):
    """A receiver did not take a notice. The message is shown, so it holds no part of the URL."""

    def __init__(self, message: str, retry_after: float = 0, *, is_refusal: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.is_refusal = retry_after, is_refusal


def split_name(address: str) -> tuple[str | None, str]:
    """The name and the URL in `NAME=URL` or `URL`."""
    named = _NAMED.fullmatch(address)
    return (named[1], named[2]) if named else (None, address)


class Receiver(ABC):
    """Each is a consumer of its own, so one that is down holds up no other."""

    def __init__(
        self, kind: str, name: str | None, url: str, now: Callable[[], int] = real_time
    ) -> None:
        # A URL may hold a short password. A slow hash keeps it from being guessed from the digest.
        self._digest = scrypt(url.encode(), salt=b"statemachine", n=2**14, r=8, p=1, dklen=4).hex()
        self.name, self._now = f"{kind}-{name or self._digest}", now
        self._failure: str | None = None
        self._consumer: Consumer | None = None
        self._own_error: Exception | None = None

    @abstractmethod
    def read(self, step: Step) -> None:
        """Sends what the step calls for, or puts it in the outbox. If it raises, it is retried."""

    @abstractmethod
    def deliver(self, key: str, entry: Entry) -> None:
        """Sends an entry of the outbox, inside `attempt`."""

    def begin(self) -> int:
        """Prepares a store that has not seen this receiver, and gives the cursor to start after."""
        return self._engine.cursor()

    def is_current(self, entry: Entry) -> bool | None:
        """Whether a due entry should still be sent. None if that cannot be told yet."""
        return True

    @contextmanager
    def running(self, engine: Engine, report: Callable[[str], None]) -> Iterator[None]:
        self._engine, self._report = engine, report
        self._outbox, self._stopping = Outbox(engine, self.name), Event()
        self._follow_switch(self._outbox.get(OFF))
        thread = Thread(None, self._run, f"statemachine-outbox-{self.name}", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(_WAIT_TO_STOP_SECONDS)
            if self._consumer:
                self._consumer.stop()
            self._consumer = None

    @property
    def problem(self) -> str | None:
        """Why the last attempt failed, or why the store cannot be read."""
        consumer = self._consumer
        error = self._own_error or (consumer.error if consumer else None)
        is_ours = error is not None and not isinstance(error, DeliveryError)
        return str(error) or repr(error) if is_ours else self._failure

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Records whether the delivery inside it worked."""
        try:
            yield
        except DeliveryError as error:
            self._note(str(error))
            raise
        self._note(None)

    def turn_off(self, after: int, problem: str) -> None:
        """Stops every worker sending to this URL. Once it is on again, it reads on from `after`."""
        self._outbox.put(OFF, Entry({"after": after, "url": self._digest}, None, 0, problem))

    def is_off(self, switch: Entry | None) -> bool:
        """A named receiver is on again as soon as it has another URL."""
        return switch is not None and switch.content["url"] == self._digest

    def _note(self, failure: str | None) -> None:
        if failure != self._failure:
            self._failure = failure
            self._report(f"{self.name} is down: {failure}" if failure else f"{self.name} is up")

    def _run(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                found = self._outbox.all()
                self._follow_switch(found.pop(OFF, None))
                self._own_error = self._send_due(found) if self._consumer else None
            except Exception as error:
                self._own_error = error

    def _follow_switch(self, switch: Entry | None) -> None:
        """A receiver that is off has no consumer, so that the step log can be pruned."""
        if switch and self.is_off(switch):
            consumer, self._consumer = self._consumer, None
            if consumer or self.name in self._engine.consumers():
                # It cannot be removed while another worker runs it, and that worker comes here too.
                with suppress(InputError):
                    (consumer or self._engine.consume(self.name, self.read)).remove()
            self._note(f"{switch.problem}, so it is off until 'statemachine notices --resume'")
        elif self._consumer is None:
            is_known = self.name in self._engine.consumers()
            after = switch.content["after"] if switch else 0 if is_known else self.begin()
            self._consumer = self._engine.consume(self.name, self.read, after=after)
            if switch:
                self._outbox.replace(OFF, switch, None)
            self._note(None)

    def _send_due(self, found: dict[str, Entry]) -> Exception | None:
        """Gives the last error that was no failure of delivery, such as a damaged agent."""
        now, trouble = self._now(), None
        due = [(it.due, key) for key, it in found.items() if it.due is not None and it.due <= now]
        for _, key in sorted(due):
            if self._stopping.is_set():
                break
            try:
                self._send(key, found[key])
            except StateMachineError as error:
                trouble = error
        return trouble

    def _send(self, key: str, entry: Entry) -> None:
        if (is_current := self.is_current(entry)) is None:
            return
        claimed = entry._replace(due=self._now() + _CLAIM_MS) if is_current else None
        if not self._outbox.replace(key, entry, claimed) or claimed is None:
            return
        try:
            self.deliver(key, entry)
        except DeliveryError as error:
            pause = min(_FIRST_PAUSE_MS * 2 ** min(entry.tries, 20), _LONGEST_PAUSE_MS)
            due = self._now() + max(pause, round(1000 * error.retry_after))
            again = Entry(entry.content, None if error.is_refusal else due, entry.tries + 1)
            self._outbox.replace(key, claimed, again._replace(problem=str(error)))
        else:
            self._outbox.replace(key, claimed, None)
