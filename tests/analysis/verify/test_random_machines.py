"""No verdict and no proof contradicts trying every event at every millisecond."""

# ruff: noqa: E501  (a machine reads best whole)

from collections import Counter
from itertools import product
from random import Random

import pytest

from statemachine.analysis.symbolic.bdd import UnprovableError
from statemachine.analysis.verify.claims import (
    ClaimCompiler,
    Condition,
    event_step,
    first_step,
    timer_step,
)
from statemachine.analysis.verify.clock import FreeCalendars
from statemachine.analysis.verify.induction.prover import Prover
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.loader import load_data
from statemachine.definition.model import DEFERRED
from statemachine.kernel.step import Kernel
from tests.analysis.verify.test_against_brute_force import all_lead_to
from tests.support import rounds

# Each theme has its own variables, so that no machine has too many states to list.
THEMES = {
    "timers": {
        "vars": {"t": "timer", "u": "timer", "ids": "set", "mood": "str?"},
        "guards": ("t.running", "t.done", "u.done", "ids", "len(ids) > 1", "mood == 'up'", "t.paused", "any(x == 'q' for x in ids)"),
        "actions": (
            "t.start(2ms)", "u.start(1ms)", "u.start(0ms)", "t.stop()", "ids.add('p', 1ms)", "ids.add('q', 2ms)",
            "ids.discard('p')", "ids.clear()", "mood = 'up'", "mood = 'down' if flag else None", "t.pause()", "t.resume()",
            {"for_each": "ids", "do": ["flag = not flag"]},
            {"for_each": "ids", "do": [{"if": "item == 'q'", "do": ["ids.discard(item)", "flag = true"]}]},
        ),
        "observed": ("before(t.running)", "changed(len(ids) > 1)", "changed(t.done)", "'p' in ids"),
        "triggers": ("t.expired", "ids.expired"),
    },
    "ids": {
        "vars": {"ids": "set", "owner": "str?", "ties": "map[str, str]"},
        "fields": {"who": "str"},
        "guards": ("ids", "len(ids) > 1", "owner is None", "owner == 'a'", "'a' in ids", "default(owner, 'z') in ids", "ties.get('a') == owner", "ties"),
        "field_guards": ("event.who == owner", "event.who in ids", "event.who == 'a'", "(event.who in ties and ties[event.who] == 'a')"),
        "actions": (
            "ids.clear()", "owner = None", "ids.discard('a')", "owner = [x for x in ids][0] if ids else None", "ties.clear()",
            {"for_each": "ties", "do": [{"if": "ties[item] == owner", "do": ["ids.discard(item)", "ties.discard(item)"]}]},
        ),
        "field_actions": ("owner = event.who", "ids.add(event.who)", "ids.discard(event.who)", "ties['a'] = event.who"),
        "observed": ("changed(owner)", "before('a' in ids)", "changed(len(ids))", "before(owner) == 'a'"),
    },
    "numbers": {
        "vars": {"n": "int", "m": "int", "share": "float"},
        "fields": {"size": {"type": "int", "min": 0, "max": 3}},
        "guards": ("n > 1", "n <= m", "n == 2", "n + 1 < m", "share >= 0.5", "share > 0.5", "m - n > 1", "n % 2 == 0"),
        "field_guards": ("event.size > n", "event.size == 1", "event.size < 2"),
        "actions": ("n = min(n + 1, 3)", "n = max(n - 1, 0)", "m = n", "n = 3 - n", "m = 0", "share = 0.5", "share = 0.75 if flag else 0.25"),
        "field_actions": ("n = event.size", "m = event.size"),
        "observed": ("n > before(n)", "changed(m)", "n > 3", "m < 0", "emitted('said', output.loud)"),
    },
    "work": {
        "vars": {"t": "timer"},
        "calendars": {"open": {"zone": "UTC", "hours": ["Mon-Fri 09:00-17:00"]}},
        "tasks": {"job": {"returns": "bool"}},
        "guards": ("open", "t.running", "t.done"),
        "actions": ("t.start(2ms)", "t.stop()", "flag = open"),
        "observed": ("changed(open)", "before(open)"),
        "triggers": ("open.began", "open.ended", "t.expired", "done.invoke.work", "error.invoke.work"),
    },
    "clock": {
        "vars": {"since": "time?"},
        "guards": ("since is None", "(since is not None and now - since > 1ms)", "(since is not None and now - since < 1ms)"),
        "unobservable": 2,
        "actions": ("since = now", "since = now", "since = None"),
    },
}  # fmt: skip
EVENTS = ("e", "f", "g", "ask")
VALUES = {"who": ("a", "b", "c"), "size": range(4), "result": (False, True), "error": ("no",)}
GUARDS = ("flag", "flag", "active('b')", "active('x')", "active('d')")
ACTIONS = ("flag = not flag", "flag = false", {"emit": "said", "data": {"loud": "{flag}"}})
OBSERVED = (
    "active('c')", "snapshot.state == 'x'", "snapshot.reason == 'odd'", "emitted('said')", "refused()",
    "snapshot.meta.level == 'low'", "changed(flag)", "left('a')", "moved('a', 'c')", "entered('y')", "left('x')",
    "changed(snapshot.state)", "entered('d')", "active('y')",
)  # fmt: skip
_MOST_STATES = 1_500


