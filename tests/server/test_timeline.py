"""Since when, and for how long, as the page shows them."""

from statemachine.server.timeline import Since, band, needs_person, report_view, state_of
from statemachine.times import parse_time
from tests.support import START

T0, MINUTE = parse_time(START), 60_000


def test_the_time_in_a_state_is_right_after_any_number_of_updates(engine, clock):
    engine.start("a")
    clock.advance("1m")
    watching = Since(engine, state_of)
    for number in range(300):
        engine.send("a", "blocker.raised", {"blocker": "key", "note": str(number)})
        clock.advance("1s")
        if number % 100 == 0:
            watching.of(engine.snapshots())
    for since in (watching, Since(engine, state_of)):
        assert since.of(engine.snapshots()) == {"a": T0 + MINUTE}


def test_a_wait_for_a_person_starts_again_only_after_a_break(engine, clock):
    since = Since(engine, needs_person)
    engine.send("a", "approval.requested", {"approval": "x"})
    clock.advance("11m")
    engine.send("a", "run.failed", {"run": "r"})
    assert since.of(engine.snapshots()) == {"a": T0}
    engine.send("a", "error.cleared")
    engine.send("a", "approval.resolved", {"approval": "x"})
    engine.send("a", "question.asked", {"question": "q"})
    assert since.of(engine.snapshots()) == {"a": T0 + 11 * MINUTE}


def test_a_band_is_cut_to_its_period(engine, clock):
    engine.send("a", "run.started", {"run": "r"})
    clock.advance("5m")
    engine.send("a", "run.finished", {"run": "r"})
    found = band(engine, "a", T0 + MINUTE, T0 + 6 * MINUTE)
    assert [(state, (to - at) / MINUTE) for state, at, to in found["stays"]] == [
        ("working", 1),
        ("focused", 3),
        ("idle", 1),
    ]
    assert band(engine, "a", T0 + 9 * MINUTE, T0 + 10 * MINUTE)["totals"] == {"idle": MINUTE}
    assert band(engine, "a", T0 - 2 * MINUTE, T0 - MINUTE)["stays"] == []


def test_stays_too_short_to_draw_are_joined_but_counted(engine, clock):
    for number in range(20):
        for event in ("run.started", "run.finished"):
            engine.send("a", event, {"run": str(number)})
            clock.advance("1s")
    found = band(engine, "a", T0, T0 + 1000 * MINUTE)
    assert [state for state, *_ in found["stays"]] == [None, "idle"]
    assert found["totals"] == {"working": 20_000, "idle": 1000 * MINUTE - 20_000}


def test_a_wait_is_shared_among_the_reports_bars_that_it_crosses(engine, clock):
    engine.send("a", "blocker.raised", {"blocker": "key"})
    clock.advance("15m")
    engine.send("b", "blocker.raised", {"blocker": "key"})
    clock.advance("5m")
    engine.send("a", "blocker.cleared", {"blocker": "key"})
    clock.advance("7m")
    found = report_view(engine, [T0 + minutes * MINUTE for minutes in (4, 10, 20, 30, 40)])
    bars = [(bar["waits"], bar["waited"] / MINUTE) for bar in found["bars"]]
    assert bars == [(1, 6), (2, 15), (1, 7), (0, 0)]
    assert found["office"]["waited"] == 28 * MINUTE
