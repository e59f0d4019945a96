"""The office events that one frame gives."""

from statemachine.integrations.fields import Json, agent_id, filled, text
from statemachine.runtime.events import Incoming


class Outbox:
    def __init__(self) -> None:
        self.now = 0
        # Each agent met, and whether the gateway still has it.
        self.agents: dict[str, bool] = {}
        self.default_agent = ""
        self._events: list[Incoming] = []

    def owner(self, payload: Json) -> str:
        """Under protocol 3 nothing names the agent of the global session."""
        return agent_of(payload) or (self.default_agent if session_of(payload) == "global" else "")

    def meet(self, agent: str) -> None:
        """Starts a new agent, or restores the link of one that a store holds as stale."""
        if agent not in self.agents:
            self.agents[agent] = True
            self.add(agent, "link.restored")

    def set_present(self, agent: str, present: bool) -> None:
        if self.agents.get(agent, present) != present:
            self.agents[agent] = present
            self.add(agent, "link.restored" if present else "link.lost")

    def add(self, agent: str, event: str, **data: object) -> None:
        self.meet(agent)
        self._events.append(Incoming(agent, event, filled(data), self.now))

    def take(self) -> list[Incoming]:
        events, self._events = self._events, []
        return events


def session_of(payload: Json) -> str:
    """A cron run has a key of its own, but the session list shows only its job's."""
    key = text(payload.get("sessionKey") or payload.get("key"))
    return key.partition(":run:")[0] if ":cron:" in key else key


def agent_of(payload: Json) -> str:
    """Protocol 4 mostly names the agent. Otherwise it is in the key, as in `agent:alice:main`."""
    prefix, _, rest = session_of(payload).partition(":")
    return agent_id(payload.get("agentId")) or agent_id(
        prefix == "agent" and rest.partition(":")[0]
    )
