"""Turns a second through the attention machine, with 50,000 contexts in one process."""

import cProfile
import itertools
import pstats
import resource
import statistics
import sys
import time

from statemachine import Engine, ManualClock, load
from statemachine.agents.attention import Attention
from tests.benchmarks.figures import spread

CONTEXTS = 50_000
NAMES = ["clanky", "clank", "sparky bot"]
# Who speaks, their words, and whether the bot answers. Each context is at its own place in this.
CONVERSATION = [
    ("alice", "did anyone look at the failing build this morning?", False),
    ("bob", "yes, it is the cache again: https://ci.example.com/runs/4812", False),
    ("alice", "hey clanky, how do I clear it?", True),
    ("alice", "and will that slow down the next run", False),
    ("carol", "lunch in ten minutes 🍜", False),
    ("bob", "ok", False),
    ("carol", "I asked clanky about that yesterday and it was right", False),
    ("alice", "fine by me, see you all there", False),
]


def text_turn(attention, context, author, words, answered):
    attention.text(context, author, words)
    if answered:
        attention.replied(context, author)


def voice_turn(attention, context, speaker, words, answered):
    attention.voice(context, speaker, words, started_ago=2)
    if answered:
        attention.engine.send(context, "speech.started")
        attention.engine.send(context, "speech.finished")


def rate(surfaces, rounds=8, profile=None, count=CONTEXTS):
    """Ten seconds pass after each round. Timers and replies cost time, but are not turns."""
    clock = ManualClock()
    attention = Attention(Engine(load("attention"), params={"names": NAMES}, clock=clock))
    contexts = [(f"channel-{n}", surfaces[n // 8 % len(surfaces)]) for n in range(count)]
    spent = []
    for number in range(rounds + 1):
        lines = itertools.islice(itertools.cycle(CONVERSATION), number, None)
        if profile and number == 1:
            profile.enable()
        started = time.process_time()
        for (context, turn), line in zip(contexts, lines, strict=False):
            turn(attention, context, *line)
        clock.advance(10)
        spent.append(time.process_time() - started)
    # The first round starts the agents.
    return count / statistics.mean(spent[1:])


def main():
    for name, surfaces in [
        ("text", [text_turn]),
        ("voice", [voice_turn]),
        ("text and voice", [text_turn, voice_turn]),
    ]:
        rates = spread(rate(surfaces) for _ in range(3))
        print(f"{name}, {CONTEXTS:,} contexts: {rates} turns/s", flush=True)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")


if __name__ == "__main__":
    if "--profile" in sys.argv:
        profiler = cProfile.Profile()
        rate([text_turn, voice_turn], rounds=1, profile=profiler)
        pstats.Stats(profiler).sort_stats("tottime").print_stats(25)
    else:
        main()
