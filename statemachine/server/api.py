"""The routes that programs use. They are the public contract."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from statemachine.agents import shapes
from statemachine.agents.registry import FAMILIES
from statemachine.errors import InputError
from statemachine.integrations.sources import CodingAgent
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.server import limits, schemas
from statemachine.server.service import Service
from statemachine.server.wire import answer, read_json

_EVENT = schemas.Event.model_json_schema()
_ONE_OR_MANY = {"anyOf": [_EVENT, {"type": "array", "items": _EVENT}]}
_EVENTS_BODY = {"required": True, "content": {"application/json": {"schema": _ONE_OR_MANY}}}
_HOOK = {"type": "object", "required": ["hook_event_name", "session_id"]}
_HOOK_BODY = {"required": True, "content": {"application/json": {"schema": _HOOK}}}
_PRUNED: dict[int | str, dict[str, Any]] = {
    410: {"model": schemas.Pruned, "description": "Steps after that cursor have been pruned."}
}
Time = Annotated[str | None, Query(description="RFC 3339 or epoch seconds.")]


class AgentRoute(APIRoute):
    """Paths are matched decoded, so the id `x/history` would pass for the history of `x`."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        tail = self.path.rpartition("}")[2].encode()
        is_literal = "{" not in self.path or (scope.get("raw_path") or tail).endswith(tail)
        return super().matches(scope) if is_literal else (Match.NONE, {})


class SvgResponse(Response):
    media_type = "image/svg+xml"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def _commands_of_a_person(engine: Engine, events: list[Any]) -> Iterator[str]:
    """Those that only a person may give. A malformed event is left for the engine to refuse."""
    for event in events:
        agent, name = (event.get("agent"), event.get("event")) if type(event) is dict else ("", "")
        with suppress(InputError):
            if isinstance(agent, str) and isinstance(name, str):
                command = engine.definition_of(agent).commands.get(name)
                if command and command.by == ("person",):
                    yield name


def event_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Events"])

    @router.post(
        "/api/events", response_model=schemas.Sent, openapi_extra={"requestBody": _EVENTS_BODY}
    )
    async def send_events(request: Request) -> Response:
        """Applies one event, or a list in one commit. If one is refused, none applies.

        A command that is not legal now gets 409, with the reason in `refused`.
        """
        body = await read_json(request)
        events = body if isinstance(body, list) else [body]
        if len(events) > limits.BATCH_EVENTS:
            raise HTTPException(413, f"a list holds at most {limits.BATCH_EVENTS:,} events")
        for command in _commands_of_a_person(service.engine, events):
            service.token.require(request, f"give '{command}'")
        results = await service.inbox.send_async(events)
        snapshots = [item.to_dict() for result in results for item in result.snapshots]
        outputs = [item.to_dict() for result in results for item in result.outputs]
        ignored = [{"index": i, "why": why} for i, r in enumerate(results) if (why := r.ignored)]
        return answer({"snapshots": snapshots, "outputs": outputs, "ignored": ignored})

    @router.get("/api/steps", response_model=schemas.Steps, responses=_PRUNED)
    def steps(
        after: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=limits.HISTORY_SNAPSHOTS)] = 1000,
    ) -> Response:
        """Every worker's steps past a cursor, in order, with their snapshots and outputs."""
        return answer({"steps": [step.to_dict() for step in service.engine.steps(after, limit)]})

    @router.get("/api/tasks", response_model=list[schemas.Task])
    def tasks() -> Response:
        """Every task that has been invoked and has not ended."""
        return answer([task.to_dict() for task in service.engine.tasks()])

    @router.get("/api/stream", response_class=EventStream, status_code=200)
    async def stream(
        last_event_id: Annotated[int | None, Header(ge=0)] = None,
        outputs: Annotated[bool, Query(description="Add events of the type `output`.")] = False,
    ) -> Response:
        """Each new snapshot as a server-sent event. Send the last id seen to resume after it."""
        if service.feed.is_full:
            raise HTTPException(503, f"the stream takes {limits.READERS} readers at once")
        events = await service.feed.follow(last_event_id, outputs=outputs)
        return EventStream(events, headers={"x-accel-buffering": "no"})

    return router


