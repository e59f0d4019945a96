"""Each output as a signed POST, as standardwebhooks.com specifies."""

import asyncio
import json
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from http import HTTPStatus

import httpx
from anyio.from_thread import start_blocking_portal
from standardwebhooks.webhooks import Webhook as Signer

from statemachine.errors import InputError
from statemachine.integrations.notices.outbox import OFF, Entry
from statemachine.integrations.notices.receiver import (
    TIMEOUT_SECONDS,
    DeliveryError,
    Receiver,
    split_name,
)
from statemachine.records import Step
from statemachine.runtime.consumers import NotYetError
from statemachine.runtime.engine import Engine

SECRET_VARIABLE = "STATEMACHINE_WEBHOOK_SECRET"
_SHORTEST_KEY = 24
_LONGEST_RETRY_AFTER_SECONDS = 3600
# A message that is refused this many times in a row is set aside.
_REFUSALS = 4
# Past this many, the fault is not in the messages. The rest wait in the step log, in order.
MOST_SET_ASIDE = 1000
_NOT_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
# Only the status counts. A short body is still read, since that keeps the connection open.
_LONGEST_BODY = 64 * 1024
_BODY_SECONDS = 0.25


class Webhook(Receiver):
    def __init__(self, address: str, secret: str | None) -> None:
        name, url = split_name(address)
        self._url, self._signer = _checked_url(url), Signer(_key(secret))
        super().__init__("webhook", name, url)
        # The ids of the current step's outputs that were taken or set aside. A cursor would not do,
        # since a database that has gone back gives the same ones out again.
        self._done: set[str] = set()
        self._refusals = 0

    @contextmanager
    def running(self, engine: Engine, report: Callable[[str], None]) -> Iterator[None]:
        # httpx limits each read, so only cancellation can limit an answer that trickles in.
        self._client = httpx.AsyncClient(timeout=None)
        with (
            start_blocking_portal() as self._portal,
            self._portal.wrap_async_context_manager(self._client),
            super().running(engine, report),
        ):
            yield

    def read(self, step: Step) -> None:
        for place, output in enumerate(step.outputs):
            data = output.to_dict() | {"machine": step.machine, "cursor": step.cursor}
            message = {"type": output.output, "timestamp": data["at"], "data": data}
            body = json.dumps(message, sort_keys=True, separators=(",", ":"))
            # Made of the record alone, so that any worker, at any time, gives the same id.
            id_ = "msg_" + sha256(f"{place}.{body}".encode()).hexdigest()[:32]
            if id_ not in self._done:
                self._post_in_order(id_, body, step.cursor)
                self._done.add(id_)
                self._refusals = 0
        self._done.clear()

    def deliver(self, key: str, entry: Entry) -> None:
        self._post(key, entry.content["body"], self._engine.consumers()[self.name])

    def _post_in_order(self, id_: str, body: str, cursor: int) -> None:
        """Returns once the message is taken or set aside. Until then, later ones wait."""
        if self.is_off(self._outbox.get(OFF)):
            raise NotYetError(1)
        try:
            self._post(id_, body, cursor - 1)
        except DeliveryError as error:
            self._refusals = self._refusals + 1 if error.is_refusal else 0
            if self._refusals >= _REFUSALS and len(self._outbox.all()) < MOST_SET_ASIDE:
                self._outbox.put(id_, Entry({"body": body}, None, self._refusals, str(error)))
                self._report(f"{self.name} set {id_} aside; 'statemachine notices' lists it")
            elif error.retry_after:
                raise NotYetError(error.retry_after) from None
            else:
                raise

    def _post(self, id_: str, body: str, read_up_to: int) -> None:
        with self.attempt():
            answer = self._answer_to(id_, body)
            if answer.is_success:
                return
            status = answer.status_code
            problem = f"it answered with the status {status}"
            if status == HTTPStatus.GONE:
                self.turn_off(read_up_to, problem)
                raise DeliveryError(problem, retry_after=1)
            asked = answer.headers.get("retry-after", "")
            wait = min(float(asked), _LONGEST_RETRY_AFTER_SECONDS) if asked.isdecimal() else 0
            is_refusal = answer.is_client_error and status not in _NOT_REFUSALS and not wait
            raise DeliveryError(problem, wait, is_refusal=is_refusal)

    def _answer_to(self, id_: str, body: str) -> httpx.Response:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id_,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(id_, now, body),
        }
        request = self._client.build_request("POST", self._url, content=body, headers=headers)
        try:
            return self._portal.call(self._exchange, request)
        except TimeoutError:
            raise DeliveryError(f"no answer in {TIMEOUT_SECONDS} s") from None
        except httpx.ConnectError as error:
            cause = str(error).replace(self._url.host, "…")
            raise DeliveryError(f"cannot connect: {cause}") from None
        except (httpx.HTTPError, OSError) as error:
            # Its text may quote the answer, and the answer may quote the URL.
            raise DeliveryError(f"no sound answer ({type(error).__name__})") from None

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            answer = await self._client.send(request, stream=True)
        with suppress(OSError, httpx.HTTPError):
            async with asyncio.timeout(_BODY_SECONDS):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _LONGEST_BODY:
                        break
        await answer.aclose()
        return answer


def _checked_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            # The resolver does this at each attempt, and fails on a name such as `a..b`.
            url.host.encode("idna")
            return url
    raise InputError("expected a URL such as https://example.com/hook")


def _key(secret: str | None) -> bytes:
    """The library skips characters that are not base64, and so would sign with another key."""
    with suppress(ValueError):
        text = (secret or "").removeprefix("whsec_").rstrip("=")
        key = b64decode(text + "=" * (-len(text) % 4), validate=True)
        if len(key) >= _SHORTEST_KEY:
            return key
    raise InputError(
        f"set {SECRET_VARIABLE} to a base64 key of at least {_SHORTEST_KEY} bytes,"
        " such as whsec_$(openssl rand -base64 32)"
    )
