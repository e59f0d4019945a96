"""The service as one live source sees it: where its events go, and what the store holds."""

import asyncio
import json
from collections.abc import Callable, Iterable
from contextlib import suppress

from statemachine.errors import ConflictError, DamagedAgentError, UnknownAgentError
from statemachine.integrations.fields import Json, parsed
from statemachine.integrations.tracker import (
    ABORTED,
    APPROVAL,
    BLOCKER,
    DEPENDENCY,
    FAILED,
    FINISHED,
    QUESTION,
    WaitKind,
)
from statemachine.kernel.state import NEVER
from statemachine.runtime.clocks import real_time
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming
from statemachine.runtime.repeats import is_start
from statemachine.runtime.stores.step_log import Selection
from statemachine.times import parse_duration

_LATEST_STEPS = 1_000
_WAIT_KINDS: dict[str | None, WaitKind] = {
    event: kind
    for kind in (APPROVAL, QUESTION, BLOCKER, DEPENDENCY)
    for event in (kind.begins, kind.ends)
}


class Host:
    """`put` never waits for the store. The async methods read and write the store on a thread."""

    def __init__(
        self, engine: Engine, put: Callable[[Iterable[Json]], None], report: Callable[[str], None]
    ) -> None:
        self.engine, self._put, self.report = engine, put, report
        # By agent, kind and id: the event that began each open wait, and when the wait lapses.
        self._waits: dict[tuple[str, WaitKind, object], tuple[Incoming, float]] = {}
        self._cursor: int | None = None
        # Set when a wait is sent, for the source to save at once that the wait is its own.
        self.has_new_wait = asyncio.Event()

    def send(self, events: Iterable[Incoming]) -> None:
        events = list(events)
        for event in events:
            if (kind := _WAIT_KINDS.get(event.event)) and event.data:
                key = event.agent, kind, event.data.get(kind.field)
                if event.event == kind.begins:
                    self._waits[key] = event, self._lapse_time(event, kind)
                    self.has_new_wait.set()
                else:
                    self._waits.pop(key, None)
            elif event.event in (FINISHED, ABORTED, FAILED) and event.data:
                self._withdraw(event.agent, event.data.get("run"))
        self._put(event.to_dict() for event in events)

    async def restore_waits(self) -> None:
        """Sends each agent that has started since the last call the open waits that it lacks.

        A source sends a wait only once, so an agent that was deleted would return without it.
        """
        received, now = await asyncio.to_thread(self._waits_of_started_agents), real_time()
        self._waits = {key: wait for key, wait in self._waits.items() if wait[1] > now}
        self._put(
            _repeated(event, lapses - now)
            for (agent, kind, wait), (event, lapses) in self._waits.items()
            if agent in received and (kind, wait) not in received[agent]
        )

    async def stored(self, agents: Iterable[str] | None = None) -> dict[str, Json]:
        return await asyncio.to_thread(stored_variables, self.engine, agents)

    async def runs_named_in(self, agent: str, event: str) -> set[object]:
        """The runs in the agent's latest steps for one event, unless it was refused."""
        wanted = Selection("newest", agent=agent, event=event, most=_LATEST_STEPS)
        steps = await asyncio.to_thread(lambda: list(self.engine._log.select(wanted)))
        return {step.data.get("run") for step in steps if not step.refused}

    async def load(self, name: str) -> Json | None:
        """A checkpoint that `save` wrote, if there is one."""
        found = await asyncio.to_thread(self.engine.checkpoints, name)
        return parsed(found[name]) if name in found else None

    async def save(self, name: str, value: Json) -> None:
        """Sets a checkpoint, whatever another worker has put there."""

        def write() -> None:
            while True:
                old = self.engine.checkpoints(name).get(name)
                with suppress(ConflictError):
                    self.engine.send_all([], checkpoint=(name, old, json.dumps(value)))
                    return

        await asyncio.to_thread(write)

    def _lapse_time(self, event: Incoming, kind: WaitKind) -> float:
        usual = self.engine.definition.params.get("approval_time")
        if given := (event.data or {}).get("expires_in"):
            return (event.at or real_time()) + parse_duration(given)
        if usual and kind in (APPROVAL, QUESTION):
            return (event.at or real_time()) + int(usual.default)
        return NEVER

    def _withdraw(self, agent: str, run: object) -> None:
        """The office ends a run's waits with the run, so no source sends their ends."""
        for key, (event, _) in list(self._waits.items()):
            if event.agent == agent and (event.data or {}).get("run") == run:
                del self._waits[key]

    def _waits_of_started_agents(self) -> dict[str, set[tuple[WaitKind, object]]]:
        """For each agent that has started since the last call, the waits that it has heard of."""
        received: dict[str, set[tuple[WaitKind, object]]] = {}
        after, self._cursor = self._cursor, self.engine.cursor()
        if self._waits and after is not None:
            for step in self.engine._log.select(Selection("cursor", after)):
                if is_start(step):
                    received[step.agent] = set()
                elif step.agent in received and (kind := _WAIT_KINDS.get(step.event)):
                    received[step.agent].add((kind, step.data.get(kind.field)))
        return received


def stored_variables(engine: Engine, agents: Iterable[str] | None = None) -> dict[str, Json]:
    """The variables of those of `agents` that exist. By default, of every agent."""
    found = {}
    for agent in [it.agent for it in engine.snapshots()] if agents is None else agents:
        with suppress(UnknownAgentError, DamagedAgentError):
            found[agent] = engine.variables(agent)
    return found


def _repeated(event: Incoming, left: float) -> Json:
    """It has no id, since the store may remember the ids that the deleted agent received."""
    expiry = {} if left == NEVER else {"expires_in": left / 1000}
    return Incoming(event.agent, event.event, {**(event.data or {}), **expiry}).to_dict()
