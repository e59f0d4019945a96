"""Random machines whose timers last a few milliseconds, so that every timing can be listed."""

from random import Random

import pytest

from statemachine.analysis.lint.guards import Guards
from statemachine.analysis.lint.paths import Paths
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.loader import load_data
from statemachine.kernel.step import Kernel
from tests.support import rounds

EVENTS = ("e", "f")
LEAVES = ("a", "b", "c", "d", "x", "y")
GUARDS = ("t.running", "t.done", "u.done", "flag", "ids", "len(ids) > 1", "active('x')")
ACTIONS = (
    "t.start(2ms)", "t.start(3ms)", "u.start(3ms)", "u.start(0ms)", "t.stop()", "flag = not flag",
    "ids.add('p', 2ms)", "ids.add('q', 4ms)", "ids.discard('p')",
)  # fmt: skip


def random_rule(random):
    rule = {"to": random.choice((*LEAVES, "both", "inner", "again"))}
    if random.random() < 0.3:
        rule["after"] = f"{random.randint(1, 4)}ms"
    else:
        rule["on"] = random.choice((*EVENTS, *EVENTS, "t.expired", "ids.expired"))
    tests = [
        random.choice(("", "not ")) + random.choice(GUARDS) for _ in range(random.randint(0, 2))
    ]
    rule |= {"when": random.choice((" and ", " or ")).join(tests)} if tests else {}
    return rule | {"do": random.sample(ACTIONS, random.randint(0, 2))}


def random_machine(seed):
    random = Random(seed)

    def state(**keys):
        return {"transitions": [random_rule(random) for _ in range(random.randint(0, 2))], **keys}

    inner = state(states={"again": {"type": "history"}, "c": state(), "d": state()})
    regions = {"inner": inner, "side": state(states={"x": state(), "y": state()})}
    claims = {
        f"{kind}_{leaf}": {kind: f"active('{leaf}')"}
        for leaf in LEAVES
        for kind in ("never", "always_reachable")
    }
    document = {
        "machine": "m",
        "reasons": ["r"],
        "reason": "r",
        "events": dict.fromkeys(EVENTS),
        "vars": {"t": "timer", "u": "timer", "flag": "bool", "ids": "set"},
        "record": [{"on": event, "do": random.sample(ACTIONS, 1)} for event in EVENTS],
        "states": {"a": state(), "b": state(), "both": state(type="parallel", states=regions)},
        "properties": claims | {"never_race": {"never": "t.done and u.running and len(ids) > 0"}},
    }
    return load_data(document, "m.yaml")


def every_state(kernel):
    """Each state with its deadlines counted from now, and the states one move on."""

    def key(state):
        t, u, flag, ids = state.values
        timers = [due - state.now if isinstance(due, int) else due for due in (t, u)]
        members = sorted((name, due - state.now) for name, (due, _) in ids.items())
        pending = [(item.key, item.deadline - state.now) for item in state.pending]
        return repr((timers, flag, members, pending, state.active, state.history))

    def following(state):
        if kernel.timers.earliest(state) <= state.now:
            state.deadline = state.now
            return [kernel.expire(state)]
        sent = [kernel.step(state, event, {}, state.now) for event in EVENTS]
        return [*sent, state.successor(state.now + 1)]

    start = kernel.start(0)
    states, edges, taken, waiting = {key(start): start}, {}, set(), [start]
    while waiting:
        state = waiting.pop()
        edges[key(state)] = []
        for new in following(state):
            taken.update(move.transition for move in new.moves)
            edges[key(state)].append(key(new))
            if states.setdefault(key(new), new) is new:
                waiting.append(new)
    return states, edges, taken


def all_lead_to(goals, edges):
    while more := {key for key in edges.keys() - goals if goals.intersection(edges[key])}:
        goals = goals | more
    return goals == edges.keys()


@pytest.mark.parametrize("seed", range(rounds(30, 80)))
def test_verdicts_and_warnings_agree_with_trying_every_millisecond(seed):
    definition = random_machine(seed)
    states, edges, taken = every_state(Kernel(definition))
    truth = {
        "never_race": not any(
            s.values[0] == "done" and isinstance(s.values[1], int) and s.values[3]
            for s in states.values()
        )
    }
    for leaf in LEAVES:
        inside = {
            key
            for key, state in states.items()
            if leaf in map(definition.label, state.configuration.leaves)
        }
        truth |= {
            f"never_{leaf}": not inside,
            f"always_reachable_{leaf}": all_lead_to(inside, edges),
        }
    for verdict in verify(definition, max_steps=10**6, runs=0).verdicts:
        expected = {"holds" if truth[verdict.claim.property.name] else "fails"}
        expected |= {"undecided"} if verdict.claim.kind == "always_reachable" else set()
        assert verdict.outcome in expected, verdict.claim.property.name

    guards = Guards(definition)
    list(guards.findings())
    assert not taken & {rule.id for rule in guards.dead}
    leaves = {leaf for state in states.values() for leaf in state.configuration.leaves}
    assert leaves <= Paths(definition, guards.dead).reached
