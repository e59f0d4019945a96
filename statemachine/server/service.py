"""What the routes share."""

import asyncio
from collections.abc import Sequence
from functools import partial

from fastapi import HTTPException

from statemachine.agents.registry import family_name
from statemachine.diagram.frames import render_svg
from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.integrations.live import Source
from statemachine.integrations.notices.receiver import Receiver
from statemachine.runtime.engine import Engine
from statemachine.server.drawer import Drawer
from statemachine.server.feed import Feed
from statemachine.server.guard import Token, check_tokens
from statemachine.server.inbox import Inbox
from statemachine.server.library import Library


class Service:
    receivers: Sequence[Receiver] = ()

    def __init__(
        self,
        engine: Engine,
        token: str | None,
        sources: Sequence[Source] = (),
        read_token: str | None = None,
    ) -> None:
        check_tokens(token, read_token)
        self.engine, self.sources = engine, sources
        self.token = Token(token, read_token)
        self.inbox, self.feed, self.library = Inbox(engine), Feed(engine), Library(engine)
        self.drawer = Drawer()
        self.sessions = LiveSessions(engine, self.inbox.send)

    def require_family(self, family: str) -> None:
        """Checked at each request, since an edit may take the machine into another family."""
        if family_name(definition := self.engine.definition) != family:
            raise HTTPException(404, f"the machine '{definition.name}' is not an {family}")

    async def diagram(self, agent: str, *, card: bool) -> str:
        snapshot = await asyncio.to_thread(self.engine.snapshot, agent)
        definition = self.engine.definition_of(agent)
        return await self.drawer.run(partial(render_svg, definition, snapshot, card=card))
