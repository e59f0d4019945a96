"""Writes live traffic in the form that `run --from gateway` replays."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from statemachine import limits

_REMOVED = "<removed>"
_SECRET_KEY = re.compile(r"(token|password|secret|signature|api_?key|authorization)$", re.I)
# Where people's and models' words travel. Replay reads none of them.
_WORDS = frozenset(
    (
        "message", "messages", "text", "delta", "deltaText", "content", "args", "output", "result",
        "partialResult", "lastMessagePreview", "attachments", "env", "raw", "config", "speech",
    )
)  # fmt: skip


class Recorder:
    def __init__(
        self, path: Path, secrets: Iterable[str | None], report: Callable[[str], None]
    ) -> None:
        self._file = open(path, "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        self._secrets, self._report = list(filter(None, secrets)), report

    def write(self, now: int, **fields: object) -> None:
        if self._file.closed:
            return
        try:
            line = json.dumps({"t_ms": now} | {k: self._clean(v, 0) for k, v in fields.items()})
            self._file.write(f"{line}\n".encode())
        except OSError as error:
            self._report(f"Recording has stopped: {self._file.name}: {error.strerror}")
            self.close()

    def close(self) -> None:
        self._file.close()

    def _clean(self, value: object, depth: int) -> object:
        if depth > limits.NESTING:
            return _REMOVED
        if isinstance(value, list):
            return [self._clean(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {
                key: _REMOVED
                if key in _WORDS or _SECRET_KEY.search(key)
                else self._clean(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, _REMOVED)
        return value
