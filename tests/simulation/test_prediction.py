"""What an agent's forecast says, and that asking for it is harmless."""

import pytest

from statemachine import UnknownAgentError
from statemachine.definition.loader import load_text
from statemachine.simulation.wording import spoken
from tests.analysis.verify.test_commands_tasks_and_calendars import REFUND
from tests.support import Agent, machine

DESK = """
    reasons: [free, asked, late]
    reason: free
    events:
      ask: {ticket: str, size: {type: int, default: 1}}
      answer: {ticket: str}
      noise: {}
    outputs: {alarm: {}}
    vars: {open: set}
    record:
      - {on: ask, do: [open.add(event.ticket)]}
      - {on: answer, do: [open.discard(event.ticket)]}
    states:
      idle:
        transitions:
          - {on: ask, when: event.size > 5, to: swamped}
          - {on: ask, to: waiting}
      waiting:
        reason: asked
        transitions: [{when: not open, to: idle}, {after: 90s, to: swamped}]
      swamped:
        reason: late
        entry: [emit: alarm]
        transitions: [{after: 1h, to: idle}]
"""


def forecast(agent):
    return agent.engine.forecast(agent.name)


def test_timers_are_followed_to_the_end_and_ids_come_from_memory():
    agent = Agent(DESK)
    agent.send("ask", ticket="t7")
    agent.wait(57)
    assert forecast(agent).to_dict() == {
        "if_nothing_happens": [
            {"at": "2026-03-02T09:01:30.000Z", "state": "swamped", "reason": "late"},
            {"at": "2026-03-02T10:01:30.000Z", "state": "idle", "reason": "free"},
        ],
        "on_event": [{"event": "answer", "state": "idle", "reason": "free"}],
    }
    assert str(forecast(agent)).splitlines() == [
        "Becomes swamped in 33 s if nothing happens (late).",
        "Then becomes idle 1 h 33 s from now (free).",
        'Becomes idle on answer with ticket "t7" (free).',
    ]


def test_an_id_that_a_map_holds_as_a_value_is_tried():
    agent = Agent("""
        events: {lend: {book: str, to: str}, bring: {book: str, by: str}}
        vars: {loans: "map[str, str]"}
        states:
          shelved: {transitions: [{on: lend, to: out, do: ["loans[event.book] = event.to"]}]}
          out:
            transitions:
              - on: bring
                when: event.book in loans and loans[event.book] == event.by
                to: shelved
    """)
    agent.send("lend", book="b1", to="ann")
    assert [change.data for change in forecast(agent).on_event] == [{"book": "b1", "by": "ann"}]


def test_a_wait_is_seen_to_end_with_a_run_that_only_the_wait_named(office):
    agent = Agent(office)
    agent.send("question.asked", question="q", run="r9")
    assert 'Becomes idle on run.finished with run "r9"' in str(forecast(agent))


def test_each_outcome_of_an_event_is_found_with_its_plainest_data():
    assert str(forecast(Agent(DESK))).splitlines() == [
        "Stays idle if nothing happens.",
        "Becomes waiting on ask (asked).",
        "Becomes swamped on ask with size 6 (late).",
    ]


def test_a_common_word_in_a_guard_is_not_taken_for_a_made_up_id():
    agent = Agent("""
        events: {file: {kind: str}}
        states:
          a: {transitions: [{on: file, when: event.kind == 'new', to: b}, {on: file, to: c}]}
          b:
          c:
    """)
    assert str(forecast(agent)).splitlines()[1:] == [
        "Becomes c on file (r).",
        'Becomes b on file with kind "new" (r).',
    ]


@pytest.mark.parametrize("store", [None, ":memory:"])
def test_it_changes_nothing(store):
    agent = Agent(DESK, store=store)
    agent.send("ask", ticket="t7")
    before = agent.now, agent.vars, len(agent.snapshots)
    first = forecast(agent)
    first.on_event[0].data.clear()
    assert (agent.now, agent.vars, len(agent.snapshots)) == before
    assert agent.outputs == []
    assert forecast(agent).on_event[0].data == {"ticket": "t7"}


def test_an_unknown_agent_is_not_started():
    agent = Agent(DESK)
    with pytest.raises(UnknownAgentError):
        agent.engine.forecast("nobody")
    assert len(agent.engine.snapshots()) == 1


def test_a_machine_that_never_rests_is_cut_short_and_says_so():
    agent = Agent("""
        states:
          tick: {transitions: [{after: 1s, to: tock}]}
          tock: {transitions: [{after: 1s, to: tick}]}
    """)
    assert len(forecast(agent).if_nothing_happens) == 20
    assert forecast(agent).to_dict()["cut_short"] is True
    assert str(forecast(agent)).endswith("The forecast stops here, at its limit.")


def test_the_work_is_bounded_however_many_events_there_are():
    calls = []
    flags = ", ".join(f"f{n}: bool" for n in range(12))
    guard = " and ".join(f"event.f{n}" for n in range(12))
    text = f"""
        functions: {{seen: {{args: {{}}, returns: bool}}}}
        events: {{{", ".join(f"e{n}: {{{flags}}}" for n in range(60))}}}
        states: {{a: {{transitions: [{{on: "*", when: seen() and {guard}, to: b}}]}}, b: }}
    """
    assert forecast(Agent(machine(text, seen=lambda: calls.append(1) is None))).cut_short
    assert len(calls) == 5000


def test_steps_that_would_fail_are_left_out():
    agent = Agent("""
        vars: {n: int}
        events: {divide: {}, spin: {}, go: {}}
        states:
          a:
            transitions:
              - {on: divide, when: 1 / n > 0, to: b}
              - {after: 1s, when: 1 / n > 0, to: b}
              - {after: 2s, to: b}
              - {on: spin, to: c}
              - {on: go, to: b}
          b:
          c: {transitions: [{after: 0s, to: d}]}
          d: {transitions: [{after: 0s, to: c}]}
    """)
    assert str(forecast(agent)).splitlines() == [
        "Becomes b in 2 s if nothing happens (r).",
        "Becomes b on go (r).",
    ]
    assert agent.errors == []


@pytest.mark.parametrize(
    ("milliseconds", "words"),
    [(0, "0 s"), (700, "700 ms"), (1500, "1.5 s"), (60_000, "60 s"), (5_400_000, "1 h 30 min")],
)
def test_durations_are_spoken(milliseconds, words):
    assert spoken(milliseconds) == words


def test_a_refused_command_is_left_out_and_a_task_ends_in_two_ways():
    agent = Agent(load_text(REFUND, "refund.yaml"))
    assert [(it.event, it.data) for it in forecast(agent).on_event] == [
        ("propose", {"amount": 499})
    ]
    agent.send("propose", amount=5)
    agent.send("approve")
    assert str(forecast(agent)).splitlines() == [
        "Stays paying if nothing happens.",
        "Becomes paid on the success of the task pay (paid).",
        "Becomes open on the failure of the task pay (failed).",
    ]


def test_a_calendar_keeps_its_hours_and_is_not_followed_for_ever():
    agent = Agent("""
        calendars: {open: {zone: UTC, hours: ["Mon-Fri 10:00-17:00"]}}
        states: {queued: {transitions: [{when: open, to: served}]}, served: }
    """)
    assert str(forecast(agent)) == "Becomes served in 1 h if nothing happens (r)."
