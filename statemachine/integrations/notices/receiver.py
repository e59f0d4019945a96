"""What the receivers of notices share: a name that hides the URL, a consumer and its health."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import scrypt

from statemachine.errors import StateMachineError
from statemachine.records import Step
from statemachine.runtime.consumers import NotYetError
from statemachine.runtime.engine import Engine

TIMEOUT_SECONDS = 15


class DeliveryError(StateMachineError):
    """A receiver did not take a notice. The message is shown, so it holds no part of the URL."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Receiver(ABC):
    """Each is a consumer of its own, so one that is down holds up no other."""

    def __init__(self, kind: str, url: str) -> None:
        # A URL may hold a short password. A slow hash keeps it from being guessed from the name.
        digest = scrypt(url.encode(), salt=b"statemachine", n=2**14, r=8, p=1, dklen=4)
        self.name = f"{kind}-{digest.hex()}"
        self._failure: str | None = None

    @abstractmethod
    def read(self, step: Step) -> None:
        """Sends what the step calls for, inside `attempt`. If it raises, the step comes again."""

    def first_cursor(self) -> int:
        """Where it begins in a store that has not seen it before."""
        return self._engine.cursor()

    @contextmanager
    def running(self, engine: Engine, report: Callable[[str], None]) -> Iterator[None]:
        self._engine, self._report = engine, report
        self._consumer = engine.consume(self.name, self.read, after=self.first_cursor())
        try:
            yield
        finally:
            self._consumer.stop()

    @property
    def problem(self) -> str | None:
        """Why the last attempt failed, or why the record cannot be read."""
        error = self._consumer.error
        is_ours = error is not None and not isinstance(error, DeliveryError)
        return str(error) or repr(error) if is_ours else self._failure

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except DeliveryError as error:
            self._note(str(error))
            if error.retry_after:
                raise NotYetError(error.retry_after) from None
            raise
        self._note(None)

    def _note(self, failure: str | None) -> None:
        if failure != self._failure:
            self._failure = failure
            self._report(f"{self.name} is down: {failure}" if failure else f"{self.name} is up")
