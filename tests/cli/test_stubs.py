"""With `statemachine stubs`, mypy passes a right host and names each wrong line of another."""

import re
import subprocess
import sys

from tests.analysis.refund import REFUND
from tests.support import ROOT, source

RIGHT = """
import asyncio
from datetime import timedelta

from office_types import AsyncEngine, Engine, Output, Snapshot, State

import statemachine

def tell(output: Output) -> None:
    if output.output == "person_needed":
        print(output.data["note"].upper())

def is_decided(engine: council_types.Engine, output: council_types.Output) -> bool:
    engine.send("c/task/legal", "task.cancelled")
    return engine.snapshot("c/task/legal").state == "accepted" or output.output == "stalled"

def is_in(snapshot: Snapshot, state: State) -> bool:
    return snapshot.state == state and snapshot.reason != "unknown"

async def pay(task: refund_types.PayTask) -> str:
    return f"{task.key} {task.args['sum'] + 1}"

def govern(till: refund_types.Engine, awaited: refund_types.AsyncEngine, database: object) -> None:
    till.handle("pay", pay, concurrency=2)
    awaited.handle("pay", pay)
    till.send("a", "propose", {"amount": 5}, connection=database)

async def later() -> None:
    async with AsyncEngine(statemachine.load("office")) as other:
        await other.send("b", "run.started", {"run": "r"})
        print((await other.wait_for("b", ["working"])).meta["presence"])

with Engine(statemachine.load("office")) as engine:
    plain: statemachine.Engine = engine
    engine.send("a", "link.lost")
    engine.send("a", "override.set", {"state": "focused", "expires_in": timedelta(hours=1)})
    for output in engine.send("a", "blocker.raised", {"blocker": "disk"}, id="1").outputs:
        tell(output)
    print(is_in(engine.snapshot("a"), "blocked"))
asyncio.run(later())
"""
MISTAKES = [
    'engine.send("a", "run.stared", {"run": "r"})',
    'engine.send("a", "run.started", {"rnu": "r"})',
    'engine.send("a", "run.started", {"run": "r", "focsu": True})',
    'engine.send("a", "run.started", {"run": 1})',
    'engine.send("a", "run.started")',
    'engine.send("a", "override.set", {"state": "idle"})',
    'engine.snapshot("a").state == "wroking"',
    'engine.start("a").snapshots[0].reason == "busy"',
    'engine.snapshot("a").meta["presense"]',
    'engine.subscribe(on_output=lambda output: output.output == "person_wanted")',
    '[o.data["note"] for o in engine.steps()[0].outputs if o.output == "person_released"]',
    'engine.steps()[0].event == "run.stared"',
    'waiting = AsyncEngine(engine).wait_for("a", "wroking")',
    'till.handle("pya", lambda task: "r1")',
    'till.handle("pay", lambda task: 1)',
    'till.handle("pay", lambda task: str(task.args["smu"]))',
    'till.send("a", "propose", {"amount": "5"})',
    'odd.send("a", "a-b", {"job": {}})',
    'odd.send("a", "a.b", {"job": {"str": "x"}})',
]
WRONG = """
from odd_types import Engine as Odd
from office_types import AsyncEngine, Engine
from refund_types import Engine as Till
till: Till
engine: Engine
odd: Odd
odd.send("a", "a-b", {"job": {"str": "x"}})
odd.send("a", "anything")
odd.snapshot("a").state == "anything"
"""
ODD = """
    undeclared_events: accept
    types: {Engine: {str: str, at: "time?"}}
    events: {a.b: {}, a-b: {job: Engine}, "1": {}, 好: {list: "map[str, list[Engine]]"}}
    outputs: {'"$x\\': {job: Engine}}
    vars: {text: str, wait: timer, seen: set}
    states: {a: {shows: "{text}", meta: {"it's": [], b: "{wait}", c: "{seen}", d: {e: 1}}}}
"""


def test_mypy_passes_a_right_host_and_finds_each_mistake(cli, tmp_path):
    (tmp_path / "odd.yaml").write_text(source(ODD), "utf-8")
    (tmp_path / "bare.yaml").write_text(source("states: {a: {}}"))
    (tmp_path / "refund.yaml").write_text(REFUND)
    shipped = [path.stem for path in (ROOT / "definitions").glob("*.yaml")]
    machines = {name: name for name in shipped} | {
        n: tmp_path / f"{n}.yaml" for n in ("odd", "bare", "refund")
    }
    for name, machine in machines.items():
        assert cli("stubs", machine, "-o", tmp_path / f"{name}_types.py").status == 0
    (tmp_path / "right.py").write_text("".join(f"import {n}_types\n" for n in machines) + RIGHT)
    (tmp_path / "wrong.py").write_text(WRONG + "\n".join(MISTAKES))

    def run(*args):
        return subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)

    # From the project's folder, so that mypy finds the library, and what it has cached of it.
    checked = run("-m", "mypy", "--strict", *tmp_path.glob("*.py")).stdout
    errors = set(re.findall(r"(\w+)\.py:(\d+): error", checked))
    first = WRONG.count("\n") + 1
    assert errors == {("wrong", str(first + n)) for n in range(len(MISTAKES))}, checked
    assert run(tmp_path / "right.py").stdout == "BLOCKED BY: DISK\nTrue\nworking\n"


def test_it_overwrites_only_its_own_file(cli, tmp_path):
    host, types = tmp_path / "host.py", tmp_path / "types" / "role.py"
    host.write_text("mine = 1")
    assert "not a file that `stubs` made" in cli("stubs", "role", "-o", host).err
    assert host.read_text() == "mine = 1"
    assert cli("stubs", "role", "-o", tmp_path / "role.yaml").status == 2
    assert [cli("stubs", name, "-o", types).status for name in ("office", "role")] == [0, 0]
    assert types.read_text("utf-8") == cli("stubs", "role").out
