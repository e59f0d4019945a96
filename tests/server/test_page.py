"""The page, in a real browser."""

from playwright.sync_api import expect

MARKUP = """<img src=x onerror="document.title='run'"></svg><script>alert(1)</script>&amp;"""


def plate(page, agent):
    return page.locator(f".plate[data-agent={agent}]")


def test_a_nameplate_follows_its_agent(serve, visit):
    served = serve()
    page = visit(served)
    expect(page.locator("#no-plates")).to_contain_text("No agents yet")
    served.send("alice", "agent.configured", name="Alice")
    served.send("alice", "run.started", run="r1", note="Fixing the build")
    served.send("bob")
    for words in ("Alice", "working", "A run is open.", "Fixing the build"):
        expect(plate(page, "alice")).to_contain_text(words)
    expect(page.locator("#ranked bdi")).to_have_text(["bob", "Alice"])
    served.send("alice", "run.failed", run="r1")
    expect(page.locator("#bulletin")).to_contain_text("Alice hit an error")
    page.locator("#counts").get_by_role("button", name="error").click()
    expect(page.locator(".plate .name")).to_have_text(["Alice"])
    served.stop()
    expect(page.locator("#alerts")).to_contain_text("this page is stale")


def test_tabs_out_of_sight_leave_connections_for_the_one_in_use(serve, visit):
    served = serve()
    served.send("alice")
    show = """(shown) => {
        Object.defineProperty(document, "hidden", {value: !shown, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    for _ in range(7):
        expect(plate(page := visit(served), "alice")).to_be_visible()
        page.evaluate(show, False)
    served.send("alice", "run.started", run="r1")
    page.evaluate(show, True)
    expect(plate(page, "alice")).to_contain_text("working")


def test_the_time_in_a_state_survives_a_new_note(serve, visit):
    served = serve()
    blocked = {"agent": "alice", "event": "blocker.raised", "data": {"blocker": "key"}}
    served.http.post("api/events", json=blocked | {"at": "2020-01-01T00:00:00Z"})
    served.send("alice", "blocker.raised", blocker="disk")
    expect(plate(visit(served), "alice").locator(".since")).to_contain_text("d ")


def test_an_override_by_keyboard_on_a_phone(serve, visit):
    served = serve()
    served.send("alice")
    page = visit(served)
    page.set_viewport_size({"width": 360, "height": 720})
    plate(page, "alice").press("Enter")
    expect(page.locator("#agent-why")).to_contain_text("Free to take work.")
    page.get_by_label("note").fill("Do not disturb")
    page.keyboard.press("Enter")
    expect(page.locator("#agent-why")).to_contain_text("A person set this state.")
    expect(page.locator("#agent-diagram svg")).to_contain_text("alice: ◎ focused")
    expect(page.locator("#agent-timeline li")).to_have_count(2)
    assert served.agent("alice")["note"] == "Do not disturb"
    page.get_by_role("button", name="Clear override").press("Enter")
    expect(page.locator("#agent-badge")).to_contain_text("idle")
    page.locator("#agent summary").press("Enter")
    expect(page.get_by_text("idle → engaged: needs")).to_be_visible()
    page.keyboard.press("Escape")
    expect(plate(page, "alice")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_override_that_cannot_show_says_so(serve, visit):
    served = serve()
    served.send("alice", "run.failed", run="r1")
    page = visit(served)
    plate(page, "alice").click()
    page.get_by_role("button", name="Set override").click()
    expect(page.locator("#override-result")).to_contain_text("Set, but error shows")


def test_markup_stays_text(serve, visit):
    served = serve()
    served.send(MARKUP, "run.failed", run="r1", note=MARKUP)
    page = visit(served)
    expect(page.locator(".plate .note")).to_have_text(MARKUP)
    expect(page.locator("#bulletin")).to_contain_text(f"{MARKUP} hit an error")
    page.locator(".plate").click()
    for part in ("#agent-name", "#agent-why", "#agent-timeline", "#agent-diagram svg"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert (page.locator("img, body script").count(), page.title()) == (0, "office")


def test_the_page_asks_for_the_token_once(serve, visit):
    served = serve("--demo", STATEMACHINE_TOKEN="open-sesame")
    page = visit(served)
    for token in ("wrong", "open-sesame"):
        page.get_by_label("needs its token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in")).to_contain_text("did not accept")
    expect(plate(page, "alice")).to_be_visible()
    expect(plate(visit(served), "alice")).to_be_visible()


def test_another_page_can_drop_the_badge_in(serve, browser, tmp_path):
    served = serve()
    (file := tmp_path / "host.html").write_text(
        "<agent-state-badge id=plain state=waiting></agent-state-badge>"
        "<agent-state-badge id=early></agent-state-badge>"
        "<script>early.snapshot = {state: 'error', note: '<b>', meta: {stale: true}}</script>"
        f"<script src='{served.url}page/agent-state-badge.js'></script>"
    )
    page = browser.new_page()
    page.goto(file.as_uri())
    expect(page.locator("[part=badge]")).to_have_text(["◔waiting", "×error (stale)"])
    expect(page.locator("#early [part=badge]")).to_have_attribute("title", "<b>")
    page.close()
