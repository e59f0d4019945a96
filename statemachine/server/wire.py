"""JSON in and out, and the one place where an error becomes an HTTP status."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from statemachine.errors import (
    InputError,
    PrunedError,
    RefusedError,
    StepError,
    StoreError,
    UnknownAgentError,
)
from statemachine.server import limits

_STATUSES = {InputError: 422, UnknownAgentError: 404, StepError: 409, StoreError: 503}


def answer(data: object, status: int = 200) -> Response:
    return Response(json.dumps(data), status, media_type="application/json")


def refusal(status: int, message: str) -> Response:
    response = answer({"error": message}, status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, PrunedError):
        return answer({"error": str(error), "cursor": error.cursor}, 410)
    if isinstance(error, RefusedError):
        return answer({"error": str(error), "refused": error.to_dict()}, 409)
    if faults := getattr(error, "errors", None):
        said = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in faults())
        return refusal(422, "; ".join(said))
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return refusal(next(statuses, 500), str(error))


async def read_json(request: Request, most: int = limits.BODY_BYTES) -> Any:
    too_large = HTTPException(413, f"the body is larger than {most:,} bytes")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
        return json.loads(body)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    except RecursionError:
        raise HTTPException(400, "the body is nested too deeply") from None
    except ValueError as error:
        hint = "; put several events in one list" if "Extra data" in str(error) else ""
        raise HTTPException(400, f"the body is not JSON: {error}{hint}") from None
