"""The plugin, behind a stand-in for Hermes' context. tests/real_hermes has the real one."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from statemachine import Engine, load
from statemachine.agents.delegation.packet import HEADING
from statemachine.integrations.hermes import plugin
from statemachine.integrations.hermes.board.database import hermes_root
from statemachine.integrations.hermes.board.follower import BoardFollower
from statemachine.integrations.hermes.plugin import turn_ends
from statemachine.integrations.hermes.plugin.calls import Call
from statemachine.integrations.hermes.plugin.feeder import Feeder
from statemachine.integrations.hermes.plugin.writer import OfficeWriter, open_office
from statemachine.runtime.clocks import real_time
from tests.integrations.hermes.boards import GO, NO_GO
from tests.support import FIXTURES, ROOT

TURN = {"session_id": "s", "turn_id": "s:1"}
PACKET = {
    "goal": "Judge it.",
    "context": "One host.",
    "role": "cto",
    "expected_output": "A verdict.",
}


class Context:
    profile_name = "cto"

    def __init__(self):
        self.hooks, self.tools = {}, {}
        plugin.register(self)

    def register_hook(self, name, callback):
        self.hooks[name] = callback

    def register_tool(self, name, toolset, schema, handler):
        self.tools[name] = handler

    def call(self, tool, **args):
        return json.loads(self.tools[f"statemachine_{tool}"](args, task_id="t", session_id="s"))

    def complete(self, **args):
        return self.hooks["pre_tool_call"](tool_name="kanban_complete", args=args, new_keyword=1)


@pytest.fixture
def states(cli, home):
    return lambda: [
        line["state"]
        for line in cli("history", "cto", "--store", home / "office.db", "--json").json
    ]


def test_loading_the_plugin_imports_nothing_heavy():
    program = f"import sys, {plugin.__name__}; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_hooks_return_while_the_store_hangs_and_are_written_afterwards(monkeypatch, states):
    opening, free, really_open = threading.Event(), threading.Event(), open_office

    def hang():
        opening.set()
        free.wait()
        return really_open()

    monkeypatch.setattr(f"{plugin.__name__}.writer.open_office", hang)
    monkeypatch.setattr("statemachine.integrations.hermes.plugin.feeder.EXIT_TIMEOUT_SECONDS", 60)
    feeder = Feeder("cto")
    feeder.hear("pre_llm_call", TURN | {"conversation_history": object()})
    assert opening.wait(60)
    feeder.hear("on_session_end", TURN)
    free.set()
    feeder.drain()
    assert states() == ["idle", "working", "idle"]


def test_configuring_logging_ends_no_turn_and_the_exit_still_does(states):
    program = f"""if True:
        import logging.config
        from {plugin.__name__} import feeder
        feeder.EXIT_TIMEOUT_SECONDS = 60
        hear = feeder.Feeder("cto").hear
        hear("pre_llm_call", {TURN})
        logging.config.dictConfig({{"version": 1}})
        hear("pre_approval_request", {TURN})
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    assert states() == ["idle", "working", "waiting", "idle"]


