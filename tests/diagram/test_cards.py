"""What a card says, and the ways to get one."""

from xml.etree import ElementTree

import pytest

from statemachine import InputError, render_svg
from statemachine.diagram.files import draw
from statemachine.diagram.page import Page
from statemachine.diagram.surveyed import cards_of
from statemachine.simulation import survey
from tests.diagram.test_drawing import marked, words
from tests.support import Agent, machine, shipped

OVEN = """
    reasons: [off, hot, burnt, peeked]
    reason: off
    params: {bake_time: 20m}
    events: {start: {heat: int}, peek: {}, shut: {}, unplug: {}}
    outputs: {ring: {}}
    vars: {heat: int, baking: timer, open: bool}
    let: {too_hot: heat > 250}
    record:
      - {on: start, do: [heat = event.heat, baking.start(bake_time)]}
      - {on: peek, do: [open = true]}
      - {on: shut, do: [open = false]}
    states:
      cold:
        transitions: [{when: baking.running, to: warm}]
      warm:
        reason: hot
        transitions:
          - {when: baking.done and too_hot, to: smoking, description: It burns.}
          - {when: baking.done, to: cold, do: [emit: ring]}
      smoking:
        reason: burnt
        transitions: [{on: unplug, to: dead}]
      dead:
    overlays:
      door: {covers: [cold, warm], while: open, reason: peeked}
"""


@pytest.fixture(scope="module")
def oven():
    return machine(OVEN)


def ways(card):
    return {
        (*way.events, *way.timers): {it.name: it.condition for it in way.targets}
        for way in card.ways
    }


def test_a_way_out_is_told_by_its_event_or_timer_though_the_rule_names_neither(oven):
    cards = cards_of(oven)
    assert ways(cards["cold"]) == {("start",): {"warm": ""}, ("peek",): {"door": ""}}
    timed = cards["warm"].ways[0]
    (timing,) = timed.timers.values()
    assert (timing.duration, timing.origin) == ("20 min (bake_time)", "The time starts on start.")
    assert {(it.name, it.reasons, it.condition, it.outputs, it.remark) for it in timed.targets} == {
        ("cold", ("off",), "unless another case holds", "emits ring", ""),
        ("smoking", ("burnt",), "if too_hot", "", "It burns."),
    }
    assert cards["smoking"].sources == ("warm", "door")
    assert cards["dead"].notes == ("Nothing was found to end it.",)


def test_an_overlays_card_says_what_it_hides_and_what_shows_through(oven):
    door = cards_of(oven)["door"]
    assert ways(door) == {
        ("baking.expired",): {"smoking": ""},
        ("shut",): {"the state beneath": ""},
    }
    assert "The state beneath carries on. It can be cold or warm." in door.notes
    assert any(note.startswith("It can stay open, unseen, behind smoking.") for note in door.notes)


def test_two_guards_and_two_states_of_one_name_are_told_apart():
    definition = machine("""
        public: {up: {}, down: {}}
        events: {poke: {n: int}, lift: {}, flip: {}}
        states:
          up:
            transitions:
              - {on: poke, when: event.n == 1, to: down}
              - {on: poke, when: event.n == 5, to: down}
          down: {transitions: [{on: flip, to: flat}]}
          flat: {shows: down, transitions: [{on: lift, to: up}]}
    """)
    cards = cards_of(definition)
    assert ways(cards["up"]) == {("poke",): {"down": "if event.n == 1, or event.n == 5"}}
    assert ways(cards["down"]) == {("lift",): {"up": "from flat"}}


def test_a_state_shows_what_the_state_around_it_says_whatever_its_own_name():
    definition = machine("""
        public: {up: {}, down: {}, idle: {description: Free.}}
        events: {poke: {}, lift: {}, flip: {}}
        states:
          up: {transitions: [{on: poke, to: down}]}
          down: {transitions: [{on: flip, to: flat}, {on: lift, to: up}]}
          flat: {shows: down, states: {idle: }}
    """)
    assert ways(cards_of(definition)["down"]) == {("lift",): {"up": "from down"}}
    assert b"Free." not in draw(definition, "dot")


def test_a_card_owns_up_to_what_it_could_not_try():
    definition = machine("""
        public: {a: {}, b: {}}
        events: {go: {}}
        functions: {ready: {args: {}, returns: bool}}
        states:
          a: {transitions: [{on: go, when: ready(), to: b}]}
          b:
    """)
    cards = cards_of(definition)
    assert cards["a"].notes == ("Ways that need ready are missing, since the host was not called.",)
    assert cards["b"].notes[0].startswith("No trial reached this state")


def test_a_card_says_when_the_trials_ran_out(monkeypatch):
    monkeypatch.setattr(survey, "MOST_EXPLORING_STEPS", 5)
    monkeypatch.setattr(survey, "MOST_COMBINING_STEPS", 0)
    assert (
        cards_of(machine(OVEN.replace("20m", "21m")))["warm"]
        .notes[0]
        .startswith("The trials ran out")
    )


def test_the_page_leads_with_the_chart_and_the_cards(oven):
    page = Page(oven).text.splitlines()
    headings = [line for line in page if line.startswith("## ")]
    assert headings[:3] == ["## Chart", "## Public moves", "## Cards"]
    assert "| [smoking](#smoking) |  | none | dead on `unplug` |" in page
    assert "| `start` |  | `heat = event.heat`<br>`baking.start(bake_time)` |  |" in page


