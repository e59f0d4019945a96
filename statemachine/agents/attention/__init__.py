"""The attention machine for a bot's own code: one call for each turn."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from statemachine.agents.attention.client import Attention, Turn

__all__ = ["Attention", "Turn"]

if not TYPE_CHECKING:
    # Loading any machine with functions imports its functions, and should not pay for the runtime.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from statemachine.agents.attention import client

        return getattr(client, name)
