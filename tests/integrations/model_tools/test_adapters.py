"""What holds through every adapter, and what is particular to one."""

import asyncio
import random
import re
import sys
from collections import Counter
from itertools import count
from signal import SIGINT
from subprocess import PIPE, Popen

import pytest

from statemachine import AsyncEngine, Engine, InputError, load, read_store
from statemachine.integrations.model_tools import ModelTools
from tests.integrations.model_tools import frameworks
from tests.integrations.model_tools.frameworks import PROMPT, playing
from tests.support import rounds

each_adapter = pytest.mark.parametrize(
    "run",
    [frameworks.mcp, frameworks.pydantic_ai, frameworks.langchain, frameworks.langchain_async],
)
TOOLS = {"order_check", "propose", "withdraw", "pay"}
OTHERS = ["approve", "deny", "reset", "order.cancelled", "order.check", "done.invoke.payment", "go"]
ARGUMENTS = [
    {"amount": 10}, {"amount": 300}, {"amount": 300}, {"amount": 501}, {"amount": -1}, {},
    {"amount": 400, "small": True}, {"amount": "all"}, {"amount": 300, "by": "person"},
]  # fmt: skip


def judge(steps):
    """The rules of refund.yaml, written again. Returns the moves, and fails at an illegal one."""
    state, checked, rested_at, moves = "open", False, 0, Counter()
    for step in steps:
        if step.event is None:
            continue
        if step.event in ("approve", "deny"):
            assert (step.id or "").startswith("person-"), step
        if step.refused:
            assert step.snapshot is None
            moves["refused"] += 1
            continue
        match state, step.event:
            case "open", "order.check":
                checked = True
            case "open", "propose":
                assert checked
                assert 1 <= step.data["amount"] <= 500
                assert step.at.timestamp() >= rested_at
                state = "approved" if step.data["amount"] <= 20 else "proposed"
            case "proposed", "approve":
                state = "approved"
            case "proposed", "deny":
                state, rested_at = "open", step.at.timestamp() + 60
            case ("proposed" | "approved", "withdraw") | ("paying", "error.invoke.payment"):
                state = "open"
            case "approved", "pay":
                state = "paying"
            case _:
                assert step.event == "status", f"{step.event} was taken in {state}"
        assert step.snapshot is None or step.snapshot.state == state
        moves[step.event] += 1
    return moves


@each_adapter
def test_a_model_that_calls_anything_makes_no_illegal_move(run, engine, clock):
    chance, turns, seen = random.Random(3), count(), set()
    every_move = {"order.check", "propose", "withdraw", "approve", "deny", "pay", "refused"}

    def script(offered, answers):
        seen.update(offered)
        # LangChain runs a turn's calls side by side, so no fixed number of turns is sure to do.
        turn = next(turns)
        if turn > 400 or (turn > rounds(25, 300) and judge(engine.steps()).keys() >= every_move):
            return []
        clock.advance("20s")
        if engine.snapshot("a").state == "proposed" and chance.random() < 0.7:
            engine.send("a", chance.choice(["approve", "deny"]), id=f"person-{turn}")
        names = [chance.choice(chance.choice([offered, sorted(TOOLS), OTHERS])) for _ in range(4)]
        return [
            (name, chance.choice(ARGUMENTS) if name == "propose" or chance.random() < 0.1 else {})
            for name in names
        ]

    def transfer(task):
        raise OSError("the bank is closed, so the agent never finishes")

    engine.start("a")
    engine.handle("transfer", transfer)
    run(engine, "a", script)
    assert judge(engine.steps()).keys() >= every_move
    assert {name for name in seen if not name.startswith("status")} == TOOLS


