"""Sends numbered events for ever on the real clock, and acknowledges each that commits."""

import time

from statemachine import Engine, StoreError
from tests.runtime.stores.restarting import fork_for_each_line, send_concurrently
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

    def send(number):
        while True:
            try:
                return engine.send(f"agent{number % AGENTS}", "beat", id=f"{name}-{number}")
            except StoreError:
                time.sleep(0.02)

    send_concurrently(send, first)


if __name__ == "__main__":
    fork_for_each_line(work)
