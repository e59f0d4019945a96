"""Overviews, focused views and frames."""

import re
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from statemachine import load, render_svg
from statemachine.cli.diagram import replayed
from statemachine.definition.yaml.locations import shipped_names
from statemachine.diagram.files import draw
from statemachine.diagram.focus import find_state, ways_in, ways_out
from statemachine.diagram.surveyed import without_host_functions
from tests.support import ROOT, Agent, machine, shipped

SAMPLE = ROOT / "definitions" / "samples" / "office.jsonl"
SVG = "{http://www.w3.org/2000/svg}"


def words(element):
    return " ".join(" ".join(text.text or "" for text in element.iter(f"{SVG}text")).split())


def marked(svg, style):
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [words(group) for group in groups if style in group.get("class", "") and words(group)]


def label(definition, source, target):
    """The words of the first transition between two states, on its arrow or in its box."""
    id_ = next(
        it.id
        for it in definition.transitions.values()
        if definition.label(it.source) == source and target in map(definition.label, it.targets)
    )
    groups = ElementTree.fromstring(render_svg(definition)).iter(f"{SVG}g")
    found = (words(it) for it in groups if re.match(rf"(a_)?move-{id_}-", it.get("id", "")))
    return next(filter(None, found))


def test_every_edge_is_drawn():
    definition = machine("""
        events: {e1: {}, e2: {}, e3: {}, e4: {}, up: {}, down: {}, again: {}, anywhere: {}}
        transitions: [{on: anywhere, to: c}]
        states:
          parent:
            transitions: [{on: down, to: b}, {on: again, to: parent}]
            states:
              a: {transitions: [{on: e1, to: b}, {on: e2, to: b}, {on: e3, to: b}, {on: e4, to: b}]}
              b: {transitions: [{on: up, to: parent}, {after: 5s, to: c}, {on: again, to: b}]}
          c: {transitions: [{to: a}]}
    """)
    drawing = ElementTree.fromstring(render_svg(definition))
    edges = [group for group in drawing.iter(f"{SVG}g") if group.get("class") == "edge"]
    with_arrows = {
        int(edge.get("id").split("-")[1]) for edge in edges if list(edge.iter(f"{SVG}polygon"))
    }
    assert with_arrows == set(definition.transitions)
    for label in ("e1", "e2", "e3", "e4", "up", "down", "after 5 s", "at once"):
        assert label in words(drawing)


def test_a_frame_marks_states_moves_reason_and_timers_in_words_too(office):
    agent = Agent(office)
    agent.send("meeting.joined", meeting="m")
    agent.send("run.started", run="r")
    frame = render_svg(office, agent.now)
    assert marked(frame, "sm-now")[0].startswith("gathering")
    assert marked(frame, "sm-beneath")[0].startswith("● working")
    assert marked(frame, "sm-taken") == [label(office, "idle", "engaged")]
    text = words(ElementTree.fromstring(frame))
    for part in (
        "a: ◆ meeting (over working)",
        "meeting_active",
        "1. idle → engaged",
        "warmup in 2m",
        "now beneath 1",
    ):
        assert part in text


def test_a_frame_names_what_moved_before_what_shows(office):
    agent = Agent(office)
    agent.send("meeting.joined", meeting="m")
    opened = render_svg(office, agent.now)
    assert marked(opened, "sm-taken")[0].startswith("opens meeting.joined")
    agent.send("run.started", run="r")
    frame = ElementTree.fromstring(render_svg(office, agent.now))
    by_id = {group.get("id"): group for group in frame.iter(f"{SVG}g")}
    followed = [words(by_id[id_]).split()[:2] for id_ in frame.get("data-follow").split()]
    assert [followed[0], followed[1][0], followed[2][0]] == [
        ["●", "working"],
        "gathering",
        "run.started",
    ]


READY = """
    events: {go: {}}
    vars: {n: int}
    functions: {ready: {args: {n: int}, returns: bool}}
    record: [{on: go, do: [n = 1]}]
    states: {a: {transitions: [{when: ready(n), to: b}]}, b: }
"""


def test_an_equal_definition_shares_a_layout_unless_functions_that_are_called_differ():
    assert render_svg(machine(READY, ready=bool)) is render_svg(machine(READY, ready=bool))
    assert b"no trial" not in draw(machine(READY, ready=bool), "svg")
    assert b"no trial" in draw(machine(READY, ready=lambda n: n > 1), "svg")


@pytest.mark.parametrize("card", [False, True])
@pytest.mark.parametrize("guard", ["ready(n)", "n > 0 and ready(n)"])
def test_drawing_a_snapshot_calls_no_host_function(guard, card):
    ready = Mock(return_value=False)
    agent = Agent(machine(READY.replace("ready(n)", guard), ready=ready))
    ready.reset_mock()
    drawing = ElementTree.fromstring(render_svg(agent.engine.definition, agent.now, card=card))
    assert ready.call_count == 0
    assert "a: a" in words(drawing)
    assert "not called" in words(drawing) or "No trial reached" in words(drawing)


