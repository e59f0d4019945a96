"""What shows: reasons, notes, meta and overlays."""

from tests.support import Agent

WORKER = """
    machine: worker
    reasons: [unknown, task_active, runtime_signal, meeting_active, flagged]
    events: {start: {}, stop: {}, join: {}, leave: {}, flag: {}, crash: {}, count: {}}
    vars: {count: int}
    record: [{on: count, do: [count += 1]}]
    meta: {where: desk, level: machine}
    public: {working: {meta: {level: public}}}
    initial: {to: idle, reason: unknown}
    transitions: [{on: crash, to: gone, reason: runtime_signal}]
    states:
      idle: {transitions: [{on: start, to: working, note: "started at {count}"}]}
      working:
        reason: task_active
        transitions: [{on: stop, to: idle, reason: runtime_signal}]
      gone: {type: final}
    overlays:
      meeting:
        covers: [idle, working]
        note: "count is {count}"
        meta: {where: room}
        open: [{on: join, reason: meeting_active}]
        close: [{on: leave}, {after: 2h}]
      flag: {covers: [], open: [{on: flag, reason: flagged}]}
"""


def after(*events):
    agent = Agent(WORKER)
    for event in events:
        agent.send(event)
    return agent


def test_the_fields_of_a_snapshot():
    assert after("start", "join").now.to_dict() == {
        "agent": "a",
        "machine": "worker",
        "seq": 3,
        "state": "meeting",
        "reason": "meeting_active",
        "updatedAt": "2026-03-02T09:00:00.000Z",
        "note": "count is 0",
        "confidence": 1.0,
        "previous": "working",
        "beneath": "working",
        "overlays": ["meeting"],
        "event": "join",
        "configuration": ["working", "meeting"],
        "moves": [{"from": None, "to": "meeting", "reason": "meeting_active"}],
        "meta": {"where": "room", "level": "machine"},
    }


def test_the_state_beneath_returns_with_its_own_reason_and_note():
    now = after("start", "join", "count", "leave").now
    assert (now.state, now.reason, now.note) == ("working", "task_active", "started at 0")
    assert now.moves == [{"from": "meeting", "to": None, "reason": "task_active"}]
    assert now.meta == {"where": "desk", "level": "public"}


def test_things_move_on_beneath_an_overlay():
    agent = after("start", "join", "stop")
    assert (agent.now.state, agent.now.beneath) == ("meeting", "idle")
    agent.send("leave")
    assert agent.shows == ("idle", "runtime_signal")


def test_a_change_of_view_alone_is_a_snapshot_and_no_change_is_none():
    agent = after("count", "leave", "join", "count")
    assert [(item.note, len(item.moves)) for item in agent.snapshots] == [
        (None, 1),
        ("count is 1", 1),
        ("count is 2", 0),
    ]


def test_opening_again_restarts_an_overlays_timers():
    agent = after("join")
    agent.wait("90m")
    assert agent.send("join").snapshots == []
    agent.wait("119m")
    assert agent.now.state == "meeting"
    agent.wait("1m")
    assert (agent.now.state, agent.now.event) == ("idle", "after.meeting")


def test_a_flag_shows_only_among_the_overlays():
    now = after("flag").now
    assert (now.state, now.reason, now.beneath, now.overlays) == ("idle", "unknown", None, ["flag"])


def test_a_finished_machine_closes_its_overlays_and_hears_nothing():
    agent = after("join", "flag", "crash")
    assert agent.now.configuration == ["gone"]
    assert agent.send("count").snapshots == agent.send("join").snapshots == []
    assert agent.vars == {"count": 0}


def test_an_ancestor_that_sets_shows_speaks_for_all_its_regions():
    agent = Agent("""
        reasons: [quiet, called]
        events: {call: {}}
        states:
          all:
            type: parallel
            shows: "{'ON' if active('b_on') else 'OFF'}"
            reason: quiet
            states:
              a: {meta: {a: 1}}
              b: {meta: {b: 2}, states: {b_off: {transitions: [{on: call, to: b_on, reason: called}]}, b_on: }}
    """)  # noqa: E501
    agent.send("call")
    assert (agent.shows, agent.now.meta) == (("ON", "called"), {"a": 1, "b": 2})
