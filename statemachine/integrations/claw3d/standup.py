"""Studio's standup meeting, as polled, to meeting events."""

from collections.abc import Iterable

from statemachine.integrations.fields import Json, agent_id, mapping, mappings, text, texts
from statemachine.runtime.events import Incoming

_PREFIX = "studio-standup:"


class Standup:
    def __init__(self) -> None:
        # Each agent in a meeting, with that meeting's id and whether it has started.
        self._seats: dict[tuple[str, str], bool] = {}

    @property
    def agents(self) -> set[str]:
        return {agent for agent, _ in self._seats}

    def assume(self, agent: str, meetings: Iterable[str]) -> None:
        """Takes up seats from a store, so that the next poll can end them."""
        self._seats |= {(agent, item): False for item in meetings if item.startswith(_PREFIX)}

    def seen(self, now: int, meeting: object) -> list[Incoming]:
        """The changes since the last poll. Studio goes on returning a meeting that is complete."""
        fields = mapping(meeting)
        id_, phase = _PREFIX + text(fields.get("id"), 200), fields.get("phase")
        is_on = phase in ("gathering", "in_progress")
        present = map(agent_id, texts(fields.get("participantOrder")) if is_on else ())
        cards = mappings(fields.get("cards"))
        names = {agent_id(card.get("agentId")): text(card.get("agentName")) for card in cards}
        before = self._seats
        self._seats = {(agent, id_): phase == "in_progress" for agent in present if agent}
        events: list[tuple[str, str, Json]] = [
            (agent, "meeting.left", {"meeting": left})
            for agent, left in before
            if (agent, left) not in self._seats
        ]
        for (agent, _), started in self._seats.items():
            if (agent, id_) not in before:
                events.append((agent, "agent.configured", {"name": names.get(agent) or None}))
                events.append((agent, "meeting.joined", {"meeting": id_, "note": "Standup"}))
            if started and not before.get((agent, id_)):
                events.append((agent, "meeting.started", {"meeting": id_}))
        return [Incoming(*event, now) for event in events]
