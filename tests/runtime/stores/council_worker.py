"""Takes councils of five roles to their briefs for ever. Every worker sends the very same events.

It forks for each line of input, as `crash_worker` does.
"""

import itertools
import os
import random
import sys

from statemachine import Engine, load

COUNCIL = load("council")
ROLES = ["cto", "cfo", "legal", "ops", "sales"]


def sit(engine, number, chance):
    """In every third council one role never answers, so a timer ends it."""
    name, is_short = f"c{number}", number % 3 == 2
    asked = {"question": "Launch?", "roles": ROLES, "deadline": "300ms" if is_short else "1h"}
    engine.send(name, "council.convened", asked, id="convened")
    for role in chance.sample(ROLES[is_short:], 5 - is_short):
        if role == "legal":
            engine.send(f"{name}/task/{role}", "task.interrupted", id="lost")
        said = {"role_output": {"role": role, "verdict": "go"}}
        engine.send(f"{name}/task/{role}", "output.received", said, id="said")


def work(store, first):
    engine, chance = Engine(COUNCIL, store=store), random.Random(f"{sys.argv[2]} {first}")
    for number in itertools.count(first):
        sit(engine, number, chance)
        os.write(1, f"ack {number}\n".encode())


if __name__ == "__main__":
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os.write(1, f"pid {os.getpid()}\n".encode())
            work(sys.argv[1], int(line))
        os.waitpid(child, 0)
        os.write(1, b"dead 0\n")
