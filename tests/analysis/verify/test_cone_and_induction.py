"""A search of the cone and a proof by induction say nothing that the real machine contradicts."""

# ruff: noqa: E501  (a machine reads best whole)

import textwrap
from collections import Counter
from random import Random

import pytest

from statemachine.analysis.verify import report
from statemachine.analysis.verify.claims import (
    ClaimCompiler,
    Condition,
    event_step,
    first_step,
    timer_step,
)
from statemachine.analysis.verify.decisions import UnprovableError
from statemachine.analysis.verify.induction import Induction
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.loader import load_data, load_text
from statemachine.definition.model import DEFERRED
from statemachine.kernel.step import Kernel
from tests.analysis.verify.test_against_brute_force import all_lead_to
from tests.support import machine

EVENTS = ("e", "f", "g")
GUARDS = (
    "t.running", "t.done", "u.done", "flag", "flag", "ids", "len(ids) > 1", "active('b')",
    "active('x')", "mood == 'up'", "n > 0", "n <= 0", "t.paused", "any(x == 'q' for x in ids)",
)  # fmt: skip
ACTIONS = (
    "t.start(2ms)", "u.start(1ms)", "u.start(0ms)", "t.stop()", "flag = not flag", "flag = false",
    "ids.add('p', 1ms)", "ids.add('q', 2ms)", "ids.discard('p')", "ids.clear()", "mood = 'up'",
    "mood = 'down' if flag else None", "n = 1 - n", {"emit": "said"},
    "t.pause()", "t.pause()", "t.resume()", "t.resume()",
    {"for_each": "ids", "do": ["flag = not flag"]},
    {"for_each": "ids", "do": [{"if": "item == 'q'", "do": ["ids.discard(item)", "n = 1 - n"]}]},
    {"assign": "mood", "cases": [{"when": "t.paused", "then": "up"}, {"when": "flag", "then": "down"}]},
)  # fmt: skip
OBSERVED = (
    *GUARDS, "active('c')", "snapshot.state == 'x'", "snapshot.reason == 'odd'", "emitted('said')",
    "snapshot.meta.level == 'low'", "changed(flag)", "left('a')", "moved('a', 'c')", "entered('y')",
    "before(t.running)", "changed(len(ids) > 1)", "changed(snapshot.state)", "changed(t.done)",
)  # fmt: skip
TRIGGERS = (*EVENTS, *EVENTS, "*", "t.expired", "ids.expired")


def random_machine(seed):
    random = Random(seed)
    pick = random.choice

    def test(pool, most):
        tests = [pick(("", "not ")) + pick(pool) for _ in range(random.randint(1, most))]
        return " and ".join(tests)

    def sometimes(share, **keys):
        return keys if random.random() < share else {}

    def rule(**keys):
        do = sometimes(0.5, do=[pick(ACTIONS) for _ in range(random.randint(1, 2))])
        return {"on": pick(TRIGGERS)} | sometimes(0.4, when=test(GUARDS, 2)) | do | keys

    def move():
        written = rule(to=pick(("a", "b", "c", "d", "again"))) | sometimes(0.2, reason="odd")
        if (chance := random.random()) < 0.15:
            return written | {"on": [], "after": "2ms"}
        if chance < 0.25:
            return written | {"on": [], "when": "flag", "do": ["flag = false", pick(ACTIONS[:4])]}
        return written | sometimes(0.3, on="ring")

    def state(**keys):
        moves = [move() for _ in range(random.randint(1, 2))]
        return {"transitions": moves} | sometimes(0.2, entry=[pick(ACTIONS[5:])]) | keys

    def claim():
        picked = pick(({}, {}, {}, {"on": pick(TRIGGERS)}, {"except": pick(TRIGGERS[:6])}))
        return {"never": test(OBSERVED, 3)} | picked

    inside = {"again": {"type": "history"}, "c": state(), "d": state(meta={"level": "low"})}
    document = {
        "machine": "m", "reasons": ["r", "odd"], "reason": "r", "meta": {"level": "high"},
        "events": dict.fromkeys(EVENTS), "outputs": {"said": {}},
        "vars": {"t": "timer", "u": "timer", "ids": "set", "flag": "bool", "mood": "str?", "n": "int"},
        "ignore": [{"on": pick(TRIGGERS), "when": test(GUARDS, 2)}] * pick((0, 1)),
        "record": [
            *({"do": [pick(ACTIONS)]} | rule() for _ in range(3)),
            {"on": "g", "when": test(GUARDS, 1), "do": [{"raise": "ring"}]},
        ],
        "states": {"a": state(), "b": state(), "both": {"states": inside}},
        "overlays": {
            "x": {"covers": pick(("a", "both")), "while": pick(GUARDS[:7])},
            "y": {"open": rule(), "close": rule(on=[], after="2ms")},
        },
        "properties": {f"p{n}": claim() for n in range(6)},
    }  # fmt: skip
    if random.random() < 0.2:
        document["states"]["b"]["defer"] = ["f"]
    else:
        document["properties"]["back"] = {"always_reachable": "active('a')"}
    return load_data(document, "m.yaml")


