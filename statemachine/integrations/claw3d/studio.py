"""Polls Claw3D Studio, which keeps the standup and the task board to itself."""

import asyncio

import httpx

from statemachine import limits
from statemachine.integrations.claw3d.answers import Answers
from statemachine.integrations.fields import Json, parsed
from statemachine.integrations.live import Host, Reconnecting, SourceError
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time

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
        self._answers = Answers()
        self._recorded: dict[str, Json] = {}

    async def run(self, host: Host) -> None:
        for agent, variables in (await host.stored()).items():
            self._answers.assume(agent, variables)
            # An agent that our last stop left stale may be held no longer, as when its meeting
            # timed out. But if there is another source, it may be that one's, which may be down.
            is_ours = self._is_only_source or agent in self._answers.agents
            if is_ours and variables.get("linked") is False:
                self._links[agent] = False
        await super().run(host)

    def went_down(self, host: Host) -> None:
        self.set_links(host, self._answers.agents, is_up=False)

    async def follow(self, host: Host) -> None:
        headers = {"cookie": f"studio_access={self._secret}"} if self._secret else {}
        async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=None) as client:
            while True:
                meeting = await self._get(client, _MEETING, "meeting")
                tasks = await self._get(client, _TASKS, "tasks")
                known = self._answers.agents.union(self._links)
                host.send(self._answers.read(real_time(), meeting | tasks))
                self.set_links(host, known | self._answers.agents, is_up=True)
                self.came_up(host, self.address)
                await asyncio.sleep(POLL_SECONDS)

    async def _get(self, client: httpx.AsyncClient, path: str, key: str) -> Json:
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
        if self._recorder and answer != self._recorded.get(path):
            self._recorder.write(real_time(), method="GET", path=path, response=answer)
        self._recorded[path] = answer
        return {key: answer[key]}
