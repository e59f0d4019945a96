"""`run --diagrams`."""

import re
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from statemachine.errors import DiagramError
from tests.browsers import launched, serious_findings
from tests.cli.test_run import SAMPLE, line, run
from tests.diagram.test_drawing import READY
from tests.runtime.stores.test_messaging import OPINION, PANEL
from tests.support import source


def test_a_second_run_replaces_its_own_frames_and_no_other_file(cli, tmp_path):
    (tmp_path / "000001-mine.svg").write_text("mine")
    snapshots = cli("run", "office", SAMPLE, "--json", "--diagrams", tmp_path).snapshots
    assert len(list(tmp_path.glob("*.svg"))) == len(snapshots) + 1
    run(cli, line(0, agent="../../x"), "--diagrams", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "000001-_x-idle.svg",
        "000001-mine.svg",
        "index.html",
    ]


def test_someone_elses_page_is_left_alone(cli, tmp_path):
    (tmp_path / "index.html").write_text("my site")
    assert cli("run", "office", SAMPLE, "--diagrams", tmp_path).status == 1
    assert (tmp_path / "index.html").read_text() == "my site"


@pytest.mark.parametrize("options", [[], ["--cards"]])
def test_host_functions_hear_only_the_events_that_are_run(cli, tmp_path, options):
    (tmp_path / "m.yaml").write_text(source(READY))
    (tmp_path / "host.py").write_text("def ready(n):\n    print('asked', n)\n    return False\n")
    (tmp_path / "day.jsonl").write_text(line(0, "go"))
    command = (
        "run",
        tmp_path / "m.yaml",
        tmp_path / "day.jsonl",
        "--functions",
        tmp_path / "host.py",
    )
    plain, drawn = cli(*command), cli(*command, "--diagrams", tmp_path / "out", *options)
    assert (drawn.status, drawn.out.count("asked")) == (0, plain.out.count("asked"))
    assert "asked 1" in plain.out


def test_a_child_that_cannot_be_drawn_fails_the_run(cli, tmp_path, monkeypatch):
    def only_the_parent(definition, card):
        if definition.name != "m":
            raise DiagramError("the layout took too long")
        return Mock(frame=lambda *_: "<svg/>")

    monkeypatch.setattr("statemachine.diagram.gallery.layout_of", only_the_parent)
    (tmp_path / "opinion.yaml").write_text(source(OPINION))
    (tmp_path / "m.yaml").write_text(source(PANEL))
    (tmp_path / "day.jsonl").write_text(line(0, "opened", roles=["cto"]))
    done = cli("run", tmp_path / "m.yaml", tmp_path / "day.jsonl", "--diagrams", tmp_path / "out")
    assert (done.status, done.err) == (1, "the layout took too long\n")


def test_the_page_steps_through_the_frames(cli, tmp_path):
    markup = '"><img src=x onerror=alert(1)>'
    run(
        cli,
        line(0, "run.started", run="r") + line(1, "run.failed", markup, run="r", note=markup),
        "--diagrams",
        tmp_path,
    )
    with launched() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        page.keyboard.press("ArrowRight")
        expect(page.locator("#frame")).to_have_attribute("src", "000002-alice-working.svg")
        page.select_option("#agent", markup)
        page.click("#next")
        expect(page.locator("#place")).to_have_text("2 of 2")
        expect(page.locator("[aria-current]")).to_contain_text(markup)
        page.wait_for_function("frame.complete && frame.naturalWidth > 0")
        assert page.locator("img").count() == 1
        expect(page).to_have_url(re.compile("#frame=4&agent="))
        page.reload()
        expect(page.locator("#place")).to_have_text("2 of 2")
        expect(page.locator("#frame")).to_have_attribute("src", re.compile("^000004-.*-error"))
        # The viewer measures a hidden copy of the picture, which lies exactly beneath it.
        active = page.locator("[aria-current]").get_attribute("data-active").split()[0]
        expect(page.locator(f"#viewer #{active}")).to_contain_text("error")
        expect(page.locator(f"#viewer #{active}")).to_be_in_viewport(ratio=1)
        expect(page.locator("#heading")).to_contain_text("Moves: 1. idle → error")
        expect(page.locator("#heading")).to_be_in_viewport(ratio=1)
        assert serious_findings(page) == []

        # Beneath an overlay, the view follows the state that moved.
        events = line(0, "meeting.joined", meeting="m") + line(1, "run.started", run="r")
        run(cli, events, "--diagrams", tmp_path)
        page.goto((tmp_path / "index.html").as_uri() + "#frame=3")
        page.reload()
        expect(page.locator("#heading")).to_contain_text("meeting (over working)")
        moved = page.locator("#viewer g.node[id^=state]", has_text="Doing ordinary work")
        expect(moved).to_be_in_viewport(ratio=1)

        # A child's frames have another layout than the first frame.
        (tmp_path / "opinion.yaml").write_text(source(OPINION))
        (tmp_path / "m.yaml").write_text(source(PANEL))
        (tmp_path / "day.jsonl").write_text(line(0, "opened", roles=["cto"]))
        cli("run", tmp_path / "m.yaml", tmp_path / "day.jsonl", "--diagrams", tmp_path / "out")
        page.goto((tmp_path / "out" / "index.html").as_uri())
        (row := page.locator("nav a", has_text="thinking")).click()
        active = row.get_attribute("data-active").split()[0]
        expect(page.locator(f"#viewer #{active}")).to_contain_text("thinking")
