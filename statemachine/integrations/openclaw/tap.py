"""Passes the frames of all of one gateway's live sockets to one translator and one recorder."""

import hashlib
import ssl
from collections.abc import Iterable

from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Origin

from statemachine import limits
from statemachine.integrations.fields import Json, mapping, text
from statemachine.integrations.host import Host
from statemachine.integrations.live import SourceError
from statemachine.integrations.openclaw.kept_fields import kept
from statemachine.integrations.openclaw.translator import WAIT_LISTS, Translator
from statemachine.integrations.recent import Recent
from statemachine.integrations.recorder import Recorder
from statemachine.runtime.clocks import real_time


def dial(url: str, origin: str | None = None, *, pinned: bool = False) -> connect:
    """With `pinned`, any certificate passes here, and the caller must use `check_certificate`."""
    trust = None
    if pinned:
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    # No proxy from the environment: it would be handed the token, even for a loopback address.
    return connect(
        url,
        origin=Origin(origin) if origin else None,
        proxy=None,
        max_size=limits.GATEWAY_LINE_BYTES,
        ping_interval=None,
        close_timeout=1,
        **({"ssl": trust} if trust else {}),  # type: ignore[arg-type]
    )


def check_certificate(socket: ClientConnection, fingerprint: str) -> None:
    certificate = socket.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
    if (found := hashlib.sha256(certificate).hexdigest()) != fingerprint:
        raise SourceError(f"its certificate has the fingerprint {found}, and not the pinned one")


class Tap:
    def __init__(self, host: Host, recorder: Recorder | None) -> None:
        self.host, self._recorder = host, recorder
        self.translator = Translator()
        self._polls: Recent[tuple[str, str], Json] = Recent()
        self._last_lists: dict[str, object] = {}
        # The `waits_by_agent` of the last process.
        self.earlier_waits: Json = {}

    async def take_up(self, agents: Iterable[str]) -> None:
        """Lets the gateway settle stored runs, but only its own agents': a store may be shared."""
        if new := set(agents) - self.translator.agents:
            stored = await self.host.stored(new)
            # A relayed frame may have named one of them while the store was read.
            for agent in sorted(stored.keys() - self.translator.agents):
                await self._assume(agent, stored[agent])

    async def _assume(self, agent: str, variables: Json) -> None:
        """A host may have assigned runs and asked things too, which are not the gateway's."""
        runs = list(variables.get("runs", ()))
        if runs and (assigned := await self.host.runs_named_in(agent, "run.assign")):
            # The gateway may carry out an assigned run under the same id.
            assigned -= await self.host.runs_named_in(agent, "run.started")
            runs = [run for run in runs if run not in assigned]
        waits = [*variables.get("approvals", ()), *variables.get("questions", ())]
        earlier = mapping(self.earlier_waits.get(agent))
        families = {wait: earlier[wait] for wait in waits if wait in earlier}

        def own(name: str) -> list[str]:
            ties = variables.get(f"{name}_run", {})
            stored = variables.get(f"{name}s", ())
            return [wait for wait in stored if wait in families or ties.get(wait) in runs]

        self.translator.assume(agent, runs, own("approval"), own("question"), families)

    def frame(self, conn: str, direction: str, frame: Json) -> None:
        now = real_time()
        if self._recorder:
            for way, told in self._worth_recording(conn, direction, frame):
                self._recorder.write(now, conn=conn, dir=way, frame=kept(told))
        self.host.send(self.translator.frame(now, conn, direction, frame))

    def closed(self, conn: str) -> None:
        now = real_time()
        if self._recorder:
            self._recorder.write(now, conn=conn, dir="close")
        self.host.send(self.translator.closed(now, conn))

    def advance(self) -> None:
        self.host.send(self.translator.advance(real_time()))

    def _worth_recording(self, conn: str, direction: str, frame: Json) -> list[tuple[str, Json]]:
        """Waits are polled every second, so a poll is left out unless its answer is new."""
        key = conn, str(frame.get("id"))
        if direction == "out" and text(frame.get("method")) in WAIT_LISTS:
            self._polls[key] = frame
            return []
        if frame.get("type") != "res" or not (poll := self._polls.pop(key, None)):
            return [(direction, frame)]
        is_new = self._last_lists.get(poll["method"]) != frame.get("payload")
        self._last_lists[poll["method"]] = frame.get("payload")
        return [("out", poll), (direction, frame)] if is_new else []
