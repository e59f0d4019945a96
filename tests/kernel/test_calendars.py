"""A calendar is a condition that follows a zone's wall clock, and tells the agent as it changes."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from statemachine import Engine, ManualClock
from statemachine.definition.calendars import Calendar
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.step import Kernel
from statemachine.times import parse_time
from tests.support import Agent, machine, problems, rounds

# The tests' clock starts on a Monday at 10:00 in Berlin.
SHOP = """
calendars:
  open: {zone: Europe/Berlin, hours: ["Mon-Fri 09:00-17:00"], except: [2026-03-03]}
states:
  closed: {transitions: [{when: open, to: serving}]}
  serving: {transitions: [{when: not open, to: closed}]}
"""
YEAR = datetime(2027, 1, 1, tzinfo=UTC)
HOLIDAYS = (date(2027, 3, 27), date(2027, 12, 24), date(2027, 12, 25))
# Each with the same rule in other words: a test of the weekday and of the time as HHMM.
HOURS = [
    (["Mon-Fri 09:00-17:00"], lambda day, time: day < 5 and 900 <= time < 1700),
    (
        ["Fri-Sun 22:00-02:30"],
        lambda day, time: (day >= 4 and time >= 2200) or (day in (5, 6, 0) and time < 230),
    ),
    (
        ["Sun 01:15-02:15", "Sun 02:45-03:00", "Sat,Wed 23:30-24:00"],
        lambda day, time: (
            (day == 6 and (115 <= time < 215 or 245 <= time < 300))
            or (day in (2, 5) and time >= 2330)
        ),
    ),
    (["00:00-24:00"], lambda day, time: True),
]
ZONES = ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/New_York"]


@pytest.mark.parametrize("zone", ZONES[: rounds(2, 4)])
def test_an_agent_hears_the_changes_that_a_minute_by_minute_oracle_sees_in_a_year(zone):
    start, minutes, clocks = int(YEAR.timestamp()), 365 * 1440, ZoneInfo(zone)
    walls = [datetime.fromtimestamp(start + 60 * n, clocks) for n in range(minutes)]
    readings = [(it.weekday(), it.hour * 100 + it.minute, it.date() in HOLIDAYS) for it in walls]
    for hours, rule in HOURS:
        truth = {it: not it[2] and rule(*it[:2]) for it in set(readings)}
        opened = [truth[reading] for reading in readings]
        changes = [n for n in range(1, minutes) if opened[n] != opened[n - 1]]
        text = SHOP.replace("Europe/Berlin", zone).replace('["Mon-Fri 09:00-17:00"]', str(hours))
        state = Kernel(machine(text.replace("2026-03-03", ", ".join(map(str, HOLIDAYS))))).start(
            start * 1000
        )
        assert (state.view.shows == "serving") == opened[0]
        _, steps = advance_alone(state, (start + 60 * (minutes - 1)) * 1000)
        assert [(step.state.now, step.state.last_snapshot.event) for step in steps] == [
            ((start + 60 * n) * 1000, "open.began" if opened[n] else "open.ended") for n in changes
        ]
        assert len(changes) >= 4


def test_a_calendar_that_never_closes_sets_no_timer():
    always = Calendar("c", "UTC", ("00:00-24:00",))
    assert always.next_change(0) is None
    far = Calendar("c", "Asia/Tokyo", ("00:00-24:00",), (date(5000, 1, 2),))
    assert far.next_change(0) == parse_time("5000-01-01T15:00:00Z")


def test_a_paused_timer_gives_a_deadline_in_working_hours():
    agent = Agent("""
        calendars: {open: {zone: Europe/Berlin, hours: Mon-Fri 09:00-17:00, except: 2026-03-03}}
        vars: {answer: timer}
        record:
          - {on: open.ended, do: [answer.pause()]}
          - {on: open.began, do: [answer.resume()]}
        states:
          waiting: {entry: [answer.start(10h)], transitions: [{when: answer.done, to: late}]}
          late: {}
    """)
    agent.wait("5d")
    assert agent.snapshots[-1].updated_at == datetime(2026, 3, 4, 11, tzinfo=UTC)
    assert agent.now.state == "late"


def test_calendars_that_change_at_one_instant_do_so_before_anything_reads_them():
    agent = Agent("""
        calendars:
          day: {zone: UTC, hours: 06:00-18:00}
          night: {zone: UTC, hours: 18:00-06:00}
        states:
          covered:
            transitions:
              - {when: day == night, to: wrong}
              - {after: 9h, when: day, to: wrong}
          wrong: {}
    """)
    agent.wait("3d")
    assert agent.now.state == "covered"


def test_a_step_that_fails_does_not_stop_the_calendar():
    agent = Agent(SHOP + "vars: {n: int}\nrecord: [{on: open.ended, do: [n = 1 // n]}]")
    agent.wait(timedelta(days=3))
    assert len(agent.errors) == 2


def test_a_stored_agent_catches_up(tmp_path):
    clock, store = ManualClock("2026-03-02T09:00:00Z"), tmp_path / "agents.db"
    with Engine(machine(SHOP), store=store, clock=clock) as engine:
        engine.start("a")
    clock.advance("2d")
    with Engine(machine(SHOP), store=store, clock=clock) as engine:
        clock.advance("1s")
        assert [it.state for it in engine.history("a")] == ["serving", "closed", "serving"]


def test_an_edit_of_the_hours_is_heard_as_a_change_and_a_new_calendar_is_not():
    agent = Agent("states: {closed: {}}")
    counting = SHOP + "vars: {n: int}\nrecord: [{on: open.*, do: [n += 1]}]"
    agent.engine.swap(machine(counting))
    assert (agent.now.state, agent.vars["n"]) == ("serving", 0)
    agent.engine.swap(machine(counting.replace("09:00", "11:00")))
    agent.wait("1s")
    assert (agent.now.state, agent.vars["n"]) == ("closed", 1)
    agent.wait("1h")
    assert (agent.now.state, agent.vars["n"]) == ("serving", 2)
    agent.engine.swap(machine("vars: {n: int}\nstates: {serving: {}}"))
    agent.wait("7d")
    assert (agent.vars, agent.errors) == ({"n": 2}, [])


def test_a_search_changes_an_unscheduled_calendar_at_will():
    kernel = Kernel(machine(SHOP).unscheduled({"open"}))
    state = kernel.start(0)
    assert (state.view.shows, state.pending) == ("serving", ())
    assert kernel.step(state, "open.began", {}, 0).seq == state.seq
    assert kernel.step(state, "open.ended", {}, 0).view.shows == "closed"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "Europe/Berlin",
            "Berlin",
            "2:16: unknown time zone 'Berlin'; did you mean 'Europe/Berlin'",
        ),
        ("Europe/Berlin", "../etc/passwd", "2:16: unknown time zone"),
        ("Europe/Berlin", "Europe", "2:16: unknown time zone"),
        ("Mon-Fri", "Mon-Fry", "2:40: unknown day 'Fry'; did you mean 'Fri'?"),
        ("09:00-17:00", "9am-5pm", "2:40: 'Mon-Fri 9am-5pm' is not a range of hours"),
        ("17:00", "25:00", "2:40: 25:00 is not a time of day"),
        ("17:00", "09:00", "2:40: 'Mon-Fri 09:00-09:00' is empty"),
        ('"Mon-Fri 09:00-17:00"', "Mon,Fri 09:00-17:00", "2:39: 'Mon' is not a range of hours"),
        ('"Mon-Fri 09:00-17:00"', "", "2:3: 'open' is never open"),
        ("2026-03-03", "2026-02-30", "2:72: '2026-02-30' is not a date"),
        ("to: serving", "do: [open = true]", "4:44: 'open' is a calendar, and only a variable"),
        ("when: open", "on: open.began, when: now.weekday", "4:49: 'now' is time and has no"),
        (
            "states:",
            "events: {open.began: {}}\nstates:",
            "3:10: 'open.began' is sent automatically",
        ),
    ],
)
def test_a_faulty_calendar_is_reported_at_its_place(old, new, expected):
    (problem,) = problems(SHOP.replace(old, new))
    assert problem.startswith(f"m.yaml:{expected}")
