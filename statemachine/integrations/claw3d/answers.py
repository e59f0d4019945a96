"""Studio's answers, as polled: its standup to meeting events, and its task board to blockers."""

from collections.abc import Iterator

from statemachine.integrations.fields import Json, agent_id, mapping, mappings, text, texts
from statemachine.runtime.events import Incoming

# All that is read of an answer, and so all that a recording keeps.
FIELDS = frozenset(
    """agentId agentName assignedAgentId cards id isArchived meeting participantOrder phase runId
    status tasks title""".split()  # noqa: SIM905
)
_STANDUP, _TASK = "studio-standup:", "studio-task:"
# The ids of the cards that Claw3D makes from chat messages. Their titles are the user's own words.
_FROM_CHAT = ("run:", "chat:", "history:")

_Events = Iterator[tuple[str, str, Json]]


class Answers:
    def __init__(self) -> None:
        # By agent and id: whether each meeting has started, and the title of each blocked task.
        self._seats: dict[tuple[str, str], bool] = {}
        self._blocked: dict[tuple[str, str], str | None] = {}

    @property
    def agents(self) -> set[str]:
        """Those that Studio holds in a meeting or blocked."""
        return {agent for agent, _ in (*self._seats, *self._blocked)}

    def assume(self, agent: str, variables: Json) -> None:
        """Takes up an agent from a store, so that what has ended in the meantime is ended."""
        meetings, blockers = texts(variables.get("meetings")), texts(variables.get("blockers"))
        self._seats |= {(agent, id_): False for id_ in meetings if id_.startswith(_STANDUP)}
        self._blocked |= {(agent, id_): None for id_ in blockers if id_.startswith(_TASK)}

    def read(self, now: int, answer: Json) -> list[Incoming]:
        """The changes since the last answer of the same kind."""
        events = [*self._standup(mapping(answer["meeting"]))] if "meeting" in answer else []
        if "tasks" in answer:
            events += self._board(mappings(answer["tasks"]))
        return [Incoming(*event, now) for event in events]

    def _standup(self, meeting: Json) -> _Events:
        """Studio goes on returning a meeting that is complete."""
        id_, phase = _STANDUP + text(meeting.get("id"), 200), meeting.get("phase")
        is_on = phase in ("gathering", "in_progress")
        present = map(agent_id, texts(meeting.get("participantOrder")) if is_on else ())
        cards = mappings(meeting.get("cards"))
        names = {agent_id(card.get("agentId")): text(card.get("agentName")) for card in cards}
        before = self._seats
        self._seats = {(agent, id_): phase == "in_progress" for agent in present if agent}
        for agent, left in before:
            if (agent, left) not in self._seats:
                yield agent, "meeting.left", {"meeting": left}
        for (agent, _), started in self._seats.items():
            if (agent, id_) not in before:
                yield agent, "agent.configured", {"name": names.get(agent) or None}
                yield agent, "meeting.joined", {"meeting": id_, "note": "Standup"}
            if started and not before.get((agent, id_)):
                yield agent, "meeting.started", {"meeting": id_}

    def _board(self, tasks: list[Json]) -> _Events:
        before, self._blocked = self._blocked, {}
        for task in filter(_is_blocker, tasks):
            agent, id_ = agent_id(task.get("assignedAgentId")), text(task.get("id"), 200)
            if agent and id_:
                self._blocked[agent, _TASK + id_] = text(task.get("title")) or id_
        for (agent, blocker), title in self._blocked.items():
            if before.get((agent, blocker)) != title:
                yield agent, "blocker.raised", {"blocker": blocker, "note": title}
        for agent, blocker in before:
            if (agent, blocker) not in self._blocked:
                yield agent, "blocker.cleared", {"blocker": blocker}


def _is_blocker(task: Json) -> bool:
    """A card that is tied to a run is `blocked` if the run failed, which the office knows of."""
    is_automatic = task.get("runId") or text(task.get("id")).startswith(_FROM_CHAT)
    return task.get("status") == "blocked" and not task.get("isArchived") and not is_automatic