def hook_routes(service: Service) -> APIRouter:
    router, in_order = APIRouter(tags=["Events"]), asyncio.Lock()

    @router.post("/api/hooks/{program}", openapi_extra={"requestBody": _HOOK_BODY})
    async def hear_hook(program: CodingAgent, request: Request) -> Response:
        """Takes a hook's payload as the program sends it. The answer, `{}`, decides nothing."""
        service.require_family("office")
        now, payload = real_time(), await read_json(request, limits.HOOK_BYTES)
        async with in_order:
            await asyncio.to_thread(service.sessions.hear, program.value, payload, now)
        return answer({})

    return router


def agent_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/agents", tags=["Agents"], route_class=AgentRoute)
    engine = service.engine

    @router.get("", response_model=list[shapes.Snapshot])
    def agents() -> Response:
        """Every agent's latest snapshot, in order of id."""
        return answer([snapshot.to_dict() for snapshot in engine.snapshots()])

    @router.get("/{agent:path}/history", response_model=list[shapes.Snapshot])
    def history(
        agent: str,
        since: Time = None,
        until: Time = None,
        last: Annotated[int, Query(ge=1, le=limits.HISTORY_SNAPSHOTS)] = 1000,
    ) -> Response:
        """The agent's last snapshots in a span of time, oldest first."""
        found = engine.history(agent, since=since or 0, until=until or None, last=last)
        return answer([snapshot.to_dict() for snapshot in found])

    @router.get("/{agent:path}/allowed", response_model=list[schemas.Command])
    def allowed(agent: str) -> Response:
        """The commands that are legal now, each with the JSON Schema of its data."""
        return answer([command._asdict() for command in engine.allowed(agent)])

    @router.get("/{agent:path}/forecast", response_model=schemas.Forecast)
    def forecast(agent: str) -> Response:
        """What the agent comes to show if nothing happens, and on each event."""
        return answer(engine.forecast(agent).to_dict())

    @router.get("/{agent:path}/diagram.svg", response_class=SvgResponse)
    async def diagram(agent: str, card: bool = False) -> Response:
        """The machine, marked with the agent's states, last moves and timers; or else its card."""
        return SvgResponse(await service.diagram(agent, card=card))

    @router.get("/{agent:path}", response_model=shapes.Snapshot)
    def snapshot(agent: str) -> Response:
        """The agent's latest snapshot."""
        return answer(engine.snapshot(agent).to_dict())

    @router.delete("/{agent:path}", status_code=204)
    def remove(agent: str, request: Request) -> Response:
        """Deletes the agent, with its children and its history."""
        # It would undo a person's decision, and erase the record of it.
        commands = (it for _, own in engine.definition.family() for it in own.commands.values())
        if any(command.by == ("person",) for command in commands):
            service.token.require(request, "delete an agent of this machine")
        engine.remove(agent)
        return Response(status_code=204)

    return router


def machine_routes(service: Service) -> APIRouter:
    router = APIRouter()
    for family in FAMILIES:
        if family.routes:
            router.include_router(
                import_module(family.routes).routes(service.engine),
                prefix=f"/api/{family.name}",
                tags=[family.name.title()],
                dependencies=[Depends(partial(service.require_family, family.name))],
            )
    return router


def health_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Health"])

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz", response_model=schemas.Health)
    async def health(request: Request) -> Response:
        """Answers while the process lives, with the state of sources and receivers, and faults."""
        is_trusted = not service.token.is_set or service.token.admits(request)
        sources = {
            source.name: {
                "connected": source.connected,
                "detail": source.detail if is_trusted else None,
            }
            for source in service.sources
        }
        problems = {receiver.name: receiver.problem for receiver in service.receivers}
        receivers = {
            name: {"connected": problem is None, "detail": problem if is_trusted else None}
            for name, problem in problems.items()
        }
        engine = service.engine
        unwritable = [engine._leases.failure] if engine._leases and engine._leases.failure else []
        is_ok = not (engine._scheduler.is_store_failing or unwritable)
        found: dict[str, Any] = {"ok": is_ok, "sources": sources}
        if receivers:
            found["receivers"] = receivers
        if troubles := list(dict.fromkeys(engine.troubles() + unwritable)):
            hidden = [f"{len(troubles)} in all; send the token to read them"]
            found["troubles"] = troubles if is_trusted else hidden
        return answer(found)

    return router
