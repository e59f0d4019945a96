"""Random machines with timers, children, messages, commands and faults, and days for them."""

import json
import random

from statemachine import load

STATES = ["s0", "s1", "s2", "s3"]
ROOTS = ["a", "b", "c"]
HEAD = {"reasons": ["r"], "reason": "r", "vars": {"n": "int", "share": "float", "cool": "timer"}}


def _actions(chance, *, talks):
    choices = [
        "n += 1",
        "n = 0",
        "cool.start(7s)",
        {"emit": "told", "data": {"n": "{n}"}},
        # It fails for one value in four.
        "share = 1 / (n % 4 - 3)",
    ]
    if talks:
        choices.append({"send": "ping", "to": chance.choice(ROOTS), "data": {"n": "{n}"}})
    return chance.sample(choices, chance.randint(0, 2))


def _states(chance, triggers, *, talks):
    states = {}
    for name in STATES:
        moves = []
        for trigger in chance.sample(triggers, 3):
            move = {"on": trigger, "to": chance.choice(STATES)}
            # A message that answers a message could go round for ever.
            move["do"] = _actions(chance, talks=talks and trigger != "ping")
            if chance.random() < 0.4:
                move["when"] = chance.choice(["n % 2 == 0", "not cool.running", "n < 3"])
            moves.append(move)
        if chance.random() < 0.6:
            move = {"after": chance.choice([5, 10, 30]), "to": chance.choice(STATES)}
            moves.append(move | {"do": _actions(chance, talks=talks)})
        states[name] = {"transitions": moves}
    return states


def random_machine(seed, folder):
    """Odd seeds have children, and one seed in three sends to other families."""
    chance, talks = random.Random(seed), seed % 3 == 0
    events = {name: {"n": "int?"} for name in ("go", "stop", "ping")}
    common = HEAD | {"events": events, "outputs": {"told": {"n": "int"}}}
    child = common | {"machine": "child"}
    child["states"] = _states(chance, ["go", "stop", "ping"], talks=False)
    child["states"]["s3"] = {"type": "final"}
    (folder / "child.yaml").write_text(json.dumps(child))
    parent = common | {"machine": "parent", "commands": {"ask": {"fields": {"n": "int?"}}}}
    parent["states"] = states = _states(chance, ["go", "stop", "ping", "ask"], talks=talks)
    parent["ignore"] = [{"on": "stop", "when": "n == 1"}]
    parent["refuse"] = [{"on": "ask", "when": "cool.running"}]
    states["s2"]["defer"] = ["go"]
    if seed % 2:
        states["s0"]["invoke"] = {"id": "k", "machine": "child.yaml"}
        for trigger in ("done.invoke.k", "error.invoke.k", "k.told"):
            states["s0"]["transitions"].append({"on": trigger, "to": chance.choice(STATES)})
    (folder / "parent.yaml").write_text(json.dumps(parent))
    return load(folder / "parent.yaml")


def random_day(seed, definition, length=60):
    chance, now = random.Random(seed), 1000
    agents = ROOTS + [f"{root}/k" for root in ROOTS if definition.invokes]
    for _ in range(length):
        now += chance.choice([0, 0, 1, 5, 12, 40])
        event = chance.choice(["go", "stop", "ping", "ask"] * 4 + ["unknown"])
        data = chance.choice([None, {"n": 2}] * 8 + [{"n": "two"}])
        at = now - chance.choice([0] * 9 + [20])
        yield {"at": at, "agent": chance.choice(agents), "event": event, "data": data}
