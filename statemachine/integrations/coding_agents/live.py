"""The sessions that a service hears of: their hooks as they come, and their files in between."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from statemachine.agents.registry import family_name
from statemachine.errors import StateMachineError, UnknownAgentError
from statemachine.integrations.coding_agents.session import Session, agent_of, open_runs
from statemachine.integrations.coding_agents.signs import Signs
from statemachine.integrations.fields import Json
from statemachine.integrations.office_events import fitted
from statemachine.integrations.recent import Recent
from statemachine.integrations.sources import CodingAgent
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming

_LOOK_EVERY_SECONDS = 0.5
# A session that is killed, or ends while we are down, says no goodbye.
_SILENT_FOR_MS = 24 * 3_600_000
_UNHEARD_FOR_MS = 3_600_000


class LiveSessions:
    """Times are in milliseconds. Each call but `watch` blocks on the store."""

    def __init__(self, engine: Engine, send: Callable[[list[Json]], object]) -> None:
        self._engine, self._send, self._lock = engine, send, Lock()
        self._sessions: Recent[str, tuple[Session, Signs]] = Recent()
        self._leaves_at: Recent[str, int] = Recent()

    def hear(self, program: str, payload: Json, now: int) -> None:
        agent = agent_of(program, payload)
        with self._lock:
            stored, known = None, self._sessions.get(agent)
            with suppress(UnknownAgentError):
                stored = self._engine.variables(agent)
            if not (known and (known[0].is_over or (stored and stored.get("linked", True)))):
                session = Session(program, agent, stored)
                known = self._sessions[agent] = session, Signs(session)
            self._leaves_at[agent] = now + _SILENT_FOR_MS
            # Gemini CLI notes a failure just before the hook that ends the turn.
            if program == "gemini":
                self._follow(*known, now)
            self._apply(known[0], payload, now)

    def recall(self, now: int) -> None:
        """Sessions from before this start are stale until they are heard from."""
        prefixes = tuple(f"{program}:" for program in CodingAgent)
        with self._lock:
            for agent in (snapshot.agent for snapshot in self._engine.snapshots()):
                if agent.startswith(prefixes) and agent not in self._leaves_at:
                    self._send([{"agent": agent, "event": "link.lost"}])
                    self._leaves_at[agent] = now + _UNHEARD_FOR_MS

    def look(self, now: int) -> None:
        for agent in list(self._leaves_at):
            with self._lock:
                if now >= self._leaves_at.get(agent, now + 1):
                    self._sessions.pop(agent, None)
                    self._leave(agent)
                elif (known := self._sessions.get(agent)) and not known[0].is_over:
                    self._follow(*known, now)

    async def watch(self, report: Callable[[str], None], stop: asyncio.Event) -> None:
        work, said = self.recall, ""
        while not stop.is_set():
            try:
                if family_name(self._engine.definition) == "office":
                    await asyncio.to_thread(work, real_time())
                    work = self.look
            except StateMachineError as error:
                if said != (said := str(error)):
                    report(said)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _LOOK_EVERY_SECONDS)

    def _follow(self, session: Session, signs: Signs, now: int) -> None:
        for sign in signs.read():
            self._apply(session, sign, now)

    def _apply(self, session: Session, payload: Json, now: int) -> None:
        try:
            self._commit(session.hear(now, payload))
        except StateMachineError:
            # It has run ahead of the office, so the next hook starts from what is stored.
            self._sessions.pop(session.agent, None)
            raise
        if session.is_over:
            self._leave(session.agent)

    def _leave(self, agent: str) -> None:
        """Ends the agent's runs and error before its removal, so that `person_released` is sent."""
        self._leaves_at.pop(agent, None)
        with suppress(UnknownAgentError):
            runs = open_runs(self._engine.variables(agent))
            ends = [Incoming(agent, "run.aborted", {"run": run}) for run in runs]
            self._commit([*ends, Incoming(agent, "error.cleared")])
            self._engine.remove(agent)

    def _commit(self, events: list[Incoming]) -> None:
        if events:
            office = self._engine.definition
            self._send([fitted(event._replace(at=None), office).to_dict() for event in events])
