"""The routes that only the page uses. They change with it, and are no part of the contract."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import Field

from statemachine.agents.names import display_name
from statemachine.errors import UnknownAgentError
from statemachine.integrations.fields import mapping
from statemachine.runtime.clocks import real_time
from statemachine.runtime.stores.sql import LATEST
from statemachine.server import limits
from statemachine.server.library import outline
from statemachine.server.service import Service
from statemachine.server.timeline import (
    Since,
    band,
    needs_person,
    recent_history,
    report_view,
    state_of,
    with_timers,
)
from statemachine.server.wire import answer, read_json
from statemachine.server.workbench import draw, read_trial, try_steps
from statemachine.server.workbench_scenarios import (
    examples,
    first_event,
    own_scenarios,
    uploaded,
    write_scenario,
)

_BANDS_AT_ONCE = 50
_REPORT_EDGES = 100
_Time = Annotated[int, Field(ge=0, le=LATEST)]


async def _read_object(request: Request) -> dict[str, Any]:
    return mapping(await read_json(request))


_Body = Annotated[dict[str, Any], Depends(_read_object)]


def page_routes(service: Service) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    for routes in (_service_routes, _agent_routes, _workbench_routes):
        router.include_router(routes(service), prefix="/api/page")
    return router


def _service_routes(service: Service) -> APIRouter:
    router, engine, library, token = APIRouter(), service.engine, service.library, service.token
    sign_ins = token.sign_ins

    @router.post("/session")
    async def sign_in(request: Request) -> Response:
        if not token.admits(request):
            raise HTTPException(401, "that is not the token")
        # A browser has one session, so that signing out leaves no earlier one open.
        sign_ins.end(token.cookie_of(request))
        response, cookie, is_secure = answer({}), sign_ins.begin(), request.url.scheme == "https"
        response.set_cookie(
            sign_ins.cookie_name, cookie, httponly=True, samesite="strict", secure=is_secure
        )
        return response

    @router.delete("/session")
    async def sign_out(request: Request) -> Response:
        sign_ins.end(token.cookie_of(request))
        response = answer({})
        response.delete_cookie(sign_ins.cookie_name)
        return response

    @router.get("/status")
    def status(request: Request) -> Response:
        # Raises if the store is down, so that the page can say that what it shows is stale.
        engine.cursor()
        return answer(
            {
                "now": real_time(),
                "version": engine.definition.digest[:12],
                "machines": library.names,
                "versions": library.versions,
                "problems": library.problems.copy(),
                "needsToken": token.is_set,
                "isSignedIn": token.admits(request),
                "longestHistory": limits.HISTORY_SNAPSHOTS,
            }
        )

    @router.get("/machine")
    def machine() -> Response:
        return answer(outline(engine.definition))

    @router.get("/first-event")
    def suggest() -> Response:
        return answer({"agent": "alice"} | first_event(engine.definition))

    return router


def _agent_routes(service: Service) -> APIRouter:
    router, engine = APIRouter(), service.engine
    arrivals, needs = Since(engine, state_of), Since(engine, needs_person)

    @router.get("/roster")
    def roster() -> Response:
        snapshots, name_of = engine.snapshots(), partial(display_name, engine)
        since, needed = arrivals.of(snapshots), needs.of(list(filter(needs_person, snapshots)))
        rows = (
            [item.agent, item.seq, name_of(item.agent), since[item.agent], needed.get(item.agent)]
            for item in snapshots
        )
        if engine.definition.invokes:
            rows = ([*row, engine.parent_of(str(row[0]))] for row in list(rows))
        return answer(list(rows))

    @router.get("/timeline")
    def timeline(
        seconds: Annotated[int, Query(ge=1)],
        agent: Annotated[tuple[str, ...], Query(max_length=_BANDS_AT_ONCE)] = (),
    ) -> Response:
        end, bands = real_time(), []
        start = max(0, end - seconds * 1000)
        for name in agent:
            with suppress(UnknownAgentError):
                bands.append(band(engine, name, start, end))
        return answer({"start": start, "end": end, "bands": bands})

    @router.get("/report")
    def report(edge: Annotated[list[_Time], Query(max_length=_REPORT_EDGES)]) -> Response:
        return answer(report_view(engine, edge))

    @router.get("/history")
    def history(
        name: str, last: Annotated[int, Query(ge=1, le=limits.HISTORY_SNAPSHOTS)] = 50
    ) -> Response:
        found = recent_history(engine, engine.snapshot(name), last)
        return answer([item.to_dict() for item in found])

    @router.get("/diagram")
    async def diagram(name: str, card: bool = False) -> Response:
        return answer(await service.diagram(name, card=card))

    @router.get("/outlook")
    def outlook(name: str) -> Response:
        snapshot = engine.snapshot(name)
        more = {
            "variables": engine.variables(name),
            "forecast": with_timers(engine.forecast(name), snapshot),
            "allowed": [command.name for command in engine.allowed(name)],
            "tasks": [task.to_dict() for task in engine.tasks(name)],
        }
        return answer(snapshot.to_dict() | more)

    return router


def _workbench_routes(service: Service) -> APIRouter:
    router, library = APIRouter(prefix="/workbench"), service.library

    @router.get("")
    def machine(name: str) -> Response:
        definition = library.get(name)
        samples = {
            item.name: examples(item, own_scenarios(item)) for _, item in definition.family()
        }
        extras = {"scenarios": own_scenarios(definition), "examples": samples}
        return answer(outline(definition) | extras)

    @router.post("")
    def run(body: _Body) -> Response:
        return answer(try_steps(read_trial(library, body), str(body.get("chosen"))))

    @router.post("/diagram")
    async def diagram(body: _Body) -> Response:
        chosen, card = str(body.get("chosen")), bool(body.get("card"))
        drawn = service.drawer.run(lambda: draw(read_trial(library, body), chosen, card=card))
        return answer(await drawn)

    @router.post("/download")
    def download(body: _Body) -> Response:
        return answer({"text": write_scenario(read_trial(library, body))})

    @router.post("/upload")
    def upload(body: _Body) -> Response:
        return answer(uploaded(body))

    return router
