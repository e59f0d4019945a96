"""The routes that an office has beyond any machine's."""

from functools import partial
from threading import Lock
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from statemachine.agents.appearance import Appearance, appearances
from statemachine.agents.bulletin import Bulletin, Line
from statemachine.agents.names import display_name
from statemachine.agents.routing import route
from statemachine.agents.shapes import Shape, Snapshot
from statemachine.errors import PrunedError
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.times import format_time

# How many past steps a new process reads, so that the bulletin outlives a restart.
_STEPS_RECALLED = 5_000


class Present(Shape):
    agent_id: str
    name: str
    state: Literal["idle", "working", "meeting", "error"]
    snapshot: Snapshot


class Presence(Shape):
    workspace_id: str
    timestamp: str
    agents: list[Present]


class Candidate(Shape):
    agent: str
    state: str
    why: str


class Routing(Shape):
    ranked: list[Candidate] = Field(description="Who can take work, the best choice first.")
    unavailable: list[Candidate]


class BulletinLine(Shape):
    agent: str
    state: str
    text: str
    note: str | None
    at: str
    times: int
    cleared_at: str | None


class _StoredBulletin:
    """A bulletin that reads the store, since other processes may write to it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._bulletin = engine, Bulletin(partial(display_name, engine))
        self._cursor: int | None = None
        self._lock = Lock()

    def lines(self) -> list[Line]:
        with self._lock:
            end = self._engine.cursor()
            # After a failover, the end may be before what has been read.
            cursor = max(min(self._cursor or 0, end), end - _STEPS_RECALLED)
            has_gap = cursor != self._cursor
            while cursor < end:
                try:
                    page = self._engine.feed(cursor)
                except PrunedError as gap:
                    cursor, has_gap = gap.cursor, True
                    continue
                cursor = page[-1][0] if page else end
                for _, snapshot in page:
                    self._bulletin.add(snapshot)
            # Trouble that began or ended in the part that went unread still counts.
            if has_gap:
                for snapshot in self._engine.snapshots():
                    self._bulletin.add(snapshot)
            self._cursor = cursor
            named = {line.agent for line in self._bulletin.lines}
            for agent in named - self._engine._log.store.existing(named):
                self._bulletin.forget(agent)
            return self._bulletin.lines


def routes(engine: Engine) -> APIRouter:
    router, stored = APIRouter(), _StoredBulletin(engine)

    @router.get("/presence", response_model=Presence)
    def presence() -> Response:
        """Claw3D's presence format, with the full snapshot beside each four-state `state`."""
        agents = [
            {
                "agentId": snapshot.agent,
                "name": display_name(engine, snapshot.agent),
                "state": snapshot.meta.get("presence"),
                "snapshot": snapshot.to_dict(),
            }
            for snapshot in engine.snapshots()
        ]
        name, now = engine.definition.name, format_time(real_time())
        return JSONResponse({"workspaceId": name, "timestamp": now, "agents": agents})

    @router.get("/appearances", response_model=dict[str, Appearance])
    def appearance_by_agent() -> Response:
        """How to draw each agent now, by its id: its state, with the look that the YAML gives."""
        found = appearances(engine).items()
        return JSONResponse({agent: look.model_dump(by_alias=True) for agent, look in found})

    @router.get("/routing", response_model=Routing)
    def routing() -> Response:
        """Who should take new work, and why each of the others should not."""
        return JSONResponse(route(engine).to_dict())

    @router.get("/bulletin", response_model=list[BulletinLine])
    def bulletin() -> Response:
        """The changes that matter, the latest first."""
        return JSONResponse([line.to_dict() for line in stored.lines()])

    return router
