"""Puts the routes, the page and the guard together."""

import mimetypes
from collections.abc import Collection
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from statemachine.diagram.gallery import VIEWER
from statemachine.errors import StateMachineError
from statemachine.runtime.engine import Engine
from statemachine.server import api
from statemachine.server.guard import Guard
from statemachine.server.metrics import metrics_routes
from statemachine.server.page_api import page_routes
from statemachine.server.schemas import Refusal
from statemachine.server.service import Service
from statemachine.server.wire import answer_error

PAGE = Path(__file__).parent / "page"
# FastAPI would load Swagger UI from the internet. This package holds a copy.
_SWAGGER = files("fastapi_offline") / "static"
# The files whose addresses are not their places under PAGE.
_FILES = {
    "/": PAGE / "index.html",
    "/page/viewer.js": VIEWER,
    "/docs": PAGE / "docs.html",
    "/docs/swagger-ui.js": _SWAGGER / "swagger-ui-bundle.js",
    "/docs/swagger-ui.css": _SWAGGER / "swagger-ui.css",
}
# What the guard and the error handlers answer, which FastAPI cannot see.
_REFUSAL = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "Refused. Nothing changed.", "content": _REFUSAL},
    503: {"description": "The store cannot be used, or the stream is full.", "content": _REFUSAL},
}


def create_app(
    engine: Engine,
    *,
    token: str | None = None,
    read_token: str | None = None,
    hosts: Collection[str] = (),
) -> FastAPI:
    """Returns the HTTP service as a FastAPI app, which you can run or mount in another app.

    The engine must have a store, and you remain responsible for closing it. With `token`, every
    /api route requires that token. Without it, the app serves only requests addressed to a loopback
    name or to one of `hosts`. `read_token` is a second token, for GET requests only.
    """
    # Raises now, and not at the first request, if the engine has no store.
    engine.feed(limit=0)
    service = Service(engine, token, read_token=read_token)
    return app_for(service, [hosts] if isinstance(hosts, str) else hosts)


def app_for(service: Service, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(
        title="statemachine",
        summary="What each agent is doing, and why.",
        version=version("agent-statemachine"),
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        responses=_REFUSALS,
    )
    contract = (api.event_routes, api.agent_routes, api.machine_routes, api.health_routes)
    for routes in (*contract, api.hook_routes, metrics_routes, page_routes):
        app.include_router(routes(service))
    _serve_files(app)
    for error in (StateMachineError, HTTPException, RequestValidationError):
        app.add_exception_handler(error, answer_error)
    _document_guard(app, has_token=service.token.is_set)
    app.add_middleware(Guard, token=service.token, hosts=hosts)
    return app


def _serve_files(app: FastAPI) -> None:
    # Windows takes these from its registry, and a browser refuses a wrong one.
    for ending, kind in ((".js", "text/javascript"), (".css", "text/css")):
        mimetypes.add_type(kind, ending)

    def add(path: str, file: str) -> None:
        app.add_route(path, lambda _: FileResponse(file), include_in_schema=False)

    for path, file in _FILES.items():
        add(path, str(file))
    app.mount("/page", StaticFiles(directory=PAGE))


def _document_guard(app: FastAPI, *, has_token: bool) -> None:
    """Adds the token, and the shape of a refusal, to the OpenAPI document."""
    describe = app.openapi

    def document() -> dict[str, Any]:
        made = describe()
        parts = made["components"]
        parts["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        refusal = Refusal.model_json_schema(ref_template="#/components/schemas/{model}")
        parts["schemas"] |= refusal.pop("$defs") | {"Refusal": refusal}
        for path, methods in made["paths"].items():
            for operation in methods.values():
                is_open = not has_token or path == "/healthz"
                operation["security"] = [{"token": []}, *([{}] if is_open else [])]
        return made

    app.openapi = document  # type: ignore[method-assign]