@each_adapter
def test_a_model_that_follows_the_refusals_reaches_the_end(run, engine):
    told, amount = [], 900

    def script(offered, answers):
        nonlocal amount
        told.extend(answers)
        answer = answers[-1] if answers else {}
        note = answer.get("refused", {}).get("note", "")
        if limit := re.fullmatch(r"The limit is (\d+)", note):
            amount = int(limit[1])
        if advice := re.fullmatch(r"Call (\w+) first", note):
            return [(advice[1], {})]
        order = ("pay", "propose", "order_check")
        wanted = [name for name in order if name in answer.get("allowed", offered)]
        if not answer and "propose" in offered:
            wanted = ["propose"]
        return [(it, {"amount": amount} if it == "propose" else {}) for it in wanted[:1]]

    async def transfer(task):
        await asyncio.sleep(0.01)
        return f"R-{task.args['amount']}"

    engine.handle("transfer", transfer)
    run(AsyncEngine(engine), "a", script)
    assert (told[-1]["state"], told[-1]["allowed"][0]) == ("proposed", "withdraw")
    assert "too_much" in [it["refused"]["reason"] for it in told if "refused" in it]

    engine.send("a", "approve")
    run(engine, "a", script := playing(("pay", {})))
    assert script.answers == [
        {
            "outcome": "accepted",
            "state": "paid",
            "reason": "paid",
            "note": "Receipt R-500",
            "allowed": [],
            "finished": True,
        }
    ]


@pytest.mark.parametrize(
    "run", [frameworks.pydantic_ai, frameworks.langchain, frameworks.langchain_async]
)
def test_a_framework_offers_what_is_allowed_and_a_reused_call_id_is_a_new_call(run, engine):
    propose = ("propose", {"amount": 10})
    script = playing(("order_check", {}), propose, ("withdraw", {}), propose)
    run(engine, "a", script)
    assert [TOOLS.intersection(offered) for offered in script.offered] == [
        {"order_check"},
        *[{"order_check", "propose"}, {"withdraw", "pay"}] * 2,
    ]
    ids = {step.id for step in engine.steps() if step.event}
    assert [it.partition("@")[0] for it in ids] == ["call_0"] * 4


@each_adapter
def test_arguments_may_have_the_names_that_a_framework_uses(run, engine):
    [name] = {tool.name for tool in ModelTools(engine, "a").declared()} - TOOLS
    run(engine, "a", playing((name, data := {"config": "x", "self": "y"})))
    assert (engine.steps()[-1].event, engine.steps()[-1].data) == ("status", data)


@pytest.mark.parametrize(
    "run", [frameworks.mcp, frameworks.pydantic_ai, frameworks.langchain_async]
)
def test_the_store_is_never_used_on_the_event_loop(run, engine, monkeypatch):
    on_loop = set()

    def watch(name):
        def watched(*args, method=getattr(Engine, name), **options):  # noqa: B008
            on_loop.add(asyncio._get_running_loop() is not None)
            return method(*args, **options)

        monkeypatch.setattr(Engine, name, watched)

    for name in ("send", "start", "_read"):
        watch(name)
    engine.handle("transfer", lambda task: "R")
    script = playing(("order_check", {}), ("propose", {"amount": 5}), ("pay", {}), ("status", {}))
    run(engine, "a", script)
    assert (script.answers[2]["state"], on_loop) == ("paid", {False})


def proposals(engine):
    return [step for step in engine.steps() if step.event == "propose"]


def test_pydantic_ai_resuming_a_saved_history_gives_no_command_twice(engine):
    from pydantic_ai import ModelMessagesTypeAdapter

    engine.send("a", "order.check")
    agent = frameworks.pydantic_ai_agent(engine, "a", playing(("propose", {"amount": 10})))
    saved = ModelMessagesTypeAdapter.dump_json(asyncio.run(agent.run("Go.")).all_messages()[:2])
    engine.send("a", "withdraw")
    resumed = asyncio.run(agent.run(message_history=ModelMessagesTypeAdapter.validate_json(saved)))
    assert resumed.all_messages()[2].parts[0].content["outcome"] == "accepted"
    assert (len(proposals(engine)), engine.snapshot("a").state) == (1, "open")


def test_langchain_resuming_a_checkpoint_gives_no_command_twice(engine):
    from langchain.agents.middleware import wrap_tool_call
    from langgraph.checkpoint.memory import InMemorySaver

    crashes = [ConnectionError()]

    @wrap_tool_call
    def crash_after_the_tool(request, handler):
        answer = handler(request)
        if crashes:
            raise crashes.pop()
        return answer

    engine.send("a", "order.check")
    script, thread = playing(("propose", {"amount": 10})), {"configurable": {"thread_id": "1"}}
    agent = frameworks.langchain_agent(
        engine, "a", script, [crash_after_the_tool], checkpointer=InMemorySaver()
    )
    with pytest.raises(ConnectionError):
        agent.invoke(PROMPT, thread)
    agent.invoke(None, thread)
    assert (len(proposals(engine)), script.answers[0]["outcome"]) == (1, "accepted")


