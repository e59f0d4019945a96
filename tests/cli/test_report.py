"""`report`. Its arithmetic is tested in tests/analysis."""

import csv
import io
import time

import pytest

from statemachine import Engine, ManualClock

DAY = 86_400


@pytest.fixture
def store(office, tmp_path):
    """Ann has been blocked for nine days, and Bob was blocked for an hour of them."""
    clock = ManualClock(int(time.time()) - 9 * DAY)
    with Engine(office, clock=clock, store=tmp_path / "a.db") as engine:
        engine.send("ann", "blocker.raised", {"blocker": "b"})
        clock.advance("8d")
        engine.send("bob", "blocker.raised", {"blocker": "b"})
        clock.advance("1h")
        engine.send("bob", "blocker.cleared", {"blocker": "b"})
        clock.advance("23h")
    return "--store", tmp_path / "a.db"


def test_it_says_who_was_blocked_longest(cli, store):
    ran = cli("report", "--since", "7d", *store)
    lines = [line.split() for line in ran.out.splitlines()]
    assert ["ann", "1", "7d", "7d", "blocked", "7d"] in lines
    assert ["blocked", "7d", "1h", "ann,", "7d"] in lines
    assert "a person: 2, for 7d 1h in all. Median 3d 12h; longest 7d (ann)." in ran.out
    assert (ran.status, ran.err) == (0, "")


def test_json_and_csv_hold_the_same_figures(cli, store):
    period = ("--since", "2d", "--until", "12h", *store)
    ann, bob = cli("report", "--json", *period).json
    assert (ann["agent"], ann["seconds"]) == ("ann", {"blocked": 2 * DAY})
    assert (bob["waits"], bob["waited_seconds"], bob["seconds"]["blocked"]) == (1, 3600, 3600)
    rows = list(csv.DictReader(io.StringIO(cli("report", "--csv", *period).out)))
    assert [(row["agent"], row["seconds_blocked"]) for row in rows] == [
        ("ann", "172800"),
        ("bob", "3600"),
    ]
    [totals] = cli("report", "--json", "--totals", *period).json
    assert (totals["waits"], totals["longest_wait_by"]) == (2, "ann")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--since", "last week"), "a duration such as 7d"),
        (("--since", "1772442000000"), "divide by 1000"),
        (("--since", "2026-03-02", "--until", "2026-03-01"), "is after the end"),
        (("--csv", "--json"), "cannot be used with"),
    ],
)
def test_wrong_usage_is_named(cli, store, options, message):
    ran = cli("report", *options, *store)
    assert (ran.status, message in ran.err) == (2, True)


def test_an_empty_period_says_so(cli, store):
    ran = cli("report", "--until", "2001-01-01", *store)
    assert (ran.status, ran.out, ran.err) == (0, "", "No agent has any history in this period.\n")
