"""An explanation names only what the event had a part in."""

from statemachine import load
from statemachine.definition.loader import load_text
from statemachine.kernel.step import Kernel
from statemachine.simulation.explanation import Explainer
from tests.analysis.verify.test_commands_tasks_and_calendars import REFUND
from tests.support import Agent

SHOP = """
    reasons: [plain, vip, bulk]
    reason: plain
    events:
      order: {size: int, vip: {type: bool, default: false}}
      heat: {degrees: int}
      rename: {name: str}
    vars: {size: int, degrees: int, name: str, why: {type: Reason, initial: plain}}
    record:
      - on: order
        do:
          - size = event.size
          - "why = 'vip' if event.vip else 'bulk' if size > 10 else 'plain'"
      - {on: heat, do: [degrees = event.degrees]}
      - {on: rename, do: [name = event.name]}
      - {on: "*", when: degrees < 0, do: [size = 0]}
    states:
      open:
        transitions:
          - {when: degrees > 40, to: shut}
          - {when: size > 5, to: busy, reason: "{why}"}
      busy:
      shut:
"""


def lines(result):
    return [line.strip() for line in str(result.explain()).splitlines()]


def test_an_event_that_only_changes_memory_blames_no_guard():
    assert lines(Agent(SHOP).send("rename", name="Jo")) == [
        "rename was recorded, but moved nothing in open: no transition takes it.",
        "name was '', and is now 'Jo'",
    ]


def test_a_guard_is_named_if_the_event_set_what_it_reads_even_to_the_same_value():
    assert lines(Agent(SHOP).send("heat", degrees=0))[1:] == [
        "open → shut: a guard refused: it needs `degrees > 40`, but degrees = 0"
    ]


def test_the_record_entry_that_chose_a_reason_is_named_with_its_grounds():
    explanation = Agent(SHOP).send("order", size=11).explain().to_dict()
    assert [item["text"] for item in explanation["attempts"]] == [
        "the record entry at m.yaml:9 chose the reason bulk for why, since `size > 10` (size = 11)",
        "open → busy: taken, since `size > 5` (size = 11)",
    ]
    assert explanation["changes"] == [
        "size was 0, and is now 11",
        "why was 'plain', and is now 'bulk'",
    ]


def test_what_would_move_an_agent_is_told_by_events_and_not_by_guards():
    assert str(Agent(SHOP).engine.explain("a")).splitlines()[1:] == [
        "  open → shut on heat",
        "  open → busy on order",
    ]


def test_a_turns_reason_is_traced_to_its_line_of_the_ladder():
    result = Agent(load("attention")).send("text.message", author="a", text="hi", mention=True)
    assert "chose the reason mention for text_why, since `event.mention`" in str(result.explain())


def test_run_ends_with_the_forecast(cli):
    line = b'{"at": 0, "agent": "a", "event": "run.started", "data": {"run": "r"}}'
    ending = cli("run", "office", "-", "--explain", stdin=line).out.partition("At the end")[2]
    assert "Becomes focused in 2 min if nothing happens (task_active)." in ending
    assert "`" not in ending
    as_json = cli("run", "office", "-", "--explain", "--json", stdin=line).out
    assert '"forecast": {"if_nothing_happens": [{"at": "1970-01-01T00:02:00.000Z"' in as_json


def refund():
    return Agent(load_text(REFUND, "refund.yaml"))


def why_refused(agent, command, **data):
    state = Kernel(agent.engine.definition).start(0)
    return str(Explainer(agent.engine.definition).event(state, command, data, 0)).splitlines()


def test_a_refusal_is_traced_to_the_entry_that_matched():
    assert why_refused(refund(), "propose", amount=900) == [
        "propose was refused (too_much): The limit is 500.",
        "  refuse on propose: matched, since `event.amount > limit`"
        " (event.amount = 900, limit = 500)",
    ]


def test_a_refusal_is_traced_to_the_guard_that_was_false():
    agent = Agent("""
        commands: {go: {}}
        vars: {busy: {type: bool, initial: true}}
        states: {a: {transitions: [{on: go, when: not busy, to: b}]}, b: }
    """)
    assert why_refused(agent, "go")[1:] == [
        "  a → b on go: a guard refused: it needs `not busy`, but busy = true"
    ]


def test_a_task_that_no_worker_has_started_is_named():
    agent = refund()
    agent.send("propose", amount=5)
    agent.send("approve")
    assert str(agent.engine.explain("a")).splitlines()[1:] == [
        "  paying → paid on done.invoke.payment",
        "  paying → open on error.invoke.payment",
        "  the task pay waits for a worker to start attempt 1",
    ]


def test_a_duration_reads_as_one_inside_a_map_too():
    agent = Agent("""
        events: {set: {who: str, time: duration}}
        vars: {allowed: duration, each: "map[str, duration]"}
        record: [{on: set, do: [allowed = event.time, "each[event.who] = event.time"]}]
        states: {a: }
    """)
    assert lines(agent.send("set", who="jo", time="2h"))[1:] == [
        "allowed was 0s, and is now 2h",
        "each was {}, and is now {jo: 2h}",
    ]


def test_no_control_code_reaches_the_terminal(office):
    agent = Agent(office)
    result = agent.send("approval.requested", approval="a", note="\x1b]0;title\x07\x9b31m\nx")
    for explanation in (result.explain(), agent.engine.explain("a")):
        assert "title" in str(explanation)
        assert all(line.isprintable() for line in str(explanation).split("\n  "))
