"""Every picture can be read, by Graphviz's own account of where it put each line and text."""

import json
import re
from collections import Counter, defaultdict
from functools import cache
from math import comb, dist
from random import Random
from xml.etree import ElementTree

import pytest

from statemachine import render_svg
from statemachine.definition.yaml.locations import shipped_names
from statemachine.diagram.causes import worded_causes
from statemachine.diagram.chart import chart_parts, stacked
from statemachine.diagram.files import render, render_all
from statemachine.diagram.geometry import measure
from statemachine.diagram.page import Page
from statemachine.diagram.renderer import Renderer
from tests.diagram.test_drawing import SVG, words
from tests.support import ROOT, Agent, machine, shipped


@cache
def full_page(name):
    return Page(shipped(name), each_state=True)


def pixels(edge):
    """The unit squares that an arrow's line passes through."""
    curves = [op["points"] for op in edge.get("_draw_", ()) if op["op"] == "b"]
    found = set()
    for four in (curve[n : n + 4] for curve in curves for n in range(0, len(curve) - 1, 3)):
        steps = int(sum(map(dist, four, four[1:]))) + 1
        for t in (step / steps for step in range(steps + 1)):
            weights = [comb(3, n) * t**n * (1 - t) ** (3 - n) for n in range(4)]
            found.add(
                tuple(round(sum(map(float.__mul__, weights, it))) for it in zip(*four, strict=True))
            )
    return found


def faults(layout):
    """It shares no code with `geometry.measure`, by which the layouts were chosen."""
    graph = json.loads(layout, parse_int=float)
    arrows = {edge["id"]: line for edge in graph.get("edges", ()) if (line := pixels(edge))}
    owners = defaultdict(set)
    for name, line in arrows.items():
        for pixel in line:
            owners[pixel].add(name)
    for item in (graph, *graph["objects"]):
        for op in item.get("_ldraw_", ()):
            if op["op"] == "F":
                size = op["size"]
            elif op["op"] == "T":
                x, y = op["pt"]
                x -= op["width"] * {"l": 0, "c": 0.5, "r": 1}[op["align"]]
                rows = range(round(y - 0.2 * size), round(y + 0.8 * size))
                if any(
                    (at, row) in owners
                    for at in range(round(x), round(x + op["width"]))
                    for row in rows
                ):
                    yield f"an arrow crosses {op['text']!r}"
    for name, line in arrows.items():
        around = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
        near = (
            {it for dx, dy in around for it in owners.get((x + dx, y + dy), ())} for x, y in line
        )
        for other, length in Counter(it for names in near for it in names).items():
            if other > name and length > 24:
                yield f"{name} and {other} share a stretch"


def smallest_text(svg):
    """In pixels, when the picture is 1,100 px wide."""
    width = float(re.search(r'viewBox="\S+ \S+ (\S+)', svg)[1])
    return min(map(float, re.findall(r'font-size[=:]"?([\d.]+)', svg))) * 1100 / width


@pytest.mark.parametrize("name", shipped_names())
def test_no_arrow_crosses_text_or_shares_a_stretch(name):
    sources = full_page(name).sources
    layouts = dict(zip(sources, render_all([*sources.values()], "json"), strict=True))
    assert [(path, fault) for path, layout in layouts.items() for fault in faults(layout)] == []
    assert (
        max(
            float(json.loads(it)["bb"].split(",")[2])
            for path, it in layouts.items()
            if path.startswith(("cards", "states"))
        )
        < 1180
    )


def test_text_is_at_least_11_px_in_every_committed_picture():
    sizes = {path: smallest_text(path.read_text()) for path in (ROOT / "diagrams").rglob("*.svg")}
    assert len(sizes) > 50
    assert [path for path, size in sizes.items() if size < 11] == []


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (
            'c [pos="0,100" label=word]; a -> b [id=one pos="0,10 0,70 0,130 0,190"]',
            "crosses 'word'",
        ),
        (
            'a -> b [id=one pos="0,10 0,70 0,130 0,190"];'
            ' a -> b [id=two pos="0,10 0,99 0,150 40,190"]',
            "share a stretch",
        ),
    ],
)
def test_a_planted_fault_is_found_here_and_by_the_layout_search(body, fault):
    layout = render(
        f'digraph {{layout=nop2; node [label=""]; a [pos="0,0"]; b [pos="0,200"]; {body}}}', "json"
    )
    assert fault in next(faults(layout))
    assert "one" in measure(layout).bad_arrows


def tangle(seed, groups, size):
    """A machine whose states each lead to the next, and to one or two others anywhere."""
    chance = Random(seed)
    names = [f"s{number}" for number in range(groups * size)]
    states = {}
    for number, name in enumerate(names):
        targets = [names[(number + 1) % len(names)], *chance.sample(names, chance.randint(1, 2))]
        moves = [{"on": f"event_{n}", "to": target} for n, target in enumerate(targets)]
        group = states.setdefault(f"g{number // size}", {"states": {}})
        group["states"][name] = {"transitions": moves}
    states = states if groups > 1 else states["g0"]["states"]
    return machine(
        f"events: {{event_0: {{}}, event_1: {{}}, event_2: {{}}}}\nstates: {json.dumps(states)}"
    )


@pytest.mark.parametrize(("groups", "size"), [(1, 9), (4, 5), (1, 45)])
def test_any_machine_is_divided_until_it_can_be_read_and_loses_no_transition(groups, size):
    definition = tangle(1, groups, size)
    with Renderer() as renderer:
        sheet = stacked(chart_parts(definition, worded_causes(definition), renderer))
        layout, svg = renderer.render(sheet, "json"), renderer.render(sheet, "svg").decode()
    assert list(faults(layout)) == []
    assert smallest_text(svg) >= 11
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    labelled = {re.match(r"(?:a_)?move-(\d+)|", it.get("id", ""))[1] for it in groups if words(it)}
    assert labelled >= {str(it.id) for it in definition.transitions.values() if it.on}


def test_the_office_is_one_picture_and_delegation_has_an_overview():
    assert [path for path in full_page("office").sources if path.startswith("parts/")] == []
    assert "parts/underway.svg" in full_page("delegation").sources


def test_a_frame_marks_a_state_in_its_own_picture_and_its_group_in_the_overview():
    agent = Agent(definition := shipped("delegation"))
    agent.send("task.found", title="t", role="cto", on_board=True)
    classes = re.findall(
        r'id="state-\d+(-closed)?" class="node (sm-\w+)', render_svg(definition, agent.now)
    )
    assert sorted(classes) == [("", "sm-now"), ("-closed", "sm-around")]