def test_a_snapshots_diagram_can_be_its_card(oven):
    agent = Agent(oven)
    agent.send("start", heat=180)
    frame = render_svg(oven, agent.now, card=True)
    assert marked(frame, "sm-now") == ["warm"]
    text = words(ElementTree.fromstring(frame))
    for part in ("a: warm", "after 20 min (bake_time)", "emits ring", "baking in 20m"):
        assert part in text
    with pytest.raises(InputError, match="for a snapshot"):
        render_svg(oven, card=True)


def test_peoples_text_stays_text_on_a_card():
    definition = machine("""
        events: {go: {note: str}}
        states:
          a:
            description: <script>&bogus;</script>
            transitions: [{on: go, when: "event.note != '<b>'", to: b, description: "</td> \\\\N"}]
          b:
    """)
    text = words(ElementTree.fromstring(draw(definition, "svg", card="a")))
    for part in ("<script>&bogus;</script>", "if event.note != '<b>'", "</td> \\N"):
        assert part in text


def test_the_commands_draw_cards(cli, tmp_path):
    output, events = tmp_path / "card.dot", tmp_path / "day.jsonl"
    assert cli("diagram", "role", "--card", "live_profile", "-o", output).status == 0
    assert "need.ended" in output.read_text()
    assert cli("diagram", "role", "--card", "nothing", "-o", output).status == 2
    events.write_text('{"at": 0, "agent": "cto"}\n')
    assert cli("run", "role", events, "--cards").status == 2
    assert cli("run", "role", events, "--cards", "--diagrams", tmp_path / "day").status == 0
    assert "comes from" in (tmp_path / "day" / "000001-cto-role_card.svg").read_text()


def test_a_card_has_the_ways_that_need_three_children_or_a_used_up_retry():
    found = {
        (event, target.name, reason)
        for way in cards_of(shipped("council"))["gathering"].ways
        for event in way.events
        for target in way.targets
        for reason in target.reasons
    }
    assert found >= {
        ("task.accepted", "agreed", "quorum_met"),
        ("task.accepted", "held", "roles_missing"),
        ("task.lost", "incomplete", "roles_missing"),
    }


def test_a_card_says_what_picks_the_name_of_the_state_that_is_entered():
    timed = cards_of(shipped("council"))["gathering"].ways[0]
    assert {it.name: it.remark for it in timed.targets} == {
        "held": "It shows held if against.",
        "incomplete": "",
    }


def test_a_timer_that_only_ends_a_delay_is_not_given_as_a_deadline():
    [way] = (it for it in cards_of(shipped("attention"))["ACTIVE"].ways if len(it.timers) > 1)
    assert [timing.duration for timing in way.deadlines] == ["35 s (voice_recency)"]
    assert "tool_followup times out" in way.remarks[-1]
    assert way.remarks[-1].startswith("It can be put off until")


def test_a_timer_that_pauses_is_told_in_sentences():
    definition = machine("""
        enums: {Rank: [high, low]}
        params: {sla: {type: "map[Rank, duration]", default: {high: 4h, low: 1d}}}
        events: {opened: {rank: Rank}, asked: {}, answered: {}}
        vars: {clock: timer}
        states:
          new: {transitions: [{on: opened, to: support, do: ["clock.start(sla[event.rank])"]}]}
          support:
            transitions:
              - {on: asked, to: customer}
              - {when: clock.done, to: late}
          customer:
            transitions:
              - {when: clock.running, do: [clock.pause()]}
              - {on: answered, to: support, do: [clock.resume()]}
          late:
    """)
    [timing] = cards_of(definition)["support"].ways[0].deadlines
    assert timing.duration == "4 h for high or 1 d for low (sla)"
    assert timing.sentences == (
        "That is when clock runs out. The time starts on opened."
        " The time pauses when clock.running. The time resumes on answered."
    )


def test_a_time_kept_in_a_variable_is_told_by_what_sets_it():
    [timing] = cards_of(shipped("council"))["asking"].ways[0].timers.values()
    assert timing.duration == "2 h (deadline) or the event's deadline"


def test_the_chart_tells_which_rule_sends_and_what_decides_the_name():
    drawn = " ".join(ElementTree.fromstring(render_svg(shipped("council"))).itertext())
    drawn = " ".join(drawn.split())
    assert "task.lost (1) when losses.get(event.item, 0) < retries send task.requested" in drawn
    assert "shows held if against, else agreed if is_quorate, else incomplete" in drawn


def test_a_card_names_only_the_ignore_entries_that_can_stop_its_ways():
    cards = cards_of(
        machine("""
            events: {next: {late: bool}, other: {}}
            let: {begun: not active('first')}
            ignore:
              - {on: [next, other], when: begun and event.late, description: It came too late.}
              - {on: next, when: event.late and (active('first') or active('last'))}
            states:
              first: {transitions: [{on: next, to: second}]}
              second: {transitions: [{on: next, to: last}]}
              last:
        """)
    )
    assert {name: card.notes[1:] for name, card in cards.items()} == {
        "first": ("It can ignore next when event.late and (active('first') or active('last')).",),
        "second": ("It can ignore next in this case: It came too late.",),
        "last": (),
    }


def test_a_card_has_what_happens_only_after_several_rounds():
    ways = cards_of(shipped("delegation"))["in_progress"].ways
    (interrupted,) = (way for way in ways if way.events == ("task.interrupted",))
    outputs = {target.name: target.outputs for target in interrupted.targets}
    assert outputs["dispatched"] == "may emit person_needed"
