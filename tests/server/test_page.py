"""The page, in a real browser."""

import csv
import re
import shlex
import signal
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.browsers import DESKTOP, FIREFOX, PHONE, serious_findings
from tests.server.machines import REFUND
from tests.server.mock_gateway import MockGateway
from tests.server.served import eventually

MARKUP = """<img src=x onerror="document.title='run'"></svg><script>alert(1)</script>&amp;"""
SET_VISIBLE = """(shown) => {
    Object.defineProperty(document, "hidden", {value: !shown, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
COUNT_NOTIFICATIONS = """{
    const show = ServiceWorkerRegistration.prototype.showNotification;
    ServiceWorkerRegistration.prototype.showNotification = function (title, options) {
        localStorage.shown = JSON.stringify([...JSON.parse(localStorage.shown ?? "[]"), title]);
        return navigator.locks.request("showing", () => show.call(this, title, options));
    };
    undefined;
}"""


def ago(seconds, agent, event=None, **data):
    return {"agent": agent, "event": event, "data": data, "at": time.time() - seconds}


def plate(page, agent):
    return page.locator(f".plate[data-agent={agent}]")


def test_a_nameplate_follows_its_agent(serve, visit):
    served = serve()
    page = visit(served)
    expect(page.locator("#welcome")).to_contain_text("No agents yet")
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


def test_it_says_what_a_gateway_hides_from_a_reader(serve, visit):
    gateway = MockGateway()
    page = visit(serve("--gateway", gateway.url))
    expect(page.locator("#sources")).to_contain_text("unseen without --gateway-admin")
    gateway.kill()


def test_tabs_out_of_sight_leave_connections_for_the_one_in_use(serve, visit):
    served = serve()
    served.send("alice")
    for _ in range(7):
        expect(plate(page := visit(served), "alice")).to_be_visible()
        page.evaluate(SET_VISIBLE, False)
    served.send("alice", "run.started", run="r1")
    page.evaluate(SET_VISIBLE, True)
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
    page.get_by_text("What else would change it").press("Enter")
    expect(page.get_by_text("run started, run progressed")).to_be_visible()
    page.keyboard.press("Escape")
    expect(plate(page, "alice")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_override_that_cannot_show_says_so(serve, visit):
    served = serve()
    served.send("alice", "run.failed", run="r1")
    page = visit(served)
    plate(page, "alice").click()
    page.get_by_role("button", name="Set override").click()
    expect(page.locator("#override-now")).to_contain_text("Set, but error shows")
    page.get_by_role("link", name="All agents").click()
    expect(plate(page, "alice")).to_contain_text("hidden override")
    page.go_back()
    page.reload()
    page.get_by_role("button", name="Clear override").click()
    expect(page.locator("#override-now")).to_be_empty()
    page.get_by_role("button", name="Clear the error").click()
    expect(page.locator("#agent-badge")).to_contain_text("recovering")
    expect(page.locator("#agent-forecast")).to_contain_text("it becomes ○idle")
    countdown = page.locator("#agent-forecast .ticking")
    expect(countdown).not_to_have_text(countdown.inner_text())


def test_a_forecast_with_no_timer_says_that_the_state_stays(serve, visit):
    served = serve()
    served.send("alice", "run.failed", run="r1")
    plate(page := visit(served), "alice").click()
    expect(page.locator("#agent-forecast")).to_have_text("It stays error if nothing happens.")
    expect(page.locator("#agent-next li")).to_have_text([re.compile("recovering on")])


def test_markup_stays_text(serve, visit):
    served = serve()
    served.send(MARKUP, "run.failed", run="r1", note=MARKUP)
    page = visit(served)
    expect(page.locator(".plate .note")).to_have_text(MARKUP)
    expect(page.locator("#bulletin")).to_contain_text(f"{MARKUP} hit an error")
    page.locator(".plate").click()
    for part in ("#agent-name", "#agent-why", "#agent-timeline", "#agent-diagram svg"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page).to_have_title("(1) office")
    assert page.locator("img, body script").count() == 0


def test_the_page_asks_for_the_token_once(serve, visit):
    served = serve("--demo", STATEMACHINE_TOKEN="open-sesame")
    page = visit(served)
    for token in ("wrong", "open-sesame"):
        page.get_by_label("needs its token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in")).to_contain_text("did not accept")
    expect(plate(page, "alice")).to_be_visible()
    expect(plate(other := visit(served), "alice")).to_be_visible()
    plate(page, "alice").click()
    other.get_by_role("button", name="Sign out").click()
    for tab in (other, page):
        # The plates go when the tab reloads, and it needs the service until its form is back.
        expect(tab.locator(".plate")).to_have_count(0)
        expect(tab.locator("#sign-in")).to_be_visible()
    served.stop()
    page.get_by_label("needs its token").fill("open-sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("out of reach")


def test_those_who_need_a_person_come_first_among_300(serve, visit):
    served = serve()
    events = [
        *(ago(0, f"agent-{number}") for number in range(297)),
        ago(900, "z1", "agent.configured", name="Zoë"),
        ago(800, "z1", "meeting.joined", meeting="standup"),
        ago(300, "z1", "approval.requested", approval="a", note="the deploy"),
        ago(900, "z2", "agent.configured", name="Zoe\u0308"),
        ago(361, "z2", "blocker.raised", blocker="key"),
        ago(1, "z2", "run.failed", run="r"),
        ago(20, "z3", "question.asked", question="q"),
        ago(20, "z3", "agent.configured", name="long " * 30 + "east"),
    ]
    served.http.post("api/events", json=events).raise_for_status()
    page = visit(served)
    first = page.locator("#needy .plate")
    expect(first).to_contain_text(["Zoë (z2)6m", "Zoë (z1)5m", "long east"])
    expect(first.nth(1)).to_contain_text("Needs approval: the deploy")
    expect(page).to_have_title("(3) office")
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        for one in first.all():
            expect(one).to_be_in_viewport(ratio=1)
    for count in page.locator("#counts button:visible").all():
        expect(count).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Bulletin").click()
    expect(page.locator("#bulletin li").first).to_be_in_viewport()
    page.get_by_role("button", name="Show more (289 left)").click()
    expect(page.locator("#ranked .candidate")).to_have_count(80)
    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#chart-place")).to_have_text("Agents 51 to 100 of 300")
    page.get_by_label("Find an agent").fill("zoe")
    expect(page.locator("#chart-rows a")).to_have_text(["Zoë (z2)", "Zoë (z1)"])
    expect(page.locator("#chart-totals")).to_contain_text("blocked 6m 0s")
    assert serious_findings(page) == []
    page.evaluate("history.back()")
    page.get_by_role("button", name="Theme").click()
    expect(page.locator("#needy-count")).to_be_visible()
    expect(page.locator("#needy-count")).to_have_text("3 need a person. The filter hides 1.")
    assert serious_findings(page) == []


def test_an_agents_page_is_whole_and_its_own_and_says_when_it_is_stale(serve, visit):
    served, name = serve(), "a/b+c %?#"
    notes = [ago(300 - n, name, "run.progressed", run="r", note=f"step {n}") for n in range(60)]
    served.http.post("api/events", json=[*notes, ago(0, "bob")]).raise_for_status()
    page = visit(served)
    page.locator(".plate").first.click()
    page.get_by_role("button", name="Show earlier changes").click()
    expect(page.locator("#agent-timeline li")).to_have_count(served.agent(name)["seq"])
    expect(page.locator("#agent-band .totals")).to_contain_text("working 2m 0s")
    assert serious_findings(page) == []
    page.mouse.move(50, 140)
    page.mouse.down()
    page.mouse.move(2, 400)
    page.mouse.up()
    expect(page.locator("#agent-name")).to_have_text(name)

    page.evaluate("""() => {
        const real = fetch;
        window.late = [];
        window.fetch = (path, options) => !path.includes("a%2Fb") ? real(path, options)
            : real(path).then((answer) => new Promise((give) => late.push(() => give(answer))));
    }""")
    served.send(name, "run.failed", run="r")
    page.wait_for_function("() => late.length >= 3")
    page.goto(served.url + "#agents/bob")
    expect(page.locator("#agent-timeline li")).to_have_count(1)
    page.evaluate("late.forEach((give) => give())")

    served.process.send_signal(signal.SIGSTOP)
    try:
        page.locator("#agent-timeline").scroll_into_view_if_needed()
        expect(page.get_by_text("The service has stopped answering")).to_be_in_viewport()
        expect(page).to_have_title("(1) office (stale)")
        expect(page.locator("#agent-timeline li")).to_have_count(1)
        expect(page.locator("#agent-band")).not_to_contain_text("working")
    finally:
        served.process.send_signal(signal.SIGCONT)
    expect(page.locator("#alerts")).to_be_empty()
    page.goto(served.url + "#agents/100%")
    expect(page.get_by_text("no such agent")).to_be_visible()


def want_notifications(page):
    """The real ones, and a list of the titles that any tab has shown."""
    page.context.grant_permissions(["notifications"])
    page.context.add_init_script(COUNT_NOTIFICATIONS)
    for tab in page.context.pages:
        tab.evaluate(COUNT_NOTIFICATIONS)
    page.get_by_role("button", name="Notify me").click()
    expect(page.locator("#notify")).to_have_attribute("aria-pressed", "true")


def told(page):
    return page.evaluate("JSON.parse(localStorage.shown ?? '[]')")


def shows_notifications(page, *bodies):
    read = """async () => {
        const worker = await navigator.serviceWorker.getRegistration("page/");
        // Chromium forgets a notification if the list is read while it is being shown.
        const open = await navigator.locks.request("showing", () => worker?.getNotifications());
        return (open ?? []).map(({ body }) => body).sort();
    }"""
    eventually(lambda: page.evaluate(read) == list(bodies))


def test_each_need_is_told_once_by_name_and_closes_even_after_a_reload(serve, visit):
    served = serve()
    served.send("old", "run.failed", run="r")
    expect(plate(page := visit(served), "old")).to_be_visible()
    want_notifications(page)
    page.evaluate(SET_VISIBLE, False)
    events = [
        ago(0, "a1", "agent.configured", name="Alice"),
        ago(0, "a1", "approval.requested", approval="a", note="<b>"),
    ]
    served.http.post("api/events", json=events).raise_for_status()
    shows_notifications(page, "Needs approval: <b>")
    served.send("a1", "meeting.joined", meeting="m")
    served.send("a1", "approval.requested", approval="b", note="second")
    expect(page).to_have_title("(2) office")
    served.send("a1", "approval.resolved", approval="a")
    shows_notifications(page, "Needs approval: second")
    page.reload()
    expect(plate(page, "a1")).to_be_visible()
    served.send("a1", "approval.resolved", approval="b")
    shows_notifications(page)
    assert told(page) == ["Alice needs approval"] * 2


def test_a_tab_that_is_not_signed_in_keeps_no_notification_back(serve, visit):
    served = serve(STATEMACHINE_TOKEN="open-sesame")
    expect((first := visit(served)).locator("#sign-in")).to_be_visible()
    second = visit(served)
    second.get_by_label("needs its token").fill("open-sesame")
    second.keyboard.press("Enter")
    want_notifications(second)
    for tab in (first, second):
        expect(tab.locator("#welcome")).to_be_visible()
    served.send("alice", "approval.requested", approval="a")
    shows_notifications(first, "Needs approval: a")
    second.close()
    served.send("bob", "blocker.raised", blocker="key")
    shows_notifications(first, "Blocked by: key", "Needs approval: a")
    assert told(first) == ["alice needs approval", "bob is blocked"]


def test_after_a_network_cut_only_the_need_that_stands_is_told(serve, visit):
    served = serve()
    served.send("alice")
    plate(page := visit(served), "alice").click()
    want_notifications(page)
    page.context.set_offline(True)
    expect(page.locator("#alerts")).to_contain_text("out of reach")
    page.get_by_role("button", name="Set override").click()
    expect(page.locator("#override-result")).to_contain_text("The service is out of reach.")
    for number in "12345678":
        served.send("alice", "approval.requested", approval=number)
        served.send("alice", "approval.resolved", approval=number)
    served.send("bob", "blocker.raised", blocker="key")
    page.context.set_offline(False)
    shows_notifications(page, "Blocked by: key")
    assert told(page) == ["bob is blocked"]


@pytest.mark.parametrize(("machine", "token"), [("office", "it's secret"), ("council", "")])
def test_what_an_empty_office_offers_works(serve, visit, machine, token):
    served = serve(machine, STATEMACHINE_TOKEN=token)
    page = visit(served, f"#token={token}".replace(" ", "%20") if token else "")
    expect(commands := page.locator("#welcome pre")).to_have_count(2 if token else 1)
    request, *others = commands.all_inner_texts()
    subprocess.run(["/bin/sh", "-c", request], env={"STATEMACHINE_TOKEN": token}, check=True)
    expect(plate(page, "alice")).to_be_visible()
    expect(page.locator("#welcome")).to_be_hidden()
    assert "token" not in page.url
    for command in others:
        demo = serve(*shlex.split(command.removeprefix("statemachine serve")))
        eventually(lambda demo=demo: demo.agent("alice"))


def test_every_open_need_shows_and_a_finished_turn_is_marked_until_seen(serve, visit):
    served = serve()
    served.send("alice", "approval.requested", approval="a", note="deploy")
    served.send("alice", "question.asked", question="q", note="Which region?")
    for agent, end in (("bob", "finished"), ("cy", "aborted"), ("dee", "finished")):
        served.send(agent, "run.started", run="r")
        served.send(agent, f"run.{end}", run="r")
    page, other = visit(served), visit(served)
    needs = ["Needs approval: deploy", "Needs an answer: Which region?"]
    expect(plate(page, "alice").locator(".note")).to_have_text(needs)
    marked = ".plate:has(.finished) .name"
    expect(page.locator(marked)).to_have_text(["bob", "dee"])
    plate(page, "bob").click()
    expect(other.locator(marked)).to_have_text(["dee"])
    page.goto(served.url + "#agents/alice")
    expect(page.locator("#agent-needs li")).to_have_text(needs)
    other.get_by_role("button", name="Mark all seen").click()
    other.reload()
    expect(plate(other, "dee")).to_be_visible()
    expect(other.locator(marked)).to_have_count(0)
    served.send("bob", "run.started", run="r2")
    served.send("bob", "run.finished", run="r2")
    expect(other.locator(marked)).to_have_text(["bob"])


def test_focus_and_typing_survive(serve, visit):
    served = serve()
    served.send("alice")
    served.send("bob", "run.failed", run="r")
    plate(page := visit(served), "alice").focus()
    served.send("alice", "blocker.raised", blocker="key")
    expect(page.locator("#needy [data-agent=alice]")).to_be_focused()
    (line := page.locator("#bulletin a", has_text="bob")).focus()
    served.send("cy", "run.failed", run="r")
    expect(page.locator("#bulletin")).to_contain_text("cy hit an error")
    expect(line).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_label("Note").fill("half a th")
    page.keyboard.press("Escape")
    served.send("bob", "error.cleared")
    expect(page.locator("#agent-badge")).to_contain_text("recovering")
    expect(page.get_by_label("Note")).to_have_value("half a th")
    expect(page.get_by_label("Note")).to_be_focused()


def test_times_are_read_and_shown_as_a_person_means_them(serve, visit):
    served = serve()
    served.http.post("api/events", json=ago(90_310, "alice", "blocker.raised", blocker="key"))
    served.send("bob", "approval.requested", approval="a", expires_in="5m")
    page = visit(served, "#timeline")
    page.locator("#chart-period").select_option(label="Last week")
    page.reload()
    expect(page.locator("#chart-totals")).to_contain_text("blocked 1d 1h 5m")
    page.goto(served.url + "#agents/bob")
    expect(page.locator("#agent-timeline li").first).to_contain_text("approval requested")
    expect(page.locator("#agent-forecast")).to_contain_text("Cause: one of its approvals lapses")
    for typed, said in (
        ("20", "Add a unit: 20s, 20m or 20h."),
        ("0", "at once"),
        ("0m", "at once"),
    ):
        (length := page.get_by_label("For how long")).fill(typed)
        page.keyboard.press("Enter")
        assert said in length.evaluate("input => input.validationMessage")
    assert served.agent("bob")["overlays"] == []
    page.goto(served.url + "#agents/alice")
    page.get_by_role("button", name="Clear the blocker “key”").click()
    expect(page.locator("#agent-badge")).to_contain_text("idle")


def test_a_person_gives_their_commands_and_sees_why_one_is_refused(serve, visit, tmp_path):
    (tmp_path / "refund.yaml").write_text(REFUND)
    (served := serve("refund.yaml")).send("r1")
    page = visit(served, "#agents/r1")
    offered, result = page.locator("#commands-allowed button"), page.locator("#commands-result")

    def give(command, **fields):
        for name, text in fields.items():
            page.locator("#commands").get_by_label(name).fill(text)
        page.get_by_role("button", name=command).click()

    expect(offered).to_have_text(["Propose"])
    give("Propose", amount="900")
    expect(result).to_contain_text("Refused: The limit is 500. (too_much)")
    give("Propose", amount="120")
    expect(offered).to_have_text(["Approve", "Deny"])
    expect(page.locator("#agent-variables")).to_contain_text("amount120")
    give("Deny", why="Too old")
    expect(result).to_contain_text("Sign in, and give it again")
    assert served.agent("r1")["state"] == "proposed"
    page.get_by_label("sign-in link").fill(re.search(r"\S+#token=\S+", served.log)[0])
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_be_hidden()
    give("Deny")
    expect(page.locator("#agent-why")).to_contain_text("Too old")
    page.get_by_text("Not allowed now: approve, propose, deny").click()
    give("Propose", amount="50")
    expect(result).to_contain_text(re.compile(r"One was just denied.*Try again in (9|10)m"))
    assert serious_findings(page) == []

    served.send("r2", "propose", amount=70)
    page = visit(served, "#agents/r2")
    give("Approve")
    expect(page.locator("#agent-tasks")).to_contain_text("pay waiting for a worker")
    expect(page.locator("#agent-tasks")).to_contain_text("No worker handles this task")
    expect(page.locator("#alerts")).to_contain_text("pay")


def test_the_report_for_a_period_with_its_chart_and_download(serve, visit, tmp_path):
    served, day = serve(), 86_400
    events = [
        ago(20 * day, "=bob", "blocker.raised", blocker="key"),
        ago(11 * day, "=bob", "blocker.cleared", blocker="key"),
        ago(2 * day, "alice", "approval.requested", approval="a"),
        ago(2 * day - 300.5, "alice", "approval.resolved", approval="a"),
    ]
    served.http.post("api/events", json=events).raise_for_status()
    page = visit(served, "#report")
    figures, rows = page.locator(".figures dd"), page.locator("#report-table tbody th")
    expect(figures).to_have_text(["1", "5m 0s", "5m 0s", "5m 0salice"])
    page.locator("#report-form select").select_option(label="Last 30 days")
    expect(figures).to_contain_text(["2", "9d 0h 5m", "4d 12h 2m", "=bob"])
    expect(rows).to_have_text(["=bob", "alice"])
    assert page.locator(".bars span").count() in (11, 12)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert serious_findings(page) == []
    if not FIREFOX:
        with page.expect_download() as started:
            page.get_by_role("button", name="Download CSV").click()
        started.value.save_as(file := tmp_path / "report.csv")
        saved = csv.DictReader(file.read_text().splitlines())
        waited = [(row["agent"], round(float(row["waited_seconds"]) / 60)) for row in saved]
        assert waited == [("'=bob", 9 * 24 * 60), ("alice", 5)]
    page.get_by_label("To", exact=True).fill("2001-01-01T00:00")
    page.get_by_role("button", name="Update").click()
    expect(page.locator("#report-status")).to_contain_text("before the end")
    page.get_by_label("From").fill("2000-01-01T00:00")
    page.get_by_role("button", name="Update").click()
    expect(page.locator("#report-status")).to_contain_text("No agent has any history")


def test_a_councils_question_stays_on_its_tile(serve, visit):
    served = serve("council")
    served.send("budget", "council.convened", question="Launch in May?", roles=["cto", "legal"])
    served.send("budget/task/cto", "output.received", role_output={"role": "cto", "verdict": "go"})
    expect(tile := plate(visit(served), "budget")).to_contain_text("Waiting for legal")
    expect(tile).to_contain_text("Launch in May?")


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


def test_a_child_has_its_own_glyphs_and_keeps_its_parent_when_it_changes(serve, visit):
    served = serve("council")
    served.send("budget", "council.convened", question="Go?", roles=["cto"])
    child = (page := visit(served)).locator(".plate.child")
    expect(child).to_contain_text("dispatched")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("#chart-rows .band b").last).to_have_text("▷")
    # The roster names each parent again every few seconds, which would hide the fault.
    page.route("**/api/page/roster", lambda route: route.abort())
    served.send("budget", "council.cancelled")
    expect(child).to_contain_text("cancelled")


def test_children_show_under_their_parent_with_their_own_machine(serve, visit):
    served = serve("council")
    for name in ("budget", "launch"):
        served.send(name, "council.convened", question="Go?", roles=["cto", "legal"])
    served.send("later", "council.closed")
    page = visit(served)
    expect(page.locator(".plate.child")).to_have_count(4)
    expect(page.locator(".plate .name")).to_have_text([
        "budget", "budget/task/cto", "budget/task/legal", "later",
        "launch", "launch/task/cto", "launch/task/legal",
    ])  # fmt: skip
    plate(page, "launch").click()
    page.locator("#agent-why").get_by_role("link", name="launch/task/cto").click()
    expect(page.locator("#agent-why")).to_contain_text("Ready for its role to take.")
    expect(page.locator("#agent-why").get_by_role("link", name="launch")).to_be_visible()
    expect(page.locator("#agent-forecast")).to_contain_text("leaves out what other agents do")
    expect(page.locator("#agent-diagram")).to_contain_text("needs_handoff", timeout=60_000)
