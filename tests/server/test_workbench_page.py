"""The workbench, its diagram viewer and the API reference, in a real browser."""

from pathlib import Path
from tempfile import gettempdir

import pytest
from playwright.sync_api import expect

from tests.browsers import DESKTOP, FIREFOX, PHONE, serious_findings
from tests.server.machines import REFUND
from tests.server.served import Served, eventually

LAMP = """
machine: lamp
reasons: [r]
reason: r
params: {glow: {type: duration, default: 5m}}
events: {pressed: {by: str}}
states:
  dark: {transitions: [{on: pressed, to: lit}]}
  lit: {transitions: [{after: glow, to: dark}]}
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One for all, since the workbench leaves nothing in it."""
    yield (served := Served(tmp_path_factory.mktemp("served")))
    assert served.get("api/agents") == []
    assert served.stop() == 0


def press(page, name):
    page.get_by_role("button", name=name).click()


def send(page, event, **fields):
    page.locator("#bench-event").select_option(event)
    press(page, "Fill in an example")
    for name, text in fields.items():
        page.locator(f"#bench-form [name={name}]").fill(text)
    press(page, "Send")


def steps(page):
    return page.locator("#bench-log > li")


def download(page, folder):
    if not FIREFOX:
        with page.expect_download() as started:
            press(page, "Download")
        started.value.save_as(file := folder / started.value.suggested_filename)
        return file

    # Playwright drops Firefox's report of a link's download, but the file lands in its folder.
    def landed():
        files = Path(gettempdir()).glob("playwright-artifacts-*/*.scenarios.yaml")
        return {file for file in files if file.stat().st_size}

    earlier = landed()
    press(page, "Download")
    [file] = eventually(lambda: landed() - earlier)
    return file


def test_steps_become_a_scenario(served, visit, cli, tmp_path):
    page = visit(served, "#workbench")
    now, latest = page.locator("#bench-now"), steps(page).first
    send(page, "run.started", run="")
    expect(latest).to_contain_text("'run' is missing")
    send(page, "run.started")
    press(page, "+1m")
    page.get_by_label("Move the clock").fill("60 seconds")
    press(page, "Wait")
    expect(now).to_contain_text("focused A run is open. · clock at +2m")
    expect(latest).to_contain_text("At +2m, warmup fired")
    expect(page.locator("#bench-diagram svg")).to_contain_text("working → focused")
    send(page, "load.reported", queued="4")
    expect(latest).to_contain_text("queued: 0 → 4")
    expect(latest).to_contain_text("overloaded: not taken. It needs overload (but ")
    expect(latest).to_contain_text("queued = 4, queue_limit = 10")
    expect(latest).not_to_contain_text("stuck")
    expect(page.locator("#bench-next")).to_contain_text("In 8m 0s it becomes ▽degraded")
    page.locator("summary", has_text="Parameters").click()
    page.get_by_label("queue_limit").fill("3")
    press(page, "Apply")
    expect(now).to_contain_text("overloaded")
    press(page, "Save as a scenario")
    expect(page.get_by_text("They record what the machine did")).to_be_visible()
    file = download(page, tmp_path)
    assert file.name != "office.scenarios.yaml"
    assert "1 passed" in cli("test", file).out
    press(page, "Start again")
    expect(steps(page)).to_have_count(1)
    page.locator("#bench-file").set_input_files(file)
    expect(now).to_contain_text("overloaded")


def test_steps_are_kept_for_each_machine_and_can_be_shared(served, visit):
    page = visit(served, "#workbench")
    now = page.locator("#bench-now")
    send(page, "meeting.joined", note="Zoë's ☕")
    expect(now).to_contain_text("over ○idle")
    page.locator("#bench-machine").select_option("attention")
    expect(now).to_contain_text("AMBIENT")
    page.locator("#bench-scenario").select_option(index=1)
    expect(steps(page)).not_to_have_count(1)
    page.go_back()
    expect(now).to_contain_text("Zoë's ☕")
    page.reload()
    press(page, "Share a link")
    expect(page.locator("#bench-link")).to_be_visible()
    link = page.locator("#bench-link").input_value()
    press(page, "Close")
    press(page, "Undo")
    send(page, "run.failed")
    expect(now).to_contain_text("error")
    page.goto(link[:-21])
    expect(page.locator("#bench-problem")).to_contain_text("cut short")
    page.goto(link)
    expect(now).to_contain_text("Zoë's ☕")
    press(page, "Undo")
    expect(now).to_contain_text("error")