def every_step(kernel):
    """With every timing, to the millisecond. It also gives the states, and where each leads."""

    def key(state):
        t, u, ids, *rest = state.values
        timers = [due - state.now if isinstance(due, int) else due for due in (t, u)]
        members = sorted((name, due - state.now) for name, (due, _) in ids.items())
        pending = [(item.key, item.event, item.deadline - state.now) for item in state.pending]
        return repr((timers, members, rest, pending, state.active, state.history, state.causes))

    steps = [first_step(kernel, 0)]
    states, edges, waiting = {key(steps[0].after): steps[0].after}, {}, [steps[0].after]
    while waiting:
        state = waiting.pop()
        # The search stops at the same length of queue.
        if DEFERRED in kernel.definition.variables and len(state.values[-1]) > 3:
            continue
        if kernel.timers.earliest(state) <= state.now:
            state.deadline, later = state.now, []
            made = [timer_step(kernel, state)]
        else:
            made = [event_step(kernel, state, event, {}, state.now) for event in EVENTS]
            later = [state.successor(state.now + 1)]
        steps += made
        following = {key(new): new for new in [*(step.after for step in made), *later]}
        edges[key(state)] = list(following)
        waiting += [new for name, new in following.items() if name not in states]
        states |= {name: new for name, new in following.items() if name not in states}
    return steps, states, edges


def is_proved(definition, claim):
    try:
        Induction(definition, claim, 10**6).prove()
    except UnprovableError:
        return False
    return True


def compare(seed):
    """Counts what each method got right, and fails on anything that one got wrong."""
    definition, tally = random_machine(seed), Counter()
    kernel = Kernel(definition)
    steps, states, edges = every_step(kernel)
    if any(step.error for step in steps):
        return tally
    for name, item in definition.properties.items():
        claim = Condition(ClaimCompiler(kernel), item, item.conditions[0])
        if name == "back":
            goals = {key for key, state in states.items() if "a" in state.configuration.leaves}
            is_true = all_lead_to(goals, edges)
        else:
            is_true = not any(map(claim.sought, steps))
            if is_proved(definition, claim):
                assert is_true, (seed, name)
                tally["proved"] += 1
        verdict = verify(definition, [name], max_steps=3_000, runs=0).verdicts[0]
        assert verdict.outcome in ("undecided", "holds" if is_true else "fails"), (seed, name)
        tally[verdict.outcome] += 1
        tally["in a cone"] += bool(verdict.coverage and verdict.coverage.left_out)
    return tally


def test_random_machines_agree_with_trying_every_millisecond():
    tally = sum(map(compare, range(10)), Counter())
    assert min(tally[key] for key in ("proved", "holds", "fails", "in a cone")) >= 8


def told(text, keys, max_steps=10**6):
    proof = verify(machine(f"{text}\nproperties: {{p: {{{keys}}}}}"), max_steps=max_steps, runs=0)
    verdicts = report.by_property(proof)
    return [line for verdict in verdicts for line in report.verdict_lines(proof, verdict)]


def states_searched(text):
    definition = load_text(f"extends: office\n{text}", "v.yaml")
    proof = verify(definition, ["work_is_counted"], max_steps=10**6, runs=0)
    assert proof.holds
    return proof.by_search[0].coverage.states