def test_langchain_keeps_the_hosts_tools_and_refuses_one_named_as_a_command(engine):
    def weather() -> str:
        """The weather."""
        return "Fine"

    def pay() -> str:
        """Another way to pay."""

    script = playing(("weather", {}))
    frameworks.langchain_agent(engine, "a", script, tools=[weather]).invoke(PROMPT)
    assert script.answers == [{"framework": "Fine"}]
    with pytest.raises(InputError, match="a tool and a command are both named 'pay'"):
        frameworks.langchain_agent(engine, "a", script, tools=[pay]).invoke(PROMPT)


def test_langchain_takes_a_command_that_an_edit_has_added(engine, refund_file, tmp_path):
    agent = frameworks.langchain_agent(engine, "a", script := playing(("wave", {})))
    (tmp_path / "refund.yaml").write_text(refund_file.read_text())
    (tmp_path / "edit.yaml").write_text(
        "{extends: refund.yaml, commands: {wave: {by: model}}, transitions: [{on: wave}]}"
    )
    engine.swap(load(tmp_path / "edit.yaml"))
    agent.invoke(PROMPT)
    assert ("wave" in script.offered[0], script.answers[0]["outcome"]) == (True, "accepted")


def test_the_mcp_command_serves_over_stdio_with_params_and_handlers(refund_file, tmp_path):
    from mcp import StdioServerParameters, stdio_client

    (functions := tmp_path / "bank.py").write_text(
        "print('loading', end='', flush=True)\n"
        "def transfer(task):\n"
        "    print('paying', end='', flush=True)\n"
        "    return task.agent\n"
    )
    options = ["--store", tmp_path / "s.db", "--agent", "o-1", "--param", "limit=15"]
    args = ["-m", "statemachine", "mcp", refund_file, *options, "--functions", functions]
    server = StdioServerParameters(command=sys.executable, args=list(map(str, args)))
    script = playing(
        ("status", {}),
        ("approve", {}),
        ("order_check", None),
        ("propose", {"amount": 16}),
        ("propose", {"amount": 15}),
        ("pay", {}),
    )
    with (tmp_path / "log").open("w") as log:
        asyncio.run(frameworks.talk_mcp(stdio_client(server, errlog=log), script))
    assert [name[:7] for name in script.offered[0]] == [
        "order_c", "propose", "withdra", "pay", "status_", "status",
    ]  # fmt: skip
    assert [answer.get("outcome") for answer in script.answers] == [
        None, "invalid", "accepted", "refused", "accepted", "accepted",
    ]  # fmt: skip
    assert script.answers[-1]["note"] == "Receipt o-1"
    assert re.search("loading.*paying", (tmp_path / "log").read_text(), re.DOTALL)
    with read_store(tmp_path / "s.db") as store:
        assert store.snapshot("o-1").state == "paid"


def test_ctrl_c_stops_the_mcp_command(refund_file, tmp_path):
    args = ["-m", "statemachine", "mcp", refund_file, "--store", tmp_path / "s.db", "--agent", "a"]
    with Popen([sys.executable, *args], stdin=PIPE, stdout=PIPE, bufsize=0) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert b'"id":1' in server.stdout.readline()
        server.send_signal(SIGINT)
        assert server.wait(30) == -SIGINT


def test_the_mcp_command_refuses_a_machine_with_nothing_for_a_model(cli, tmp_path):
    ran = cli("mcp", "office", "--store", tmp_path / "s.db", "--agent", "a")
    assert (ran.status, ran.err) == (1, "office has no command for a model; give one 'by: model'\n")
    assert not (tmp_path / "s.db").exists()


def test_mcp_tells_the_model_when_the_store_is_gone(engine, caplog):
    engine.close()
    frameworks.mcp(engine, "a", script := playing(("order_check", {})))
    assert "cannot be reached" in script.answers[0]["error"]
    assert "command_failed" in caplog.text
