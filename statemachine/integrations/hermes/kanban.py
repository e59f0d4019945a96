"""Writes to a board through Hermes' own command.

That command exits with 0 when it refuses, so every write is confirmed by reading the board.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from hashlib import sha256
from os import PathLike
from pathlib import Path

from statemachine.agents.delegation.extraction import read_envelope
from statemachine.agents.delegation.packet import ESCALATE, Packet
from statemachine.errors import InputError, StoreError, quoted
from statemachine.integrations.fields import Json, mapping
from statemachine.integrations.hermes.board.database import board_path, decoded, open_board
from statemachine.integrations.hermes.machines import delegation_machine

# Hermes shows a worker no more of a body than this.
_LONGEST_BODY = 8 * 1024
# Linux takes no argument longer than 128 KB.
_LONGEST_ARGUMENT_BYTES = 120_000
_TIMEOUT_SECONDS = 60
# The events that a block may give, each with the status that it leaves.
_BLOCKS = {"blocked": "blocked", "block_loop_detected": "triage", "dependency_wait": "todo"}
# Keys on existing boards were made from a body that ends so. Every key is, whatever topics the
# role is given, so that a retry finds its task after the topics have changed.
_TOPICS_IN_KEYS = (
    "budget, strategy, permissions, public exposure, risk appetite or long-term direction;"
    " to `orchestrator` for routing, context, workspace ownership or artifact shape."
)


def task_body(packet: Packet, params: Mapping[str, object] | None = None) -> str:
    body = packet.to_markdown(on_board=True, machine=delegation_machine(), params=params)
    if len(body) > _LONGEST_BODY:
        raise InputError(
            f"the packet is {len(body) - _LONGEST_BODY:,} characters longer than Hermes shows a"
            " worker; move some of it to a file, and name that under artifacts"
        )
    return body


def default_key(title: str, body: str, assignee: str, parents: Iterable[str] = ()) -> str:
    """The same request, made again, finds the same task."""
    keyed = _without_topics(body) + ESCALATE + _TOPICS_IN_KEYS
    request = json.dumps([title.strip(), keyed, assignee.strip().lower(), sorted(parents)])
    return f"statemachine-{sha256(request.encode()).hexdigest()[:24]}"


def _without_topics(body: str) -> str:
    return body.rsplit(ESCALATE, 1)[0]


class Kanban:
    """Writes to a Hermes Kanban board by running the `hermes` command.

    `path` is the board's file, and defaults to the one that Hermes would use. `params` are the
    delegation machine's, whose topics each role is given. Invalid arguments raise InputError before
    anything runs. Each write is checked by reading the board. If it had no effect, StoreError is
    raised with Hermes' message.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        hermes: str | None = None,
        params: Mapping[str, object] | None = None,
    ) -> None:
        self._params = params
        self.path = (board_path() if path is None else Path(path).expanduser()).absolute()
        search = os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", "")))
        self._hermes = hermes or shutil.which("hermes", path=search) or "hermes"

    def create(
        self,
        title: str,
        packet: object,
        *,
        assignee: str,
        key: str | None = None,
        parents: Iterable[str] = (),
    ) -> str:
        """Creates a task from a packet, and returns its id.

        If `key` already belongs to the same task, returns that task's id. If it belongs to a
        different task, raises StoreError.
        """
        body, parents = task_body(Packet.read(packet), self._params), list(parents)
        key = key or default_key(title, body, assignee, parents)
        options = {"body": body, "assignee": assignee, "idempotency-key": key}
        said = self._run(
            "create", [*options.items(), *(("parent", name) for name in parents)], title
        )
        found = self._rows("tasks", "idempotency_key = ? AND status != 'archived'", key)
        if not found:
            raise self._refusal(f"create {quoted(title)}", said)
        task = found[0]
        asked = title.strip(), _without_topics(body)
        if (task["title"], _without_topics(task["body"] or "")) != asked:
            raise StoreError(
                f"the key {quoted(key)} belongs to {task['id']}, which is another task"
            )
        return str(task["id"])

    def comment(self, task: str, text: str, *, author: str | None = None) -> None:
        """Adds a comment to a task."""
        self._write("comment", [("author", author)], task, text, gives={"commented"})
        if not self._rows("task_comments", "task_id = ? AND body = ?", task, text.strip()):
            raise self._refusal(f"comment on {task}", "")

    def block(self, task: str, reason: object, *, kind: str | None = None) -> str:
        """Blocks a task. `reason` is text, or an envelope whose verdict is `blocked`.

        Returns the task's new status. That is `blocked`, or `triage` for a second block of the same
        kind, or `todo` for the kind `dependency`.
        """
        if not isinstance(reason, str):
            envelope = read_envelope(reason)
            if envelope.verdict != "blocked":
                raise InputError(f"a {envelope.verdict} completes a task, and cannot block it")
            reason = json.dumps({"role_output": envelope.model_dump(exclude_defaults=True)})
        # Hermes would leave a comment saying BLOCKED, and then refuse.
        if (status := self._row(task)["status"]) not in ("ready", "running"):
            raise StoreError(f"{task} is {status}; only a ready or running task can be blocked")
        event = self._write("block", [("kind", kind)], task, reason, gives=_BLOCKS)
        return _BLOCKS[event["kind"]]

    def unblock(self, task: str, reason: str | None = None) -> None:
        """Unblocks a task. If the block carried an escalation, this also answers it."""
        if (status := self._row(task)["status"]) not in ("blocked", "scheduled"):
            raise StoreError(f"{task} is {status}; only a blocked task can be unblocked")
        self._write("unblock", [("reason", reason)], task, gives={"unblocked"})

    def complete(self, task: str, role_output: object) -> None:
        """Completes a task, and saves the role's envelope in its metadata."""
        envelope = read_envelope(role_output)
        metadata = envelope.to_dict()
        summary = envelope.summary or f"{envelope.role}: {envelope.verdict}"
        options = [("summary", summary), ("metadata", json.dumps(metadata, ensure_ascii=False))]
        event = self._write("complete", options, task, gives={"completed"})
        runs = self._rows("task_runs", "id = ?", event["run_id"])
        stored = mapping(decoded(runs[0]["metadata"]) if runs else None)
        if stored.get("role_output") != metadata["role_output"]:
            raise StoreError(f"{task} was completed, but not with this envelope")

    def _rows(self, table: str, where: str, *args: object) -> list[Json]:
        with open_board(self.path) as board:
            return board.rows(table, where, *args)

    def _row(self, task: str) -> Json:
        if found := self._rows("tasks", "id = ?", _checked(task)):
            return found[0]
        raise InputError(f"there is no task {quoted(task)} on {self.path}")

    def _write(
        self,
        verb: str,
        options: Iterable[tuple[str, str | None]],
        task: str,
        *words: str,
        gives: Iterable[str],
    ) -> Json:
        """Gives the new event that shows the write to have happened."""
        self._row(task)
        earlier = self._rows("task_events", "task_id = ?", task)
        said = self._run(verb, options, task, *words)
        last = max((event["id"] for event in earlier), default=0)
        for event in self._rows("task_events", "task_id = ? AND id > ? ORDER BY id", task, last):
            if event["kind"] in gives:
                return event
        raise self._refusal(f"{verb} {task}", said)

    def _run(self, verb: str, options: Iterable[tuple[str, str | None]], *words: str) -> str:
        """With `--name=value` and `--`, no text can pass for an option."""
        given = [f"--{name}={_checked(value)}" for name, value in options if value is not None]
        command = [self._hermes, "kanban", verb, *given, "--", *map(_checked, words)]
        try:
            done = subprocess.run(
                command,
                # This outranks every other way of choosing a board, so we read the one written.
                env=os.environ | {"HERMES_KANBAN_DB": str(self.path)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                encoding="utf-8",
                errors="replace",
            )
        except subprocess.TimeoutExpired:
            return f"it gave no answer in {_TIMEOUT_SECONDS} s"
        except OSError as error:
            raise StoreError(
                f"cannot run {self._hermes}: {error.strerror}; pip install hermes-agent"
            ) from None
        return done.stderr.strip().rpartition("\n")[2]

    def _refusal(self, what: str, said: str) -> StoreError:
        return StoreError(f"Hermes did not {what}: {said or 'the board shows no change'}")


def _checked(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"expected text that is not empty, found {quoted(text)}")
    encoded = text.encode(errors="replace")
    if len(encoded) > _LONGEST_ARGUMENT_BYTES:
        raise InputError(f"{quoted(text)} is longer than {_LONGEST_ARGUMENT_BYTES:,} bytes")
    if "\0" in text or encoded.decode() != text:
        raise InputError(f"{quoted(text)} holds a character that no command can be given")
    return text
