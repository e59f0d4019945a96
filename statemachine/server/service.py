"""What the routes share."""

from collections.abc import Sequence

from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.integrations.live import Source
from statemachine.integrations.notices.receiver import Receiver
from statemachine.runtime.engine import Engine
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
        self.sessions = LiveSessions(engine, self.inbox.send)
