"""Writes live traffic in the form that `run --from gateway` replays."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from statemachine import limits
from statemachine.integrations.claw3d import answers

_REMOVED = "<removed>"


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
            # A gateway's frames arrive here already cut down.
            cleaned = {
                key: self._clean(value, answers.FIELDS if key == "response" else None)
                for key, value in fields.items()
            }
            line = json.dumps({"t_ms": now} | cleaned)
            self._file.write(f"{line}\n".encode())
        except OSError as error:
            self._report(f"Recording has stopped: {self._file.name}: {error.strerror}")
            self.close()

    def close(self) -> None:
        self._file.close()

    def _clean(self, value: object, only: frozenset[str] | None, depth: int = 0) -> object:
        if depth > limits.NESTING:
            return _REMOVED
        if isinstance(value, list):
            return [self._clean(item, only, depth + 1) for item in value]
        if isinstance(value, dict):
            return {
                key: self._clean(item, only, depth + 1)
                for key, item in value.items()
                if only is None or key in only
            }
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, _REMOVED)
        return value
