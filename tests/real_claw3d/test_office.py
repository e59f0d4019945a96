"""The add-on in the Claw3D checkout that CLAW3D names. Its pictures go to build/claw3d."""

import re
import signal
import subprocess
import time

import pytest

from statemachine.integrations.claw3d.install import ADDON
from statemachine.integrations.claw3d.places import PLACES
from tests.real_claw3d.office import TOKEN, Office
from tests.server.served import eventually

# With a run open, each event leads to its state. Avery stays at work, and Gus is idle.
EVENTS = {
    "focused": ("Mika", "run.started", {"run": "deep", "focus": True}),
    "waiting": ("Rune", "approval.requested", {"approval": "a1", "note": "deploy"}),
    "blocked": ("Ada", "blocker.raised", {"blocker": "b1", "note": "no API key"}),
    "overloaded": ("Bo", "load.reported", {"queued": 40}),
    "error": ("Cy", "run.failed", {"run": "r1", "note": "Tests failed"}),
    "degraded": ("Dee", "provider.degraded", {}),
    "meeting": ("Eli", "meeting.joined", {"meeting": "m1"}),
    "recovering": ("Fay", "override.set", {"state": "recovering"}),
}
# Its content policy refuses a decoder that its models do not need. And it replaces its canvas
# whenever the gateway's status changes, at times before the last one has attached its listeners.
CLAW3DS_OWN = re.compile(r"WebAssembly|null \(reading 'addEventListener'\)")


@pytest.fixture(scope="module")
def built(checkout):
    installed = [path for path in checkout.glob("src/**/agent-states/*") if path.is_file()]
    bodies = {path.read_text().partition("\n")[2] for path in installed}
    if bodies != {path.read_text() for path in ADDON.glob("*/*")}:
        pytest.exit(f"First run `statemachine claw3d install {checkout}`, and build Claw3D.", 1)
    edited_at = max(path.stat().st_mtime for path in [*installed, *map(checkout.joinpath, PLACES)])
    build = checkout / ".next" / "BUILD_ID"
    if not build.exists() or build.stat().st_mtime < edited_at:
        pytest.exit(f"{checkout} has no production build that is newer than the add-on.", 1)
    return checkout


@pytest.fixture(scope="module")
def opened(built, tmp_path_factory):
    with Office() as office:
        office.open(built, tmp_path_factory.mktemp("home"))
        yield office
        assert [error for error in office.screen.errors if not CLAW3DS_OWN.search(error)] == []


@pytest.fixture
def office(opened):
    opened.restart()
    return opened


def test_claw3ds_own_type_check_passes(built):
    subprocess.run(["npm", "run", "typecheck"], cwd=built, check=True)


def test_ten_agents_in_ten_states(office):
    screen, page = office.screen, office.screen.page
    for name in list(office.agents)[:8]:
        office.send(name, "run.started", run="r1")
    page.get_by_text("8 working").wait_for()
    screen.skip(3000)
    for state, (name, event, data) in EVENTS.items():
        sent_at = time.monotonic()
        office.send(name, event, **data)
        screen.draws(f"{state} badge")
        print(f"{state} was drawn {time.monotonic() - sent_at:.2f} s after its event was sent")
    screen.draws("working badge", "idle badge", "blocked desk", "working desk")
    signs = {name for name in screen.drawn() if name.endswith(" sign")}
    assert signs == {"waiting sign", "blocked sign", "error sign"}
    page.get_by_text("Building Directory").click()
    screen.zoom(-20)
    screen.photograph("far")
    screen.zoom(26)
    screen.draws("blocked bubble")
    screen.photograph("near")
    page.get_by_title("Ada").hover()
    card = page.get_by_role("tooltip").inner_text()
    assert ("dependency_wait" in card, "no API key" in card) == (True, True)
    screen.photograph("hover")
    page.get_by_role("button", name="10 agents").click()
    page.get_by_role("button", name="Cy × error").wait_for()
    screen.photograph("roster")
    page.get_by_label("Close roster").click()
    screen.zoom(-6)
    assert TOKEN not in page.content() + office.studio.get("/api/studio").text


