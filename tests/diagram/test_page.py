"""`diagram -o README.md`, and the pages in diagrams/ that it writes."""

import json
import re
from xml.etree import ElementTree

import pytest

from statemachine import load
from statemachine.cli.diagram import replayed
from statemachine.definition.yaml.locations import shipped_names
from statemachine.diagram.files import draw, render, render_all
from statemachine.diagram.markup import FONT
from statemachine.diagram.page import Page
from tests.diagram.test_drawing import SAMPLE, words
from tests.support import ROOT, shipped, source, unavailable

LAMP = """
    events: {press: {}}
    states:
      dark: {transitions: [{on: press, to: lit}]}
      lit: {transitions: [{after: 1m, to: dark}]}
"""


@pytest.fixture
def write(cli, tmp_path):
    def run(output, *options, text=LAMP):
        (tmp_path / "m.yaml").write_text(source(text))
        return cli("diagram", tmp_path / "m.yaml", "-o", tmp_path / "out" / output, *options)

    return run


def files(folder):
    return sorted(it.relative_to(folder).as_posix() for it in folder.rglob("*") if it.is_file())


def test_a_page_links_to_each_of_its_pictures(write, tmp_path):
    (tmp_path / "day.jsonl").write_text('{"at": 0, "agent": "a", "event": "press"}\n')
    assert write("README.md", "--each-state", "--timeline", tmp_path / "day.jsonl") == (0, "", "")
    linked = re.findall(r"\]\((\S+\.svg)\)", (tmp_path / "out" / "README.md").read_text())
    assert files(tmp_path / "out") == ["README.md", *sorted(linked)]
    assert sorted(linked) == [
        "cards/dark.svg",
        "cards/lit.svg",
        "overview.svg",
        "states/dark.svg",
        "states/lit.svg",
        "timeline/01-dark.svg",
        "timeline/02-lit.svg",
    ]


def test_a_second_run_removes_its_own_stale_pictures_and_no_other_file(write, tmp_path):
    write("README.md")
    (tmp_path / "out" / "cards" / "mine.svg").write_text("mine")
    assert write("README.md", text=LAMP.replace("lit", "Dark")).status == 0
    assert files(tmp_path / "out" / "cards") == ["Dark-.svg", "dark.svg", "mine.svg"]


@pytest.mark.parametrize("name", ["README.md", "overview.svg"])
def test_someone_elses_file_is_left_alone(write, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    done = write("README.md")
    assert (done.status, name in done.err) == (1, True)
    assert files(tmp_path / "out") == [name]
    assert (tmp_path / "out" / name).read_text() == "mine"


def test_pages_in_one_folder_keep_their_pictures_apart(write, tmp_path):
    assert [write(name).status for name in ("one.md", "my two.md", "one.md")] == [0, 0, 0]
    assert "(my-two/overview.svg)" in (tmp_path / "out" / "my two.md").read_text()
    assert {"one/overview.svg", "my-two/overview.svg"} <= set(files(tmp_path / "out"))


def test_a_bad_timeline_names_its_line_and_writes_nothing(write, tmp_path):
    (tmp_path / "day.jsonl").write_text('{"at": 0, "agent": "a", "event": "pres"}\n')
    done = write("README.md", "--timeline", tmp_path / "day.jsonl")
    assert (done.status, "day.jsonl:1: " in done.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_parameters_change_the_lengths(cli, tmp_path):
    starter = ROOT / "definitions" / "starter" / "starter.yaml"
    assert cli("diagram", starter, "-o", tmp_path / "s.dot", "--param", "rest_time=7m").status == 0
    assert "after 7 min" in (tmp_path / "s.dot").read_text()


@pytest.fixture(scope="module")
def _same_fonts():
    """How a machine is divided into pictures depends on the width of its text."""
    layout = json.loads(
        render(f'digraph {{a [label="committed diagrams" fontname="{FONT}"]}}', "json")
    )
    if abs(layout["objects"][0]["_ldraw_"][-1]["width"] - 149) > 4:
        unavailable("the committed pictures were laid out with the font DejaVu Sans")


def read(svg):
    return words(ElementTree.fromstring(svg))


@pytest.mark.usefixtures("_same_fonts")
@pytest.mark.parametrize("name", shipped_names())
def test_the_committed_diagrams_are_fresh(name):
    definition, folder = shipped(name), ROOT / "diagrams" / name
    page = Page(definition, snapshots=replayed(definition, SAMPLE) if name == "office" else ())
    assert (folder / "README.md").read_text() == page.text, "run make diagrams"
    assert files(folder) == ["README.md", *sorted([*page.sources, *page.frames])]
    for path, svg in zip(page.sources, render_all([*page.sources.values()], "svg"), strict=True):
        assert read((folder / path).read_bytes()) == read(svg), "run make diagrams"


@pytest.mark.usefixtures("_same_fonts")
def test_the_committed_starter_chart_is_fresh():
    drawn = draw(load(ROOT / "definitions" / "starter" / "starter.yaml"), "svg", bare=True)
    assert read((ROOT / "diagrams" / "starter.svg").read_bytes()) == read(drawn)
