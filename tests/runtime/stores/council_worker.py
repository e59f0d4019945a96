"""Takes councils of five roles to their briefs for ever. Every worker sends the same events."""

import itertools
import random

from statemachine import Engine, load
from tests.runtime.stores.restarting import acknowledge, fork_for_each_line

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


def work(store, name, first):
    engine, chance = Engine(COUNCIL, store=store), random.Random(f"{name} {first}")
    for number in itertools.count(first):
        sit(engine, number, chance)
        acknowledge(number)


if __name__ == "__main__":
    fork_for_each_line(work)
