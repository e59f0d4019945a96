import pytest

from statemachine import StepError, limits
from tests.support import Agent, machine, problems

DESK = """
    events: {note: {text: str}, other: {}, free: {}, busy: {}}
    vars: {seen: "list[str]"}
    record:
      - {on: note, do: [seen.append(event.text)]}
      - {on: other, do: ["seen.append('other')"]}
    states:
      busy:
        defer: [note, other]
        transitions: [{on: free, to: idle}]
      idle:
        transitions:
          - {on: busy, to: busy}
          - {on: note, when: event.text == 'stop', to: busy}
          - {on: note, when: "event.text == 'bad' and 1 / (len(seen) - len(seen)) > 0", to: busy}
"""


def notes(agent, *texts):
    for text in texts:
        agent.send("note", text=text)


def test_record_sees_deferred_events_only_when_they_are_offered_and_in_order():
    agent = Agent(DESK)
    notes(agent, "a"), agent.send("other"), notes(agent, "b")
    assert agent.vars["seen"] == []
    assert agent.now.seq == 1
    agent.send("free")
    assert agent.vars == {"seen": ["a", "other", "b"], "defer.queue": []}


def test_the_rest_keep_their_places_when_one_leads_back_into_deferring():
    agent = Agent(DESK)
    notes(agent, "a", "stop", "b")
    result = agent.send("free")
    assert [(item.state, item.event) for item in result.snapshots] == [
        ("idle", "free"),
        ("busy", "note"),
    ]
    notes(agent, "c")
    agent.send("free")
    assert agent.vars["seen"] == ["a", "stop", "b", "c"]


def test_a_full_queue_refuses_the_next_and_loses_none():
    agent, texts = Agent(DESK), list(map(str, range(limits.DEFERRED)))
    notes(agent, *texts)
    with pytest.raises(StepError, match="note was refused, since 250 deferred events already wait"):
        notes(agent, "more")
    agent.send("free")
    assert agent.vars["seen"] == texts
    assert not agent.errors


def test_one_that_fails_when_it_is_offered_is_reported_and_does_not_bar_the_rest():
    agent = Agent(DESK)
    notes(agent, "a", "bad", "b")
    agent.send("free")
    assert agent.vars == {"seen": ["a", "b"], "defer.queue": []}
    assert ["division by zero" in str(error) for error in agent.errors] == [True]


def test_a_deferral_outranks_ancestors_but_not_its_own_state_or_those_inside():
    agent = Agent("""
        events: {e: {n: int}, leave: {}}
        vars: {last: int}
        record: [{on: e, do: [last = event.n]}]
        transitions: [{on: e, to: outer}]
        states:
          holder:
            defer: e
            transitions: [{on: leave, to: free}, {on: e, when: event.n == 3, to: first}]
            states:
              first: {transitions: [{on: e, when: last == 2, to: second}]}
              second: {}
          free: {}
          outer: {}
    """)
    seen = [(agent.send("e", n=n), agent.now.state, agent.vars["last"])[1:] for n in (1, 2, 3)]
    assert seen == [("first", 0), ("second", 2), ("first", 3)]
    agent.send("leave")
    assert (agent.now.state, agent.vars["last"]) == ("outer", 1)


def test_a_parallel_region_takes_the_event_but_an_overlay_does_not():
    agent = Agent("""
        events: {e: {}, f: {}}
        overlays: {cover: {open: {on: f}, close: {after: 1s}}}
        states:
          both:
            type: parallel
            states:
              left: {defer: [e, f]}
              right: {states: {a: {transitions: {on: e, to: b}}, b: {}}}
    """)
    agent.send("e"), agent.send("f")
    assert agent.now.configuration == ["both.left", "both.right.b"]
    assert agent.vars["defer.queue"] == [["f", {}]]


def test_an_event_that_the_agent_sent_itself_waits_too_but_a_timer_does_not():
    agent = Agent("""
        states:
          a:
            defer: "*"
            entry: [{send: ping, after: 1s}]
            transitions: [{after: 2s, to: b}]
          b: {transitions: [{on: ping, to: c}]}
          c: {}
    """)
    agent.wait("2s")
    assert [item.state for item in agent.snapshots] == ["a", "b", "c"]


def test_explanations_name_the_state_and_what_waits():
    agent = Agent(DESK)
    assert str(agent.send("note", text="a").explain()).startswith("note was deferred by busy.")
    assert "1 deferred: note" in str(agent.engine.explain("a"))


def test_the_forecast_runs_what_was_deferred():
    agent = Agent(DESK.replace("to: idle}", "to: idle}").replace("'stop', to: busy", "'s', to: z")
                  + "      z: {}")  # fmt: skip
    notes(agent, "s")
    assert "Becomes z on free" in str(agent.engine.forecast("a"))


def test_an_edit_offers_the_queue_to_the_new_rules():
    agent = Agent(DESK)
    notes(agent, "a"), agent.send("other"), notes(agent, "b")
    agent.engine.swap(machine(DESK.replace("defer: [note, other]", "defer: other")))
    agent.wait(0)
    assert agent.vars == {"seen": ["a", "b"], "defer.queue": [["other", {}]]}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("{defer: eddit}", "unknown event 'eddit'; did you mean 'edit'?"),
        ("{defer: t.expired}", "cannot be deferred"),
        ("{type: final, defer: edit}", "a final state cannot have 'defer'"),
    ],
)
def test_faults(state, message):
    [problem] = problems(f"events: {{edit: {{}}}}\nvars: {{t: timer}}\nstates: {{a: {state}}}")
    assert message in problem