def test_drawing_calls_shipped_functions_but_not_one_that_replaces_them():
    replacement = Mock(return_value=True)
    definition = load("delegation", functions={"is_one_of": replacement})
    assert without_host_functions(definition).bindings.keys() == {*definition.functions} - {
        "is_one_of"
    }


def test_a_chart_whose_transitions_all_name_their_causes_needs_no_survey(monkeypatch):
    monkeypatch.setattr("statemachine.diagram.surveyed.survey", None)
    definition = machine("""
        events: {push: {}}
        states: {a: {transitions: [{on: push, to: b}]}, b: {transitions: [{after: 7s, to: a}]}}
    """)
    assert (label(definition, "a", "b"), label(definition, "b", "a")) == ("push", "after 7 s")


def test_nothing_moves_between_frames(office):
    frames = (render_svg(office, snapshot) for snapshot in replayed(office, SAMPLE))
    assert len({(*re.findall(r'viewBox="[^"]*"| d="[^"]*"', frame),) for frame in frames}) == 1


def test_peoples_text_stays_text():
    nasty = r'<script>"x"</script> &amp; &bogus; \N \ ]]> --> ' + "\x01"
    quoted = nasty.replace("\\", "\\\\").replace('"', '\\"').replace("\x01", "\\x01")
    definition = machine(f"""
        events: {{go: {{note: str}}}}
        states:
          a:
            description: "{quoted}"
            transitions:
              - {{on: go, when: "event.note != '<b>&\\"'", to: a, note: "{{event.note}}"}}
              - {{on: go, to: a, description: "{quoted}"}}
    """)
    agent = Agent(definition, "<i>&")
    agent.send("go", note=nasty)
    for svg in (render_svg(definition, agent.now), draw(definition, "svg", "a")):
        drawing = ElementTree.fromstring(svg)
        assert not [element for element in drawing.iter() if element.tag.endswith("script")]
        assert '<script>"x"</script> &amp; &bogus; \\N \\ ]]>' in " ".join(words(drawing).split())


def test_a_long_guard_is_shortened_and_whole_in_its_tooltip():
    guard = " and ".join(f"n != {number}" for number in range(30))
    svg = render_svg(
        machine(
            f"vars: {{n: int}}\nstates: {{a: {{transitions: [{{when: {guard}, to: b}}]}}, b: }}"
        )
    )
    assert "n != 29" not in words(ElementTree.fromstring(svg))
    assert guard in svg


def test_the_ways_into_and_out_of_a_state(office):
    def others(ways):
        return [way.other and office.label(way.other) for way in ways]

    assert others(ways_out(office, find_state(office, "error"))) == ["recovering", "error"]
    assert others(ways_in(office, find_state(office, "working"))) == [
        "idle",
        "focused",
        "stretched",
        "paused",
    ]
    assert others(ways_out(office, find_state(office, "paused"))) == ["resume", "error"]


def test_a_focused_view_leaves_out_the_inherited_moves_that_the_state_overrides():
    definition = machine("""
        events: {one: {}, two: {}, three: {}, four: {}}
        vars: {n: int}
        states:
          parent:
            transitions: [{on: one, to: x}, {on: [two, three], to: y}, {on: four, to: z}]
            states:
              child:
                transitions: [{on: [one, two], do: [n += 1]}, {on: four, when: n > 0, do: [n = 0]}]
          x:
          y:
          z:
    """)
    ways = ways_out(definition, find_state(definition, "child"))
    assert [(way.transition.on, way.other) for way in ways] == [(("three",), "y"), (("four",), "z")]


@pytest.mark.parametrize("name", shipped_names())
def test_every_output_is_drawn_and_no_template_is(name):
    definition = shipped(name)
    text = words(ElementTree.fromstring(render_svg(definition)))
    emitted = " ".join(re.findall(r"emits? ((?:\w+, )*\w+)", text))
    assert set(definition.outputs) <= set(re.findall(r"\w+", emitted))
    assert not re.findall(r"\{\S.{0,40}", text)


@pytest.mark.parametrize(
    ("name", "start"),
    [("o.svg", b"<?xml"), ("o.PNG", b"\x89PNG"), ("o.dot", b"digraph"), ("o.mmd", b"")],
)
def test_the_command_writes_each_format_with_no_system_graphviz(
    cli, tmp_path, monkeypatch, name, start
):
    monkeypatch.setenv("PATH", "")
    assert cli("diagram", "role", "-o", tmp_path / "new" / name) == (0, "", "")
    content = (tmp_path / "new" / name).read_bytes()
    assert content.startswith(start)
    assert len(content) > 500


@pytest.mark.parametrize(
    "options",
    [
        ("-o", "o.gif"),
        ("-o", "o.svg", "--focus", "eror"),
        ("-o", "o.svg", "--each-state"),
        ("-o", "o.md", "--card", "idle"),
    ],
)
def test_wrong_usage(cli, options):
    assert cli("diagram", "office", *options).status == 2
