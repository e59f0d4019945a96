"""Studio's task board, as polled, to blocker events."""

from collections.abc import Iterable

from statemachine.integrations.fields import Json, agent_id, mappings, text
from statemachine.runtime.events import Incoming

_PREFIX = "studio-task:"
# The ids of the cards that Claw3D makes from chat messages. Their titles are the user's own words.
_FROM_CHAT = ("run:", "chat:", "history:")


def _is_blocker(task: Json) -> bool:
    """A card that is tied to a run is `blocked` if the run failed, which the office knows of."""
    is_automatic = task.get("runId") or text(task.get("id")).startswith(_FROM_CHAT)
    return task.get("status") == "blocked" and not task.get("isArchived") and not is_automatic


class BlockedTasks:
    def __init__(self) -> None:
        # The title of each blocked task, by its agent and its blocker's id.
        self._blocked: dict[tuple[str, str], str | None] = {}

    @property
    def agents(self) -> set[str]:
        return {agent for agent, _ in self._blocked}

    def assume(self, agent: str, blockers: Iterable[str]) -> None:
        """Takes up blockers from a store, so that one lifted in the meantime is cleared."""
        self._blocked |= {(agent, item): None for item in blockers if item.startswith(_PREFIX)}

    def seen(self, now: int, tasks: object) -> list[Incoming]:
        """The changes since the last poll."""
        before, self._blocked = self._blocked, {}
        for task in mappings(tasks):
            agent, id_ = agent_id(task.get("assignedAgentId")), text(task.get("id"), 200)
            if agent and id_ and _is_blocker(task):
                self._blocked[agent, _PREFIX + id_] = text(task.get("title")) or id_
        raised = [
            Incoming(agent, "blocker.raised", {"blocker": blocker, "note": title}, now)
            for (agent, blocker), title in self._blocked.items()
            if before.get((agent, blocker)) != title
        ]
        return raised + [
            Incoming(agent, "blocker.cleared", {"blocker": blocker}, now)
            for agent, blocker in before
            if (agent, blocker) not in self._blocked
        ]
