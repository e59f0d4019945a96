"""An explanation names only what the event had a part in."""

from statemachine import load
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
        "open → shut: a guard refused: not so that `degrees > 40` (degrees = 0)"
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