def test_ten_agents_bunched_together_can_all_be_read(office):
    screen, page = office.screen, office.screen.page
    office.send("Gus", "blocker.raised", blocker="b2", note="the disk is full")
    for name, event, data in EVENTS.values():
        office.send(name, event, **data)
    screen.draws(*(f"{state} badge" for state in EVENTS))
    page.get_by_role("button", name=re.compile(r"\+4.*1 blocked")).wait_for()
    page.evaluate("bunch(true), skip(200)")
    for name, notches in (("bunched-far", -10), ("bunched-near", 20)):
        screen.zoom(notches)
        screen.photograph(name)
        assert page.evaluate("covered()") == []
    screen.zoom(-10)

    places = "walkers().filter((it) => it.status === 'error').map((it) => [it.x, it.y])"
    page.evaluate("bunch(false)")
    before = page.evaluate(places)
    screen.skip(1000)
    assert (len(before), page.evaluate(places)) == (3, before)


def test_a_degraded_agent_walks_at_half_an_idle_ones_pace(office):
    idle = office.screen.stride("Gus")
    office.send("Gus", "provider.degraded")
    office.screen.draws("degraded badge")
    assert office.screen.stride("Gus") / idle == pytest.approx(0.5, abs=0.02)


def test_a_run_an_approval_a_failure_and_a_standup(office):
    screen, page, avery = office.screen, office.screen.page, office.agents["Avery"]
    page.get_by_role("button", name="CHAT", exact=True).click()
    page.get_by_placeholder("type a message").fill("Plan the release")
    page.keyboard.press("Enter")
    eventually(lambda: office.served.states(avery) == "idle working idle", 120)
    page.get_by_role("button", name="HIDE CHAT").click()

    run = {"runId": "r2", "sessionKey": f"agent:{avery}:main"}
    office.gateway.add("chat", **run, state="delta")
    screen.draws("working badge")
    request = run | {"command": "make release", "agentId": avery}
    office.gateway.add("exec.approval.requested", id="a1", request=request)
    screen.draws("waiting sign")
    screen.photograph("approval")
    office.gateway.add("exec.approval.resolved", id="a1", request=request, decision="allow-once")
    screen.draws("working badge")
    office.gateway.add("chat", **run, state="error", errorMessage="The model is away")
    screen.draws("error sign")

    page.get_by_role("button", name="Open headquarters sidebar").click()
    page.get_by_role("tab", name="Playbooks").click()
    page.get_by_role("button", name="Start now").click()
    page.get_by_text("9 meeting").wait_for()
    screen.photograph("standup")
    # In its usual furniture Claw3D finds no way into the meeting room, so it is ended here.
    office.studio.put("/api/office/standup/meeting", json={"action": "complete"})
    page.get_by_text("9 idle").wait_for()
    page.get_by_role("button", name="Collapse headquarters sidebar").click()


def test_no_state_outlives_a_service_that_hangs(office):
    office.send("Ada", "blocker.raised", blocker="b1")
    office.screen.draws("blocked sign")
    office.served.process.send_signal(signal.SIGSTOP)
    try:
        (notice := office.screen.page.get_by_text("states are missing")).wait_for()
        assert office.screen.page.get_by_text("0 error").count() == 0
        eventually(lambda: not any(name.endswith(" badge") for name in office.screen.drawn()))
        office.screen.photograph("hung")
    finally:
        office.served.process.send_signal(signal.SIGCONT)
    office.screen.draws("blocked sign")
    notice.wait_for(state="hidden")


def test_a_variant_restyles_the_office_and_the_relay_names_the_state(opened, tmp_path):
    variant = tmp_path / "loud.yaml"
    variant.write_text("machine: loud\nextends: office\npublic: {degraded: {sign: diamond}}\n")
    opened.restart(variant, "--relay-states")
    opened.send("Gus", "provider.degraded")
    # The bare word is Claw3D's own text under the name.
    opened.screen.draws("degraded sign", "degraded")
    opened.screen.photograph("variant")