def test_json_is_sent_as_json_and_the_answer_is_in_view(served, visit):
    page = visit(served, "#workbench/delegation")
    send(page, "task.requested", packet="{goal")
    expect(page.locator("[name=packet]:invalid")).to_be_visible()
    send(page, "task.requested")
    expect(steps(page).first).to_contain_text('"packet":{"goal"')
    expect(page.locator("#bench-diagram .sm-now").first).to_be_attached(timeout=60_000)
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        for part in ("#bench-form .primary", "#bench-log strong", "#bench-diagram .sm-now"):
            expect(page.locator(part).first).to_be_in_viewport()
    assert serious_findings(page) == []
    send(page, "output.received")
    expect(page.locator("#bench-now")).to_contain_text("accepted")


def test_the_viewer(served, visit):
    page = visit(served, "#workbench")
    viewer, active = page.locator("#bench-diagram"), page.locator("#bench-diagram .sm-now")
    expect(active).to_be_in_viewport(ratio=1)
    sizes = viewer.locator("text").evaluate_all(
        "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a)"
    )
    assert min(sizes) >= 11

    def place():
        return active.evaluate("e => e.getBoundingClientRect().toJSON()")

    before = place()
    page.mouse.move(before["x"], before["y"])
    page.mouse.wheel(0, -120)
    expect(viewer.get_by_role("button", name="Follow")).to_have_attribute("aria-pressed", "false")
    eventually(lambda: place()["width"] > before["width"] * 1.2)
    assert (place()["x"], place()["y"]) == pytest.approx((before["x"], before["y"]), abs=2)
    page.mouse.down()
    page.mouse.move(before["x"] + 40, before["y"])
    page.mouse.up()
    page.keyboard.press("ArrowLeft")
    eventually(lambda: place()["x"] == pytest.approx(before["x"] + 100, abs=2))
    page.keyboard.press("0")
    expect(viewer.locator("svg")).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("f")
    send(page, "meeting.joined")
    expect(active).to_contain_text("gathering")
    expect(active).to_be_in_viewport(ratio=1)
    window = viewer.get_by_role("group")
    expect(window).to_have_css("filter", "invert(0) hue-rotate(0deg)")
    press(page, "Theme")
    expect(window).to_have_css("filter", "invert(0.9) hue-rotate(180deg)")
    page.locator("#bench-card").check()
    expect(viewer.locator("svg")).to_contain_text("comes from", timeout=60_000)
    assert serious_findings(page) == []


