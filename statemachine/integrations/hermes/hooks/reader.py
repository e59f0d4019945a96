"""What every reader of Hermes' hooks shares."""

from abc import ABC, abstractmethod

from statemachine.integrations.fields import Json, filled
from statemachine.runtime.events import Incoming


class HookEvents(ABC):
    """Hooks of one profile go in, with their times in milliseconds, and `take` gives the events."""

    def __init__(self, agent: str) -> None:
        self.agent, self.now = agent, 0
        self._events: list[Incoming] = []

    def hear(self, now: int, hook: str, args: Json) -> None:
        """An unknown hook or argument does nothing."""
        self.advance(now)
        self.now = max(self.now, now)
        self._hear(hook, args)

    @abstractmethod
    def advance(self, until: float) -> None:
        """Settles what falls due by `until`. NEVER settles everything, as at a log's end."""

    def take(self) -> list[Incoming]:
        events, self._events = self._events, []
        return events

    def tell(self, agent: str, event: str | None, **data: object) -> None:
        self._events.append(Incoming(agent, event, filled(data), self.now))

    @abstractmethod
    def _hear(self, hook: str, args: Json) -> None: ...
