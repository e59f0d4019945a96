"""HTTP, the event stream and the page. It needs the `server` extra."""

from statemachine.server.app import create_app

__all__ = ["create_app"]