def test_the_workbench_follows_a_file_as_it_is_saved(serve, visit, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(LAMP)
    page = visit(serve("mine.yaml"), "#workbench")
    send(page, "pressed")
    press(page, "+1m")
    expect(page.locator("#bench-now")).to_contain_text("lit r · clock at +1m")
    file.write_text(LAMP.replace("to: dark", "to: darc"))
    expect(page.locator("#alerts")).to_contain_text("did you mean 'dark'")
    file.write_text(LAMP.replace("5m", "30s"))
    expect(page.locator("#bench-now")).to_contain_text("dark")
    expect(page.locator("#alerts")).to_be_empty()


def test_the_api_reference_can_try_a_route(served, visit):
    page = visit(served, "docs")
    expect(page.get_by_text("/api/office/presence")).to_be_visible()
    assert serious_findings(page) == []
    page.get_by_text("/healthz").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"ok": true')


def test_the_api_references_example_is_accepted(serve, visit):
    page = visit(served := serve(), "docs")
    page.get_by_text("/api/events").click()
    press(page, "Try it out")
    press(page, "Execute")
    eventually(lambda: served.agent("alice"))


def test_a_council_is_played_to_its_end(served, visit, cli, tmp_path):
    page = visit(served, "#workbench/council")
    send(page, "council.convened", roles='["cto", "legal"]')
    expect(steps(page).first).to_contain_text("./task/legal Output dispatch")
    for role in ("cto", "legal"):
        page.locator("#bench-family").get_by_role("button", name=role).click()
        expect(page.locator("#bench-now")).to_contain_text("dispatched")
        send(page, "output.received", role_output=f'{{"role": "{role}", "verdict": "go"}}')
        expect(page.locator("#bench-now")).to_contain_text("accepted")
    expect(steps(page).first).to_contain_text("agreed Every role has answered.")
    expect(steps(page).first).to_contain_text("Output brief")
    expect(steps(page).nth(2)).to_contain_text("The question has gone to every role.")
    page.locator("#bench-agent").select_option(index=0)
    expect(page.locator("#bench-variables")).to_contain_text("allowed2h")
    press(page, "Save as a scenario")
    expect(page.locator("#bench-yaml")).to_be_visible()
    assert "1 passed" in cli("test", download(page, tmp_path)).out


def test_commands_refusals_tasks_and_calendars(serve, visit, cli, tmp_path):
    (tmp_path / "refund.yaml").write_text(REFUND)
    page = visit(serve("refund.yaml"), "#workbench")
    latest, work = steps(page).first, page.locator("#bench-work")
    expect(page.locator("[label='Commands allowed now'] option")).to_have_text(["propose"])
    send(page, "propose", amount="900")
    expect(latest).to_contain_text("Refused: The limit is 500. (too_much)")
    send(page, "propose", amount="120")
    send(page, "deny")
    send(page, "propose", amount="120")
    expect(latest).to_contain_text("(too_soon) Try again in 10m 0s.")
    press(page, "Undo")
    press(page, "Undo")
    expect(work).to_contain_text("open is true on Mon, Jan 5, 10:00")
    press(page, "Wait until it ends")
    expect(latest).to_contain_text("At +7h, open.ended fired")
    send(page, "approve")
    expect(work).to_contain_text('Task pay {"amount":120}')
    press(page, "Finish it")
    page.keyboard.type("receipt-1")
    page.keyboard.press("Enter")
    expect(page.locator("#bench-now")).to_contain_text("paid")
    expect(latest).to_contain_text('receipt: null → "receipt-1"')
    press(page, "Save as a scenario")
    expect(page.locator("#bench-yaml")).to_be_visible()
    assert "1 passed" in cli("test", download(page, tmp_path)).out


def test_no_other_tab_loses_your_steps(serve, visit, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(LAMP)
    mine = visit(served := serve("mine.yaml"), "#workbench")
    press(mine, "Share a link")
    expect(mine.locator("#bench-link")).to_be_visible()
    link = mine.locator("#bench-link").input_value()
    press(mine, "Close")
    for _ in range(3):
        press(mine, "+1m")
    expect(steps(mine)).to_have_count(4)
    other = visit(served, link.removeprefix(served.url))
    expect(other.locator("#bench-now")).to_contain_text("clock at +0")
    press(other, "+10m")
    expect(steps(other)).to_have_count(2)
    mine.reload()
    expect(steps(mine)).to_have_count(4)
    press(other, "Start again")
    expect(steps(other)).to_have_count(1)
    file.write_text(LAMP.replace("dark", "unlit"))
    expect(mine.locator("#bench-now")).to_contain_text("unlit")
    expect(steps(mine)).to_have_count(4)
    mine.close()
    later = visit(served, "#workbench")
    for count in (1, 2, 1):
        expect(steps(later)).to_have_count(count)
        press(later, "Undo")
    expect(steps(later)).to_have_count(4)


def test_an_edit_says_what_runs_where_and_the_workbench_goes_on(serve, visit, tmp_path):
    (file := tmp_path / "lamp.yaml").write_text(LAMP)
    (served := serve("lamp.yaml")).send("live")
    page = visit(served, "#workbench")
    page.locator("summary", has_text="Parameters").click()
    page.get_by_label("glow").fill("1m")
    press(page, "Apply")
    expect(page.locator("#bench-params-set")).to_contain_text("1 set")
    page.get_by_label("glow").fill("3")
    page.get_by_label("by").first.fill("half a na")
    file.write_text(LAMP.replace("default: 5m", "default: 5m, min: 2m").replace("dark", "unlit"))
    expect(page.locator("#alerts")).to_contain_text("Live agents stay on the version in force")
    expect(page.locator("#bench-now")).to_contain_text("unlit")
    expect(page.locator("#bench-unfit")).to_contain_text("not in force: the parameter 'glow'")
    expect(page.get_by_label("glow")).to_have_value("3")
    expect(page.get_by_label("by").first).to_have_value("half a na")
    for button, count in (("Send", 2), ("Send", 3), ("Undo", 2), ("Start again", 1)):
        press(page, button)
        expect(steps(page)).to_have_count(count)


def test_an_error_is_in_sight_however_far_the_log_is_scrolled(served, visit):
    page = visit(served, "#workbench")
    page.set_viewport_size(PHONE)
    send(page, "run.started")
    press(page, "+1h")
    expect(steps(page)).to_have_count(3)
    steps(page).last.scroll_into_view_if_needed()
    page.get_by_label("Move the clock").fill("soon")
    press(page, "Wait")
    expect(page.locator("#bench-problem")).to_contain_text("soon")
    expect(page.locator("#bench-problem")).to_be_in_viewport(ratio=0.9)