def random_machine(seed):
    random = Random(seed)
    pick, theme = random.choice, THEMES[list(THEMES)[seed % len(THEMES)]]
    guards, actions = (*GUARDS, *theme["guards"]), (*ACTIONS, *theme["actions"])
    timeless = guards[: len(guards) - theme.get("unobservable", 0)]
    triggers = (*EVENTS, *EVENTS, "*", *theme.get("triggers", ()))

    def test(pool, most):
        return " and ".join(pick(("", "not ")) + pick(pool) for _ in range(random.randint(1, most)))

    def sometimes(share, **keys):
        return keys if random.random() < share else {}

    def own(on, key):
        return theme.get(key, ()) * 2 if on in EVENTS else ()

    def rule(on=None, **keys):
        on = pick(triggers) if on is None else on
        do = [pick((*actions, *own(on, "field_actions"))) for _ in range(random.randint(1, 2))]
        when = test((*guards, *own(on, "field_guards")), 2)
        return {"on": on} | sometimes(0.4, when=when) | sometimes(0.6, do=do) | keys

    def move(targets=("a", "b", "c", "d", "again", "a", "b", "both", "end")):
        keys = {"to": pick(targets)} | sometimes(0.2, reason="odd")
        if (chance := random.random()) < 0.15:
            return rule([], after="2ms", **keys)
        if chance < 0.3:
            return rule(
                [],
                when=f"flag and {pick(timeless)}",
                do=["flag = false", pick(actions[2:])],
                **keys,
            )
        if chance < 0.4:
            return rule()
        return rule(pick(("ring", None, None, None)), **keys)

    def state(**keys):
        moves = [move() for _ in range(random.randint(1, 3))]
        return (
            {"transitions": moves}
            | sometimes(0.2, entry=[pick(actions[1:])])
            | sometimes(0.2, exit=[pick(actions[1:])])
            | keys
        )

    def claim():
        picked = pick(({}, {}, {}, {"on": pick(triggers)}, {"except": pick(EVENTS)}))
        pool = (
            *timeless,
            *OBSERVED,
            *theme.get("observed", ()),
            *own(picked.get("on"), "field_guards"),
        )
        return {"never": test(pool, 3)} | picked

    inside = {
        "again": {"type": pick(("history", "deep_history"))},
        "c": state(),
        "d": state(meta={"level": "low"}),
    }
    both = {"states": inside}
    if random.random() < 0.3:
        side = {"p": {"transitions": [move(["q"])]}, "q": {"type": "final"}}
        both = {"type": "parallel", "states": {"inner": both, "side": {"states": side}}}
        both["transitions"] = [rule("done.state.side", to="a")] if random.random() < 0.5 else []
    fields = theme.get("fields", {})
    document = {
        "machine": "m", "reasons": ["r", "odd"], "reason": "r", "meta": {"level": "high"},
        "events": dict.fromkeys(EVENTS[:3], fields), "commands": {"ask": {"fields": fields}},
        "outputs": {"said": {"loud": "bool"}}, "vars": {"flag": "bool", **theme["vars"]},
        "refuse": [{"on": "ask", "when": test(guards, 1)}][: pick((0, 1))],
        "ignore": [{"on": pick(triggers), "when": test(guards, 2)}][: pick((0, 1))],
        "record": [
            *({"do": [pick(actions)]} | rule() for _ in range(3)),
            {"on": pick(("g", "ask")), "when": test(guards, 1), "do": [{"raise": "ring"}]},
        ],
        "states": {"a": state(), "b": state(), "both": both, "end": pick(({"type": "final"}, state(), state()))},
        "overlays": {
            "x": {"covers": pick(("a", "both")), "while": pick([it for it in timeless if "active" not in it])},
            "y": {"open": rule(), "close": rule([], after="2ms")},
        },
        "properties": {f"p{n}": claim() for n in range(8)},
    } | {key: theme[key] for key in ("calendars", "tasks") if key in theme}  # fmt: skip
    if "tasks" in theme:
        document["states"]["b"]["invoke"] = {"id": "work", "task": "job"}
    if random.random() < 0.15:
        document["states"]["b"]["defer"] = [
            pick(("f", "done.invoke.work")) if "tasks" in theme else "f"
        ]
    else:
        document["properties"]["back"] = {"always_reachable": "active('a') or active('end')"}
    return load_data(document, "m.yaml")


