"""What every live source has in common: its health, its agents' links, and a back-off."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from urllib.parse import urlsplit

from statemachine.errors import InputError, StateMachineError, StoreError
from statemachine.integrations.fields import Json
from statemachine.integrations.host import Host
from statemachine.runtime.events import Incoming

_SAVE_EVERY_SECONDS = 1.0
FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 30.0


class SourceError(StateMachineError):
    """The other program refused us, or made no sense. `wait` is how long it asked us to."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class Source(ABC):
    name: str
    connected = False
    detail = "Connecting"
    address = ""

    @property
    def address_hash(self) -> str:
        """An address may hold a secret, so the store gets only this."""
        return sha256(ascii(self.address).encode()).hexdigest()[:16]

    async def catch_up(self, host: Host) -> None:
        """Sends the events that it has kept from the downtime. No overdue timer has fired yet."""
        return

    @abstractmethod
    async def run(self, host: Host) -> None:
        """Sends events until it is cancelled."""


class Reconnecting(Source):
    """A source that tries again for ever, and says once why it is down.

    The office does not record which source an agent or a wait came from, and a store may be shared.
    So each source keeps `own_agents` in a checkpoint, and after a restart settles only those.
    """

    def __init__(self, address: str, secret: str | None = None) -> None:
        self.address, self._secret = address, secret
        self._retry = FIRST_RETRY_SECONDS
        # For each agent that `set_links` was given, whether the office now takes it to be linked.
        self._links: dict[str, bool] = {}
        self._saved: Json | None = None

    @abstractmethod
    async def follow(self, host: Host) -> None:
        """Calls `came_up` once all is well, and raises when it no longer is."""

    @abstractmethod
    def went_down(self, host: Host) -> None:
        """Marks the source's agents stale."""

    def own_agents(self) -> Json:
        """Its agents, each with what it needs to know of that agent after a restart."""
        return dict.fromkeys(self._links)

    async def resume(self, host: Host, saved: Json | None) -> None:
        """Takes up the `own_agents` of the last process, if one has saved any."""
        for agent, variables in (await host.stored(saved or ())).items():
            self._links.setdefault(agent, variables.get("linked") is not False)

    def set_links(self, host: Host, agents: Iterable[str], *, is_up: bool) -> None:
        """Marks these agents live or stale. One that is marked so already is sent nothing."""
        changed = sorted(agent for agent in agents if self._links.get(agent) != is_up)
        self._links |= dict.fromkeys(changed, is_up)
        host.send(Incoming(agent, "link.restored" if is_up else "link.lost") for agent in changed)

    def came_up(self, host: Host, detail: str) -> None:
        self._retry = FIRST_RETRY_SECONDS
        self._change(host, True, detail)

    async def run(self, host: Host) -> None:
        checkpoint = f"source/{self.name}/{self.address_hash}"
        self._saved = await host.load(checkpoint)
        await self.resume(host, self._saved)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_for_ever(host))
                while True:
                    with suppress(StoreError):
                        await host.restore_waits()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_SAVE_EVERY_SECONDS):
                            await host.has_new_wait.wait()
                    host.has_new_wait.clear()
                    await self._save(host, checkpoint)
        finally:
            await self._save(host, checkpoint)

    async def _save(self, host: Host, checkpoint: str) -> None:
        if (agents := self.own_agents()) != self._saved:
            with suppress(StoreError):
                await host.save(checkpoint, agents)
                self._saved = agents

    async def _follow_for_ever(self, host: Host) -> None:
        while True:
            asked = 0.0
            try:
                await self.follow(host)
            # Whatever another program does to us, the service goes on and says what happened.
            except Exception as error:
                asked = min(error.wait, LAST_RETRY_SECONDS) if isinstance(error, SourceError) else 0
                cause = _describe(error).removeprefix(f"{self.address}: ")
                self._change(host, False, f"{self.address}: {cause}")
            finally:
                self.went_down(host)
            await asyncio.sleep(max(asked, self._retry * random.uniform(0.8, 1)))
            self._retry = min(self._retry * 2, LAST_RETRY_SECONDS)

    def _change(self, host: Host, connected: bool, detail: str) -> None:
        detail = (detail.replace(self._secret, "…") if self._secret else detail)[:500]
        if (connected, detail) != (self.connected, self.detail):
            host.report(f"{self.name} is {'up' if connected else 'down'}: {detail}")
        self.connected, self.detail = connected, detail


def _describe(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, StateMachineError):
        if isinstance(cause, ConnectionRefusedError):
            return "nothing is listening there"
        cause = cause.__cause__ or cause.__context__
    return str(error) or ("no answer in time" if "Timeout" in repr(error) else repr(error))


def checked_url(url: str, plain: str) -> str:
    """A URL with the scheme `plain` or its secure twin. A bare host and port gets the first."""
    url = url.strip() if "://" in url else f"{plain}://{url.strip()}"
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in (plain, f"{plain}s") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError(f"expected an address such as {plain}://127.0.0.1:PORT")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InputError("give the address alone; a token goes in the environment")
    return parts.geturl().rstrip("/")
