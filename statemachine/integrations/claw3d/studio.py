"""Polls Claw3D Studio, which keeps the standup and the task board to itself."""

import asyncio
from contextlib import suppress

import httpx

from statemachine import limits
from statemachine.errors import StoreError
from statemachine.integrations.claw3d.answers import Answers
from statemachine.integrations.fields import Json, parsed
from statemachine.integrations.host import Host
from statemachine.integrations.live import Reconnecting, SourceError
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time

TOKEN_VARIABLE = "STUDIO_ACCESS_TOKEN"
POLL_SECONDS = 2.0
_ANSWER_SECONDS = 15
_MEETING, _TASKS = "/api/office/standup/meeting", "/api/task-store"


class Studio(Reconnecting):
    name = "studio"

    def __init__(
        self, url: str, token: str | None, recorder: Recorder | None, others: list[Reconnecting]
    ) -> None:
        """`others` are the service's other sources, each of which restores its own agents."""
        super().__init__(url, token)
        self._recorder, self._others = recorder, others
        self._answers = Answers()
        self._recorded: dict[str, Json] = {}
        # Stale agents that Studio did not mark so. Its return says nothing of their links.
        self._lost_elsewhere: set[str] = set()

    def own_agents(self) -> Json:
        held = self._answers.agents - self._lost_elsewhere
        return dict.fromkeys((held | self._lost()) - self._followed_by_others())

    async def resume(self, host: Host, saved: Json | None) -> None:
        for agent, variables in (await host.stored()).items():
            self._answers.assume(agent, variables)
        # An earlier release saved nothing.
        await super().resume(host, dict.fromkeys(self._answers.agents) if saved is None else saved)
        await self._find_lost_elsewhere(host)

    def went_down(self, host: Host) -> None:
        lost_for_good = self._lost_elsewhere - self._followed_by_others()
        self.set_links(host, self._answers.agents - lost_for_good, is_up=False)

    async def follow(self, host: Host) -> None:
        headers = {"cookie": f"studio_access={self._secret}"} if self._secret else {}
        async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=None) as client:
            while True:
                meeting = await self._get(client, _MEETING, "meeting")
                tasks = await self._get(client, _TASKS, "tasks")
                host.send(self._answers.read(real_time(), meeting | tasks))
                await self._find_lost_elsewhere(host)
                self.set_links(host, self._lost(), is_up=True)
                self.came_up(host, self.address)
                await asyncio.sleep(POLL_SECONDS)

    def _lost(self) -> set[str]:
        return {agent for agent, is_up in self._links.items() if not is_up}

    def _followed_by_others(self) -> set[str]:
        return {agent for source in self._others for agent in source.own_agents()}

    async def _find_lost_elsewhere(self, host: Host) -> None:
        with suppress(StoreError):
            held = await host.stored(self._answers.agents - self._lost())
            self._lost_elsewhere = {agent for agent in held if held[agent].get("linked") is False}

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