def every_step(definition):
    """With every timing and value. It also gives the states, and where each leads."""
    kernel = Kernel(definition)
    kernel.calendars = FreeCalendars(definition)
    events = [it for it in definition.events.values() if it.origin in ("declared", "child")]
    stimuli = [
        (event.name, {field.name: value for field, value in zip(event.fields, values, strict=True)})
        for event in events
        for values in product(*(VALUES[field.name] for field in event.fields))
    ]

    def key(state):
        def relative(variable, value):
            if variable.type.kind == "set":
                return [(name, due and due - state.now) for name, (due, _) in value.items()]
            if variable.type.kind in ("timer", "time") and isinstance(value, int):
                return max(value - state.now, -2)
            return value and True if variable.name == "task.work" else value

        values = map(relative, definition.variables.values(), state.values)
        pending = [(it.key, it.event, it.data, it.deadline - state.now) for it in state.pending]
        return repr((*values, pending, state.active, state.history, state.causes))

    def a_moment_later(state, calendar_changes):
        later = state.successor(state.now + 1)
        if not calendar_changes:
            calendars = kernel.calendars.by_timer
            later.pending = tuple(
                it._replace(deadline=later.now + 1) if it.key in calendars else it
                for it in later.pending
            )
        return later

    steps = []
    for kernel.calendars.opened in ((), ("open",)):
        steps.append(first_step(kernel, 0))
    states, edges = {key(step.after): step.after for step in steps}, {}
    waiting = list(states.values())
    while waiting and len(states) < _MOST_STATES:
        state = waiting.pop()
        # The search stops at about the same length of queue.
        if (
            DEFERRED in definition.variables
            and len(state.values[kernel.compiler.slots[DEFERRED]]) > 1
        ):
            continue
        if kernel.timers.earliest(state) <= state.now:
            state.deadline, later = state.now, []
            made = [timer_step(kernel, state)]
        else:
            made = [event_step(kernel, state, event, data, state.now) for event, data in stimuli]
            later = [a_moment_later(state, changes) for changes in (False, True)]
        steps += made
        following = {key(new): new for new in [*(step.after for step in made), *later]}
        edges[key(state)] = list(following)
        waiting += [new for name, new in following.items() if name not in states]
        states = following | states
    return (None if waiting else steps), states, edges


def is_proved(prover, claim):
    try:
        prover.prove(claim)
    except UnprovableError:
        return False
    return True


def compare(seed):
    """Counts what each method got right, and fails on anything that one got wrong."""
    definition, tally = random_machine(seed), Counter()
    steps, states, edges = every_step(definition)
    if steps is None or any(step.error for step in steps):
        return tally
    kernel, is_cut = Kernel(definition), DEFERRED in definition.variables
    compiler = ClaimCompiler(kernel)
    claims = {
        name: Condition(compiler, it, it.conditions[0])
        for name, it in definition.properties.items()
    }
    prover, truth = Prover(kernel, list(claims.values()), 10**5), {}
    for name, claim in claims.items():
        if name == "back":
            goals = {
                key for key, state in states.items() if {"a", "end"} & {*state.configuration.leaves}
            }
            truth[name] = all_lead_to(goals, edges)
            traps = [
                key
                for key, state in states.items()
                if not truth[name] and prover.is_trap(claim, state)
            ]
            assert not goals & reached_from(traps, edges), seed
            tally["traps"] += bool(traps)
        else:
            truth[name] = not any(map(claim.sought, steps))
            if is_proved(prover, claim):
                assert truth[name], (seed, name)
                tally["proved"] += 1
            tally["true"] += truth[name]
    for verdict in verify(definition, max_steps=3_000, runs=2).verdicts:
        if verdict.claim.property:
            name = verdict.claim.property.name
            assert verdict.outcome != "holds" or truth[name], (seed, name)
            assert verdict.outcome != "fails" or is_cut or not truth[name], (seed, name)
            tally[verdict.outcome] += 1
    return tally


def reached_from(keys, edges):
    reached = set(keys)
    while more := {new for key in reached for new in edges[key]} - reached:
        reached |= more
    return reached


@pytest.mark.parametrize("theme", THEMES)
def test_verdicts_and_proofs_agree_with_trying_everything(theme):
    seeds = range(list(THEMES).index(theme), rounds(20, 500), len(THEMES))
    tally = sum(map(compare, seeds), Counter())
    assert min(tally[key] for key in ("proved", "holds", "fails")) >= 2, tally
