"""What every reader of Hermes' hooks shares."""

from abc import ABC, abstractmethod

from statemachine.integrations.fields import Json
from statemachine.integrations.tracker import Outbox


class HookEvents(Outbox, ABC):
    """Hooks of one profile go in, with their times in milliseconds, and `take` gives the events."""

    agent: str

    def hear(self, now: int, hook: str, args: Json) -> None:
        """An unknown hook or argument does nothing."""
        self.advance(now)
        self.now = max(self.now, now)
        self._hear(hook, args)

    @abstractmethod
    def advance(self, until: float) -> None:
        """Settles what falls due by `until`. NEVER settles everything, as at a log's end."""

    @abstractmethod
    def _hear(self, hook: str, args: Json) -> None: ...
