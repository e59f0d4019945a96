"""What every reader of Hermes' hooks shares."""

from abc import ABC, abstractmethod

from statemachine.integrations.fields import Json, agent_id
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
        """With NEVER, whatever is pending is settled now, as at the end of a log."""

    def take(self) -> list[Incoming]:
        events, self._events = self._events, []
        return events

    def tell(self, agent: str, event: str | None, **data: object) -> None:
        given = {key: value for key, value in data.items() if value is not None and value != ""}
        self._events.append(Incoming(agent, event, given, self.now))

    def assignee(self, args: Json) -> str:
        """A dispatcher's hooks are about other profiles' tasks."""
        named = agent_id(args.get("assignee"))
        return named if named and named != args.get("profile_name") else self.agent

    @abstractmethod
    def _hear(self, hook: str, args: Json) -> None: ...
