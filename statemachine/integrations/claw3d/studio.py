"""Polls Claw3D Studio, which keeps the standup and the task board to itself."""

import asyncio

import httpx

from statemachine import limits
from statemachine.integrations.claw3d.standup import Standup
from statemachine.integrations.claw3d.tasks import BlockedTasks
from statemachine.integrations.fields import Json, parsed
from statemachine.integrations.live import Host, Reconnecting, SourceError
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming

TOKEN_VARIABLE = "STUDIO_ACCESS_TOKEN"
POLL_SECONDS = 2.0
_ANSWER_SECONDS = 15
_MEETING, _TASKS = "/api/office/standup/meeting", "/api/task-store"


class Studio(Reconnecting):
    name = "studio"

    def __init__(
        self, url: str, token: str | None, recorder: Recorder | None, *, is_only_source: bool
    ) -> None:
        super().__init__(url, token)
        self._recorder, self._is_only_source = recorder, is_only_source
        self._standup, self._tasks = Standup(), BlockedTasks()
        self._answers: dict[str, Json] = {}
        self._vouched_for: set[str] = set()
        self._stale: set[str] = set()

    async def run(self, host: Host) -> None:
        for agent, meetings in (await host.stored("meetings")).items():
            self._standup.assume(agent, meetings)
        for agent, blockers in (await host.stored("blockers")).items():
            self._tasks.assume(agent, blockers)
        # An agent that our last stop left stale may be held no longer, as when its meeting timed
        # out. But if there is another source, the agent may be that one's, which may be down.
        stale = {agent for agent, up in (await host.stored("linked")).items() if up is False}
        self._stale = stale if self._is_only_source else stale & self._held
        await super().run(host)

    def went_down(self, host: Host) -> None:
        """Only agents that Studio holds in a meeting or blocked depend on it."""
        host.send(Incoming(agent, "link.lost") for agent in sorted(self._held - self._stale))
        self._stale |= self._held
        self._vouched_for.clear()

    @property
    def _held(self) -> set[str]:
        return self._standup.agents | self._tasks.agents

    async def follow(self, host: Host) -> None:
        headers = {"cookie": f"studio_access={self._secret}"} if self._secret else {}
        async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=None) as client:
            while True:
                meeting = await self._get(client, _MEETING, "meeting")
                tasks = await self._get(client, _TASKS, "tasks")
                held, now = self._held, real_time()
                host.send(self._standup.seen(now, meeting) + self._tasks.seen(now, tasks))
                back = (held | self._held | self._stale) - self._vouched_for
                host.send(Incoming(agent, "link.restored") for agent in sorted(back))
                self._vouched_for |= back
                self._stale.clear()
                self.came_up(host, self.address)
                await asyncio.sleep(POLL_SECONDS)

    async def _get(self, client: httpx.AsyncClient, path: str, key: str) -> object:
        body = bytearray()
        async with (
            asyncio.timeout(_ANSWER_SECONDS),
            client.stream("GET", self.address + path) as got,
        ):
            if got.status_code in (401, 403, 429):
                # Ten failures in a minute would lock the user's own browser out too.
                raise SourceError(f"it refused us ({got.status_code}); check {TOKEN_VARIABLE}", 30)
            if got.status_code != 200:
                raise SourceError(f"{path} answered {got.status_code}")
            async for chunk in got.aiter_bytes():
                body += chunk
                if len(body) > limits.GATEWAY_LINE_BYTES:
                    raise SourceError(f"{path} gave over {limits.GATEWAY_LINE_BYTES:,} bytes")
        if key not in (answer := parsed(bytes(body))):
            raise SourceError(f"{path} gave no '{key}'; is this Claw3D Studio?")
        if self._recorder and answer != self._answers.get(path):
            self._recorder.write(real_time(), method="GET", path=path, response=answer)
        self._answers[path] = answer
        return answer[key]
