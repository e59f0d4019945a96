"""Each output as a signed POST, as standardwebhooks.com specifies."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from statemachine.errors import InputError
from statemachine.integrations.notices.receiver import TIMEOUT_SECONDS, DeliveryError, Receiver
from statemachine.records import Step
from statemachine.runtime.engine import Engine

SECRET_VARIABLE = "STATEMACHINE_WEBHOOK_SECRET"
_LONGEST_RETRY_AFTER_SECONDS = 3600


class Webhook(Receiver):
    def __init__(self, url: str, secret: str | None) -> None:
        self._url, self._signer = _checked_url(url), Signer(_key(secret))
        super().__init__("webhook", url)
        # The cursor and the place in its step of the last output that was taken.
        self._taken = (0, 0)

    @contextmanager
    def running(self, engine: Engine, report: Callable[[str], None]) -> Iterator[None]:
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)
        with self._client, super().running(engine, report):
            yield

    def read(self, step: Step) -> None:
        for place, output in enumerate(step.outputs):
            if (step.cursor, place) > self._taken:
                data = output.to_dict() | {"machine": step.machine, "cursor": step.cursor}
                message = {"type": output.output, "timestamp": data["at"], "data": data}
                body = json.dumps(message, sort_keys=True, separators=(",", ":"))
                # Made of the record alone, so that any worker, at any time, gives the same id.
                id_ = "msg_" + sha256(f"{place}.{body}".encode()).hexdigest()[:32]
                with self.attempt():
                    self._post(id_, body)
                self._taken = (step.cursor, place)

    def _post(self, id_: str, body: str) -> None:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id_,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(id_, now, body),
        }
        try:
            answer = self._client.post(self._url, content=body, headers=headers)
        except httpx.TimeoutException:
            raise DeliveryError(f"no answer in {TIMEOUT_SECONDS} s") from None
        except httpx.ConnectError as error:
            cause = str(error).replace(self._url.host, "…")
            raise DeliveryError(f"cannot connect: {cause}") from None
        except httpx.HTTPError as error:
            # Its text may quote the answer, and the answer may quote the URL.
            raise DeliveryError(f"no sound answer ({type(error).__name__})") from None
        if not answer.is_success:
            asked = answer.headers.get("retry-after", "")
            wait = min(float(asked), _LONGEST_RETRY_AFTER_SECONDS) if asked.isdecimal() else 0
            raise DeliveryError(f"it answered with the status {answer.status_code}", wait)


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
        if key := b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    raise InputError(
        f"set {SECRET_VARIABLE} to a base64 key, such as whsec_$(openssl rand -base64 32)"
    )
