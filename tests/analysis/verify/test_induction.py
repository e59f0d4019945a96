"""What induction adds to a search, and how the report tells a proof from less."""

# ruff: noqa: E501  (a machine reads best whole)

import textwrap

import pytest

from statemachine.analysis.verify import report
from statemachine.analysis.verify.verifier import verify
from statemachine.definition.loader import load_text
from tests.support import machine


def told(text, keys, max_steps=10**6):
    proof = verify(machine(f"{text}\nproperties: {{p: {{{keys}}}}}"), max_steps=max_steps, runs=0)
    verdicts = report.by_property(proof)
    return [line for verdict in verdicts for line in report.verdict_lines(proof, verdict)]


def test_a_counted_set_and_an_overlay_that_a_property_cannot_see_need_no_search():
    text = """extends: office
vars: {starts: set}
record: [{on: run.started, do: [starts.mark(1h)]}]
overlays: {restless: {while: len(starts) > 2, shows: degraded, reason: unknown}}
"""
    proof = verify(load_text(text, "v.yaml"), ["work_is_counted"], max_steps=10**6, runs=0)
    assert [verdict.by_induction for verdict in proof.verdicts] == [True, True]


NAP = """
events: {go: }
vars: {nap: timer, n: int}
record: [{on: go, when: n == 0, do: [nap.start(1m)]}, %s]
states: {a: }
"""


def test_the_expiry_of_a_timer_that_nothing_reads_is_still_a_step():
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


PROVED = [
    "holds     p",
    "  proved by induction for all events together, with any values and timing",
]


@pytest.mark.parametrize("claim", ["active('low') and n > 500", "active('high') and n + 1 < 400"])
def test_induction_lifts_the_bounds_of_a_search(claim):
    assert told(GATE, f"never: {claim}, over: up") == PROVED


def test_induction_decides_what_a_search_that_was_cut_short_could_not():
    assert told(GATE, "never: active('low') and n > 500", max_steps=400)[0] == "holds     p"


@pytest.mark.parametrize(
    ("conditions", "share"),
    [("n * n == 2", "it"), ("[n * n == 2, active('low') and n > 500]", "1 of its 2 conditions")],
)
def test_the_report_says_what_a_partial_verdict_leaves_out(conditions, share):
    assert told(GATE, f"never: {conditions}, over: [[up], [poke]]")[:3] == [
        "partial   p",
        "  the search went only as far as: n up to 501",
        f"  induction did not prove {share}: it cannot rule out a breach",
    ]


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        (
            "events: {go: {who: str}, back: }\nvars: {asker: str, heard: str, n: int}\n"
            "record: [{on: go, do: [asker = event.who, n += 1]}, {on: back, do: [heard = asker]}]",
            "on: back, always: heard == before(asker)",
        ),
        (
            "events: {go: {who: str}}\nvars: {ids: set}\nrecord: [{on: go, do: [ids.add(event.who)]}]",
            "on: go, always: event.who in ids and len(ids) >= before(len(ids))",
        ),
        (
            "events: {go: {size: {type: int, min: 1}}}\nvars: {n: int, most: int}\n"
            "record: [{on: go, do: [n = event.size, 'most = max(most, n)']}]",
            "always: n <= most and n >= 0",
        ),
        (
            "events: {go: {who: str}, stop: }\nvars: {a: bool, b: bool, c: bool, ids: set}\n"
            "record: [{on: go, do: [c = b, b = a, ids.add(event.who)]}, {on: stop, do: [a = c]}]",
            "never: c and ids",
        ),
    ],
)
def test_induction_follows_ids_sums_and_what_earlier_steps_left(text, claim):
    assert told(text + "\nstates: {only: }", claim) == PROVED


def test_a_fault_that_only_two_lists_together_show_is_found():
    text = """
        events: {arm: , fire: }
        vars: {armed: bool}
        record: [{on: arm, do: [armed = true]}]
        states: {safe: {transitions: [{on: fire, when: armed, to: bang}]}, bang: }
    """
    for claim in ("never: active('bang')", "always_reachable: active('safe')"):
        assert told(textwrap.dedent(text), f"{claim}, over: [[arm], [fire]]")[0] == "fails     p"


def test_each_of_two_expiries_in_one_step_is_judged():
    text = """
        events: {go: }
        vars: {a: set, b: set}
        record: [{on: go, when: not a, do: ["a.add('x', 1m)", "b.add('y', 1m)"]}]
        states: {only: }
    """
    keys = "on: [a.expired, b.expired], never: \"'y' in event.members\""
    assert told(textwrap.dedent(text), keys)[0] == "fails     p"
