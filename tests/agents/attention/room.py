"""One social context on a manual clock. The bot is clanky, or clank."""

from functools import cache

from statemachine import load
from statemachine.agents.attention import Attention
from tests.support import Agent


@cache
def definition():
    return load("attention")


class Room(Agent):
    def __init__(self, *, admits=None, interrupts=None, store=None, **params):
        params = {"names": ["clanky", "clank"], **params}
        super().__init__(definition(), "room", params=params, store=store)
        self.attention = Attention(self.engine, admits=admits, interrupts=interrupts)

    def write(self, author, text="and another thing", **flags):
        return self.attention.text("room", author, text, **flags)

    def say(self, speaker, text="and another thing", **options):
        return self.attention.voice("room", speaker, text, **options)

    def answer(self, author):
        self.attention.replied("room", author)

    def surface(self, surface):
        return self.attention.surface_thought("room", surface)

    def emitted(self, name):
        """Each output's seconds since the start, with its data."""
        start = self.snapshots[0].updated_at
        return [
            ((output.at - start).total_seconds(), dict(output.data))
            for output in self.outputs
            if output.output == name
        ]

    @property
    def modes(self):
        return self.now.meta["text"], self.now.meta["voice"]


class Judge:
    """A classifier with one answer, which notes what it was asked."""

    def __init__(self, answer):
        self.answer, self.asked = answer, []

    def __call__(self, context, speaker, text):
        self.asked.append((context, speaker, text))
        return self.answer
