"""The route that coding agents' hooks post to."""

import asyncio

from fastapi import APIRouter, Request, Response

from statemachine.integrations.sources import CodingAgent
from statemachine.runtime.clocks import real_time
from statemachine.server import limits
from statemachine.server.service import Service
from statemachine.server.wire import answer, read_json

_PAYLOAD = {"type": "object", "required": ["hook_event_name", "session_id"]}
_BODY = {"required": True, "content": {"application/json": {"schema": _PAYLOAD}}}


def hook_routes(service: Service) -> APIRouter:
    router, in_order = APIRouter(tags=["Events"]), asyncio.Lock()

    @router.post("/api/hooks/{program}", openapi_extra={"requestBody": _BODY})
    async def hear_hook(program: CodingAgent, request: Request) -> Response:
        """Takes a hook's payload as the program sends it. The answer, `{}`, decides nothing."""
        service.require_family("office")
        now, payload = real_time(), await read_json(request, limits.HOOK_BYTES)
        async with in_order:
            await asyncio.to_thread(service.sessions.hear, program.value, payload, now)
        return answer({})

    return router
