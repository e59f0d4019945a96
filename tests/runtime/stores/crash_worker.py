"""Sends numbered events for ever on the real clock, and prints each number once it is acknowledged.

It imports and loads first, then forks for each line of input, so that a restart costs no start-up.
"""

import itertools
import os
import sys
import time

from statemachine import Engine, StoreError
from tests.support import machine

AGENTS = 7
PULSE = machine("""
    events: {beat: {}}
    vars: {beats: int, armed: int, fired: int}
    meta: {beats: "{beats}", fired: "{fired}"}
    record: [{on: beat, do: [beats += 1]}]
    states:
      rest: {transitions: [{on: beat, to: tense, do: [armed += 1]}]}
      tense: {transitions: [{after: 3ms, to: rest, do: [fired += 1]}]}
""")


def work(store, name, first):
    engine = Engine(PULSE, store=store)
    for number in itertools.count(first):
        while True:
            try:
                engine.send(f"agent{number % AGENTS}", "beat", id=f"{name}-{number}")
                break
            except StoreError:
                time.sleep(0.02)
        os.write(1, f"ack {number}\n".encode())


if __name__ == "__main__":
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os.write(1, f"pid {os.getpid()}\n".encode())
            work(sys.argv[1], sys.argv[2], int(line))
        os.waitpid(child, 0)
        os.write(1, b"dead 0\n")