def test_a_counted_set_and_an_overlay_that_a_property_cannot_see_add_no_states():
    counting = """
vars: {starts: set}
record: [{on: run.started, do: [starts.mark(1h)]}]
overlays: {restless: {while: len(starts) > 2, shows: degraded, reason: unknown}}
"""
    assert states_searched(counting) == states_searched("")


NAP = """
events: {go: }
vars: {nap: timer, n: int}
record: [{on: go, when: n == 0, do: [nap.start(1m)]}, %s]
states: {a: }
"""


def test_the_expiry_of_a_timer_outside_the_cone_is_still_a_step():
    heard = told(NAP % "{on: '*', do: n = 2 * n + 1 if n < 9 else n}", "never: n == 3, except: go")
    assert heard[0] == "fails     p"
    assert told(NAP % "{on: go, do: n = 1 - n}", "always: changed(n)")[0] == "fails     p"


def test_an_endless_overlay_is_found_though_the_property_cannot_see_it():
    text = (
        NAP % "{on: go, do: n = 1}" + "overlays: {o: {open: {when: n > 0}, close: {when: n < 5}}}"
    )
    assert "fails     no_step_fails" in told(text, "never: n > 1")


GATE = """
events: {up: , down: , poke: }
vars: {n: int}
record: [{on: up, do: [n += 1]}, {on: down, do: [n -= 1]}]
states:
  low: {transitions: [{when: n > 500, to: high}]}
  high: {transitions: [{when: n <= 500, to: low}]}
"""


def test_induction_lifts_the_bounds_of_a_search_and_the_unsent_events_are_still_named():
    assert told(GATE, "never: active('low') and n > 500, over: up") == [
        "holds     p",
        "  no search sent: down, poke",
        "  proved by induction for all events together, with any values and timing",
    ]


def test_induction_decides_what_a_search_that_was_cut_short_could_not():
    assert told(GATE, "never: active('low') and n > 500", max_steps=400)[0] == "holds     p"


@pytest.mark.parametrize(
    ("conditions", "share"),
    [("n < -7", "nothing more"), ("[n < -7, active('low') and n > 500]", "only 1 of its 2 conditions")],
)  # fmt: skip
def test_the_report_says_how_far_induction_got(conditions, share):
    lines = told(GATE, f"never: {conditions}, over: up")
    assert lines[0] == "holds     p, for n up to 501"
    assert lines[2].startswith(f"  induction proved {share}: the property depends on")


def test_a_fault_that_only_two_lists_together_show_is_not_called_proved():
    text = """
        events: {arm: , fire: }
        vars: {armed: bool}
        record: [{on: arm, do: [armed = true]}]
        states: {safe: {transitions: [{on: fire, when: armed, to: bang}]}, bang: }
    """
    lines = told(textwrap.dedent(text), "never: active('bang'), over: [[arm], [fire]]")
    assert lines[2].startswith("  induction proved nothing more")
    assert lines[1] == "  its 2 lists of events were searched apart, and never mixed"


def test_induction_follows_a_timer_through_a_pause():
    definition = machine("""
        events: {go: {}, hold: {}}
        vars: {t: timer}
        record: [{on: go, do: t.start(1m)}, {on: hold, do: t.pause()}]
        states: {a: {}}
        properties:
          a_hold_stops_it: {on: hold, never: t.running}
          it_never_waits: {on: hold, never: t.paused}
    """)
    verdicts = verify(definition, max_steps=10**6, runs=0).verdicts
    assert [(v.claim.property.name, v.outcome) for v in verdicts] == [
        ("a_hold_stops_it", "holds"),
        ("it_never_waits", "fails"),
    ]
    Induction(definition, verdicts[0].claim, 10_000).prove()
    with pytest.raises(UnprovableError):
        Induction(definition, verdicts[1].claim, 10_000).prove()


def test_each_of_two_expiries_in_one_step_is_judged():
    text = """
        events: {go: }
        vars: {a: set, b: set}
        record: [{on: go, when: not a, do: ["a.add('x', 1m)", "b.add('y', 1m)"]}]
        states: {only: }
    """
    keys = "on: [a.expired, b.expired], never: \"'y' in event.members\""
    assert told(textwrap.dedent(text), keys)[0] == "fails     p"
