"""The attention machine for a bot's own code: one call for each turn.

Start with `client.py`. `functions.py` has the host functions that attention.yaml declares, which
read words with the help of `names.py` and `quotations.py`.
"""

from typing import TYPE_CHECKING

from statemachine.agents.attention.quotations import own_words

if TYPE_CHECKING:
    from statemachine.agents.attention.client import Attention, Turn

__all__ = ["Attention", "Turn", "own_words"]

if not TYPE_CHECKING:
    # Loading any machine with functions imports its functions, and should not pay for the runtime.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from statemachine.agents.attention import client

        return getattr(client, name)
