"""The routes that only the page uses. They change with it, and are no part of the contract."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import takewhile

from fastapi import APIRouter, Request, Response

from statemachine.diagram.frames import render_svg
from statemachine.errors import StoreError, UnknownAgentError
from statemachine.integrations.fields import mapping
from statemachine.machines.names import display_name
from statemachine.records import Snapshot
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.server.library import outline
from statemachine.server.service import Service
from statemachine.server.wire import answer, read_json
from statemachine.server.workbench import try_steps
from statemachine.times import parse_time

_TIMELINE_LENGTH = 50
_LOOK_BACK = 200


class Arrivals:
    """When each agent came into the state that it shows. A new note does not restart that."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[str, tuple[Snapshot, int]] = {}

    def of(self, snapshots: list[Snapshot]) -> dict[str, int]:
        self._known = {item.agent: (item, self._since(item)) for item in snapshots}
        return {agent: since for agent, (_, since) in self._known.items()}

    def _since(self, latest: Snapshot) -> int:
        if latest.previous != latest.state:
            return parse_time(latest.updated_at)
        known = self._known.get(latest.agent)
        if known and known[0].state == latest.state and 0 <= latest.seq - known[0].seq <= 1:
            return known[1]
        past = _history(self._engine, latest, _LOOK_BACK)
        stay = list(takewhile(lambda item: item.state == latest.state, reversed(past)))
        return parse_time(stay[-1].updated_at)


def _history(engine: Engine, latest: Snapshot, length: int) -> list[Snapshot]:
    """It ends at `latest`, even if the store keeps no history or has moved on."""
    with suppress(StoreError, UnknownAgentError):
        past = engine.history(latest.agent, last=length)
        return [*(item for item in past if item.seq < latest.seq), latest]
    return [latest]


def page_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/page", include_in_schema=False)
    engine, library, arrivals = service.engine, service.library, Arrivals(service.engine)

    @router.post("/session")
    async def session(request: Request) -> Response:
        response = answer({})
        if token := service.token:
            is_secure = request.url.scheme == "https"
            response.set_cookie(
                token.cookie_name, token.cookie, httponly=True, samesite="strict", secure=is_secure
            )
        return response

    @router.get("/status")
    async def status() -> Response:
        return answer(
            {
                "now": real_time(),
                "version": engine.definition.digest[:12],
                "machines": library.names,
                "versions": library.versions,
                "problems": library.problems.copy(),
            }
        )

    @router.get("/machine")
    def machine(name: str | None = None) -> Response:
        return answer(outline(engine.definition if name is None else library.get(name)))

    @router.get("/roster")
    def roster() -> Response:
        snapshots = engine.snapshots()
        since, name_of = arrivals.of(snapshots), partial(display_name, engine)
        return answer([[s.agent, s.seq, name_of(s.agent), since[s.agent]] for s in snapshots])

    @router.get("/agent")
    def agent(name: str) -> Response:
        snapshot = engine.snapshot(name)
        return answer(
            {
                "history": [
                    item.to_dict() for item in _history(engine, snapshot, _TIMELINE_LENGTH)
                ],
                "explanation": engine.explain(name).to_dict(),
                "diagram": render_svg(engine.definition, snapshot),
            }
        )

    @router.post("/workbench")
    async def workbench(request: Request) -> Response:
        body = mapping(await read_json(request))
        definition = await asyncio.to_thread(library.get, body.get("machine"))
        tried = await asyncio.to_thread(try_steps, definition, body["machine"], body.get("steps"))
        return answer(tried)

    return router