def test_a_one_shot_run_is_written_before_it_skips_the_exit_handlers(states):
    program = f"""if True:
        from os import _exit as _exit_after_oneshot
        from {plugin.__name__} import feeder, turn_ends
        feeder.EXIT_TIMEOUT_SECONDS = 60
        ours = feeder.Feeder("cto")
        turn_ends.before_one_shot_exit(ours.drain)
        ours.hear("pre_llm_call", {TURN})
        _exit_after_oneshot(3)
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 3
    assert states() == ["idle", "working", "idle"]


def test_events_wait_for_a_store_that_cannot_be_opened_yet(home, states, caplog):
    (home / "office.db").write_text("Not a store")
    writer, now = OfficeWriter("cto"), real_time()
    writer.record([Call(now, "pre_llm_call", TURN)], now)
    assert "it is not a statemachine store" in caplog.text
    assert writer.seconds_until_due(now) == 5
    (home / "office.db").unlink()
    writer.record([], now + 5_000)
    assert (states(), writer.seconds_until_due(now)) == (["idle", "working"], None)


def test_an_event_that_the_office_refuses_is_the_only_one_lost(home, states, caplog):
    (home / "strict.yaml").write_text("{extends: office, events: {provider.degraded: {why: str}}}")
    Engine(load(home / "strict.yaml"), store=home / "office.db").close()
    writer, now = OfficeWriter("cto"), real_time()
    hooks = ("pre_llm_call", "api_request_error", "pre_approval_request")
    writer.record([Call(now, hook, TURN) for hook in hooks], now)
    assert (states(), writer.seconds_until_due(now)) == (["idle", "working", "waiting"], None)
    assert "the field 'why' is missing" in caplog.text


def test_a_worker_and_its_claim_are_one_run(board, home, monkeypatch):
    board.now = real_time() // 1000 - 10
    board.create("a")
    board.claim("a")
    monkeypatch.setenv("HERMES_KANBAN_TASK", "a")
    monkeypatch.setenv("HERMES_KANBAN_RUN_ID", "1")
    writer, now = OfficeWriter("cto"), real_time()
    with open_office() as engine:
        engine.send_all(event.to_dict() for event in BoardFollower(board.path, "office").poll())
        writer.record([Call(now, "pre_llm_call", TURN), Call(now, "on_session_end", TURN)], now)
        assert (engine.variables("cto")["runs"], engine.snapshot("cto").note) == (["a#1"], "Task a")
        writer.record([], now, exiting=True)
        assert engine.snapshot("cto").state == "idle"


def test_a_store_keeps_its_edited_office(home):
    source = (ROOT / "definitions" / "office.yaml").read_text("utf-8")
    (home / "ours.yaml").write_text(source.replace("focus_after: 2m", "focus_after: 9m"), "utf-8")
    edited = load(home / "ours.yaml")
    Engine(edited, store=home / "office.db").close()
    with open_office() as engine:
        assert engine.definition.digest == edited.digest


def test_a_store_with_the_office_of_an_earlier_release_takes_the_new_one(home, office):
    shutil.copy(FIXTURES / "store-format-1.db", home / "office.db")
    with open_office() as engine:
        assert engine.definition.digest == office.digest
        assert engine.snapshot("bob").meta["needs_person"] == "error"


def test_a_turn_stays_with_its_profile_on_a_thread_that_has_lost_it():
    writer, now = OfficeWriter("default"), real_time()
    asked = {"turn_id": "s:1", "tool_call_id": "t"}
    calls = (
        Call(now, "pre_llm_call", TURN, "cto"),
        Call(now, "pre_approval_request", asked, "default"),
    )
    writer.record(list(calls), now)
    with open_office() as engine:
        assert [(item.agent, item.state) for item in engine.snapshots()] == [("cto", "waiting")]


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ({"completed": True}, {"completed": True, "failure": None}),
        ({"interrupted": True}, {"interrupted": True}),
        ({"partial": True, "error": None}, {"interrupted": True}),
        (
            {"partial": True, "error": "Cut"},
            {"failure": "The model's reply was cut short or unusable"},
        ),
        ({"failed": True, "error": "Bad key sk-1"}, {"failure": "Hermes gave up on the turn"}),
        (ValueError("Bad key sk-1"), {"failure": "The turn raised ValueError"}),
        (KeyboardInterrupt(), {"interrupted": True}),
    ],
)
def test_every_way_out_of_a_turn_is_reported_once_and_passed_on(monkeypatch, ending, told):
    def run_conversation(agent):
        if isinstance(ending, BaseException):
            raise ending
        return ending

    loop, reports = SimpleNamespace(run_conversation=run_conversation), []
    monkeypatch.setattr(turn_ends, "find_spec", lambda name: True)
    monkeypatch.setattr(turn_ends, "import_module", lambda name: loop)
    for _ in range(2):
        turn_ends.watch_turns(lambda **report: reports.append(report))
    try:
        passed_on = loop.run_conversation(SimpleNamespace(session_id="s", _current_turn_id="s:1"))
    except (ValueError, KeyboardInterrupt) as error:
        passed_on = error
    [report] = reports
    assert passed_on is ending
    assert report.items() >= (TURN | told).items()


def test_hermes_is_asked_for_its_root_and_else_the_platform_decides(home, monkeypatch):
    monkeypatch.delenv("HERMES_HOME")
    monkeypatch.setenv("LOCALAPPDATA", str(home))
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        assert hermes_root() == home / "hermes"
    (home / "hermes_constants.py").write_text("def get_default_hermes_root(): return 'its/own'")
    monkeypatch.syspath_prepend(home)
    assert hermes_root() == Path("its/own")
    del sys.modules["hermes_constants"]


def test_our_task_cannot_be_completed_without_a_valid_envelope(board, monkeypatch):
    board.create("ours", body=f"{HEADING}\n\nMore")
    board.create("theirs", body="Anything")
    monkeypatch.setenv("HERMES_KANBAN_TASK", "ours")
    context = Context()
    refusal = context.complete(metadata={"role_output": {"role": "cto", "verdict": "ok"}})
    assert refusal["action"] == "block"
    assert "verdict: 'ok' is not one of go, no_go" in refusal["message"]
    assert context.complete(metadata=NO_GO) is None
    assert context.complete(task_id="theirs") is None


def test_our_task_cannot_be_completed_with_another_tasks_envelope(board):
    board.create("t_0000aa01", body=HEADING)
    complete, go = Context().complete, GO["role_output"]
    refusal = complete(task_id="t_0000aa01", metadata=go | {"task_id": "t_0000aa02"})
    assert "it names 't_0000aa02'" in refusal["message"]
    assert complete(task_id="t_0000aa01", metadata=go | {"task_id": "t_0000aa01"}) is None


def test_a_check_that_cannot_be_made_lets_the_call_through(caplog):
    assert Context().complete(task_id="ours") is None
    assert "there is no such board" in caplog.text


def test_choosing_a_mode_gives_the_next_call():
    call = Context().call
    assert call("choose_mode", title="t") == {
        "mode": "orchestrator",
        "on_board": False,
        "next": "Do it yourself.",
    }
    for flag in ("parallel", "durable"):
        assert "goal is missing" in call("choose_mode", title="t", **{flag: True})["next"]
    child = call("choose_mode", title="t", parallel=True, packet=PACKET)
    assert (child["tool"], child["arguments"]["goal"]) == ("delegate_task", "Judge it.")
    assert "One host." in child["arguments"]["context"]
    card = call("choose_mode", title="t", audit=True, role_memory=True, packet=PACKET, assignee="v")
    assert (card["mode"], card["tool"]) == ("live_profile", "kanban_create")
    assert (card["arguments"]["assignee"], HEADING in card["arguments"]["body"]) == ("v", True)
    assert call("choose_mode", title="t", role_memory=True, packet=PACKET)["profile"] == "cto"


def test_choosing_a_mode_asks_the_roles_own_machine(cli, home, monkeypatch):
    def choose(role):
        return Context().call("choose_mode", title="t", role_memory=True, role=role)

    monkeypatch.setenv("STATEMACHINE_ROLES", str(home / "roles.db"))
    assert "roles.db" in choose("cfo")["error"]
    cli("run", "role", ROOT / "definitions/samples/role.jsonl", "--store", home / "roles.db")
    modes = [choose(role)["mode"] for role in ("cto", "CFO", "stranger")]
    assert modes == ["live_profile", "role_card", "live_profile"]
    assert "cfo is a role card" in choose("cfo")["warning"]


def test_a_tool_answers_bad_arguments_in_words(board):
    call = Context().call
    assert "did you mean 'durable'" in call("choose_mode", title="t", durabel=True)["error"]
    assert "no task on this board" in call("brief")["error"]
    assert call("brief", outputs=[GO, "prose"])["standing"].startswith("Incomplete")
