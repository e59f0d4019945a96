"""The sessions that a service hears of: their hooks as they come, and their files in between.

Nothing is remembered here. Each session's state is a checkpoint in the store, which is committed
with the events that it led to, and only if nobody else has changed it meanwhile. So a `serve` can
be killed at any moment, and several can share a store.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter

from statemachine.agents.registry import family_name
from statemachine.errors import (
    REFUSALS,
    ConflictError,
    DamagedAgentError,
    InputError,
    UnknownAgentError,
)
from statemachine.integrations.coding_agents import processes
from statemachine.integrations.coding_agents.files import ProgramFiles
from statemachine.integrations.coding_agents.hook import kept, spool_folder, this_host
from statemachine.integrations.coding_agents.session import Process, Session, SessionState, agent_of
from statemachine.integrations.fields import Json, digest, mapping, parsed
from statemachine.integrations.tracker import ABORTED
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine

_DRAIN_EVERY_SECONDS, _LOOK_EVERY_SECONDS = 0.1, 0.5
# A session whose own process cannot be watched may have ended without a word.
_SILENT_FOR_MS = 24 * 3_600_000
# How long hooks may trail a session's end.
_REMEMBER_MS = 600_000
_PREFIX = "session/"
_STATE = TypeAdapter(SessionState)


class LiveSessions:
    """Times are in milliseconds. `send` is as `Engine.send_all`. All but `watch` block."""

    def __init__(self, engine: Engine, send: Callable[..., object]) -> None:
        self._engine, self._send, self._lock = engine, send, Lock()
        self._files = ProgramFiles()
        # The latest thing that went wrong, for `watch` to report.
        self.trouble = ""

    def hear(self, program: str, payload: object, now: int) -> None:
        """Applies one payload, as the program gave it. Raises as `_changing` does at a refusal."""
        hook = kept(mapping(payload))
        agent = agent_of(program, hook)
        while True:
            with self._lock, suppress(ConflictError):
                saved = self._engine.checkpoints(_PREFIX + agent).get(_PREFIX + agent)
                with self._changing(program, agent, saved) as session:
                    self._apply(session, now, hook)
                return

    def drain(self, spool: Path) -> None:
        """Applies the spool's hooks, and deletes them.

        Each session's are one commit, so that no timer fires between two that are long past.
        """
        files = sorted(spool.glob("*.json"))
        if not files:
            return
        with self._lock:
            # Read before the files are, so that a file which another reader took is a conflict.
            saved = self._engine.checkpoints(_PREFIX)
            for (program, agent), hooks in _read_spool(files).items():
                with self._postponing():
                    with (
                        self._noting_refusal(agent),
                        self._changing(program, agent, saved.get(_PREFIX + agent)) as session,
                    ):
                        applied = set(session.state.spooled)
                        for file, (at, hook) in hooks.items():
                            if file.name not in applied:
                                self._apply(session, at, hook)
                        session.state.spooled = [file.name for file in hooks]
                    for file in hooks:
                        file.unlink(missing_ok=True)

    def catch_up(self, port: int) -> None:
        """Applies the hooks that came while no service ran. Call it before any timer fires."""
        # If it fails, `watch` tries again and says why.
        with suppress(Exception):
            if family_name(self._engine.definition) == "office":
                self.drain(Path(spool_folder(port)))

    def look(self, now: int) -> None:
        """Checks each session against its files and its process."""
        with self._lock:
            self._files.begin_round()
            saved = self._engine.checkpoints(_PREFIX).values()
            states = {written: _STATE.validate_json(written) for written in saved}
            by_age = sorted(states.values(), key=lambda state: state.heard)
            newest = {state.process: state.agent for state in by_age}
            for written, state in states.items():
                with self._postponing(), self._noting_refusal(state.agent):
                    if state.is_present:
                        with self._changing(state.program, state.agent, written) as session:
                            session.now = max(session.now, now)
                            self._check(session, is_newest=newest[state.process] == state.agent)
                    elif self._remove_if_ended(state) and now - state.heard >= _REMEMBER_MS:
                        self._send([], checkpoint=(_PREFIX + state.agent, written, None))

    async def watch(self, report: Callable[[str], None], stop: asyncio.Event, port: int) -> None:
        spool, said, look_at = Path(spool_folder(port)), "", 0.0
        while not stop.is_set():
            try:
                if family_name(self._engine.definition) == "office":
                    # The files tell of the present, so they wait until the hooks have caught up.
                    await asyncio.to_thread(self.drain, spool)
                    if time.monotonic() >= look_at:
                        await asyncio.to_thread(self.look, real_time())
                        look_at = time.monotonic() + _LOOK_EVERY_SECONDS
            # Whatever a program has left in its files, the service goes on and reports it.
            except Exception as error:
                self.trouble = str(error)
            if self.trouble != said:
                report(said := self.trouble)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _DRAIN_EVERY_SECONDS)

    @contextmanager
    def _postponing(self) -> Iterator[None]:
        """Leaves for the next round a session that cannot be saved now, so that others go on."""
        try:
            yield
        except ConflictError:
            pass
        except DamagedAgentError as error:
            self.trouble = str(error)

    @contextmanager
    def _noting_refusal(self, agent: str) -> Iterator[None]:
        try:
            yield
        except REFUSALS as error:
            self.trouble = f"Skipped events of {agent}: {error}"

    @contextmanager
    def _changing(self, program: str, agent: str, saved: str | None) -> Iterator[Session]:
        """Gives a session, and then commits its events with its state. Raises ConflictError.

        If the office refuses an event, all else is committed before that error is raised.
        """
        session = Session(_STATE.validate_json(saved) if saved else SessionState(program, agent))
        yield session
        if saved is None:
            # An earlier release, or a replay, may have left runs that no hook will end.
            stored = self._variables(agent)
            tied = mapping(stored.get("approval_run")) | mapping(stored.get("question_run"))
            for run in sorted({*stored.get("runs", ()), *tied.values()} - {t.id for t in session}):
                session.send(agent, ABORTED, run=run)
        written = _STATE.dump_json(replace(session.state, runs=list(session))).decode()
        events = [event.to_dict() for event in session.take()]
        refusal = None
        if events or written != saved:
            refusal = self._commit(events, _PREFIX + agent, saved, written)
        self._remove_if_ended(session.state)
        if refusal:
            raise refusal

    def _commit(self, events: list[Json], name: str, old: str | None, new: str) -> Exception | None:
        """Sends the events and moves the checkpoint. Returns the error of a refused event."""
        with suppress(*REFUSALS):
            self._send(events, checkpoint=(name, old, new))
            return None
        refusal = None
        for number, event in enumerate(events):
            # A crash before the checkpoint moves leads to the same events again, with these ids.
            id_ = digest(old, number, event)
            try:
                self._send([event | {"id": id_}], checkpoint=(name, old, old))
            except REFUSALS as error:
                refusal = error
        self._send([], checkpoint=(name, old, new))
        return refusal

    def _apply(self, session: Session, now: int, hook: Json) -> None:
        state, name = session.state, hook["hook_event_name"]
        if state.program == "codex" and name == "PermissionRequest":
            hook = hook | {"is_automatic": self._files.is_reviewed_by_a_model(hook)}
        # Only the transcript may say that the turn which this hook closes has failed.
        if name in ("SessionEnd", "UserPromptSubmit", "BeforeAgent", "AfterAgent"):
            session.now = max(session.now, now)
            self._files.check_ending(session, hook)
        pid = mapping(hook.get("process")).get("pid")
        earlier = _local_process(state) if name == "SessionStart" else None
        if earlier and pid not in (None, earlier.pid) and _has_died(earlier, state):
            # It has been resumed in another process, before `look` could see the first one end.
            session.now = max(session.now, now)
            session.abort_all()
        session.hear(now, hook)

    def _check(self, session: Session, *, is_newest: bool) -> None:
        state, files = session.state, self._files
        if not self._variables(state.agent):
            # Someone has removed the agent. It comes back with its next hook.
            for run in session:
                session.forget(run)
            state.is_present = False
            return
        files.check_transcripts(session)
        status = files.check_status(session) if state.program == "claude-code" else ""
        process = _local_process(state)
        if process and _has_died(process, state):
            session.leave(clears_error=False)
            return
        if process and state.program != "claude-code":
            processes.notice_approved_commands(session, process.pid)
        if process and (
            status not in ("", "idle") or any(run.calls or run.waits for run in session)
        ):
            self._keep_alive(session)
        if process and not process.is_shared:
            # The person has moved on to another session in this process, and no hook said so.
            if not (is_newest or status) and all(run.is_prompt for run in session):
                session.leave(clears_error=True)
        elif session.now - state.heard >= _SILENT_FOR_MS and not self._needs_person(state.agent):
            session.leave(clears_error=False)

    def _keep_alive(self, session: Session) -> None:
        """Reports progress, or the office would show a silent run as degraded, and then drop it."""
        params = self._engine.definition.params
        limits = [params[name].default for name in ("silent_after", "lost_after") if name in params]
        for run in session:
            if limits and session.now - run.reported_at >= min(limits) / 3:
                session.progress(run)

    def _remove_if_ended(self, state: SessionState) -> bool:
        """Removes an ended session's agent, unless it needs a person. Says if it is gone."""
        if state.is_present or self._needs_person(state.agent):
            return False
        with suppress(UnknownAgentError):
            if self._variables(state.agent):
                self._engine.remove(state.agent, keep_history=True)
        return True

    def _needs_person(self, agent: str) -> bool:
        with suppress(UnknownAgentError):
            return self._engine.snapshot(agent).meta.get("needs_person") is not None
        return False

    def _variables(self, agent: str) -> Json:
        with suppress(UnknownAgentError):
            return self._engine.variables(agent)
        return {}


def _local_process(state: SessionState) -> Process | None:
    """Only a process on this host can be watched."""
    return state.process if state.process and state.process.host == this_host() else None


def _has_died(process: Process, state: SessionState) -> bool:
    return not processes.is_alive(process.pid, state.program, state.heard)


def _read_spool(files: list[Path]) -> dict[tuple[str, str], dict[Path, tuple[int, Json]]]:
    """By program and agent, each file's time and hook. A file that is no hook is deleted."""
    found = defaultdict[tuple[str, str], dict[Path, tuple[int, Json]]](dict)
    for file in files:
        try:
            record = parsed(file.read_bytes())
            program, hook = record["program"], mapping(record["hook"])
            at = int(file.name.partition("-")[0]) // 1_000_000
            found[program, agent_of(program, hook)][file] = at, hook
        except (FileNotFoundError, KeyError, ValueError, InputError):
            file.unlink(missing_ok=True)
    return found
