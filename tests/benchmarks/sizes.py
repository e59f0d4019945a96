"""The commands and routes that no other benchmark times, each at two sizes, ten times apart.

Nothing that `new`, `schema`, `connect`, `brief` and `claw3d` read grows with a machine or a store.
The page's `diagram` is the same call as `diagram.svg`, and `--each-state` draws each picture.
"""

import base64
import gc
import io
import json
import multiprocessing
import os
import pkgutil
import resource
import shutil
import time
from contextlib import chdir, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from starlette.testclient import TestClient

import statemachine
from statemachine import Engine, ManualClock, load
from statemachine.cli import app
from statemachine.server import create_app

ALLOWED = 15
NOW = int(time.time())
EDGES = "&".join(f"edge={(NOW - 3600 * hours) * 1000}" for hours in range(24, -1, -1))
OF_A_MACHINE = [
    "check m.yaml",
    "test m.scenarios.yaml",
    "verify m.yaml",
    "stubs m.yaml -o stubs.py",
    "export m.yaml -o out.scxml",
    "import m.scxml -o out.yaml",
    "mcp m.yaml --agent a0 --store :memory:",
    "run m.yaml day.jsonl --explain",
    "diagram m.yaml -o m.mmd",
    "diagram m.yaml -o m.md --each-state",
    "diff m.yaml edited.yaml --events day.jsonl",
    "diff m.yaml edited.yaml -o review.md",
    "GET /api/agents/a0/allowed",
    "GET /api/agents/a0/forecast",
    "GET /api/agents/a0/diagram.svg?card=true",
    "GET /api/page/machine",
    "GET /api/page/first-event",
    "GET /api/page/outlook?name=a0",
    "GET /api/page/workbench?name={machine}",
    *(f"POST /api/page/workbench{it}" for it in ("", "/diagram", "/download", "/upload")),
]
OF_A_STORE = [
    *(f"{it} --store s.db" for it in ("status", "history a0", "journal", "report", "notices")),
    "prune --store s.db --keep 1s",
    "prune --store s.db --agent a0",
    "copy s.db copy.db",
    "diff office m.yaml --store s.db",
    *(f"GET {it}" for it in ("/healthz", "/metrics", "/api/steps", "/api/tasks", "/api/agents")),
    *(f"GET /api/agents/a0{it}" for it in ("", "/history")),
    *(f"GET /api/office/{it}" for it in ("presence", "appearances", "routing", "bulletin")),
    *(f"GET /api/page/{it}" for it in ("status", "roster", "history?name=a0", "report?{edges}")),
    "GET /api/page/timeline?seconds=86400&agent=a0",
    "DELETE /api/agents/a0",
]


def ring(count, days):
    """Each state has an event, a command and a timer. Each tenth has a guard, and is edited."""
    states = {}
    for n in range(count):
        moves = [
            {"on": "next", "to": f"s{(n + 1) % count}"},
            {"on": "jump", "to": f"s{(n * 7 + 3) % count}"},
            {"after": "1d" if n % 10 else f"{days}d", "to": f"s{n // 2}"},
        ]
        if n % 10 == 0:
            moves.append({"when": "knocked", "to": "s1", "do": ["knocked = False"]})
        states[f"s{n}"] = {"transitions": moves}
    head = {"machine": "m", "reasons": ["r"], "reason": "r", "vars": {"knocked": "bool"}}
    events = {"events": {"next": {}, "knock": {}}, "commands": {"jump": {"by": "model"}}}
    rules = {"record": [{"on": "knock", "do": ["knocked = True"]}], "states": states}
    return json.dumps(
        head | events | rules | {"properties": {"back": {"always_reachable": "active('s0')"}}}
    )


def states(count):
    Path("m.yaml").write_text(ring(count, 2))
    Path("edited.yaml").write_text(ring(count, 3))
    steps = [{"send": "next", "expect": f"s{n}"} for n in range(1, count)]
    scenarios = {"machine": "m.yaml", "scenarios": {"round": steps}}
    Path("m.scenarios.yaml").write_text(json.dumps(scenarios))
    lines = (json.dumps({"at": n, "agent": "a0", "event": "next"}) for n in range(count))
    Path("day.jsonl").write_text("\n".join(lines))
    command("export m.yaml -o m.scxml")
    with Engine(load("m.yaml"), store="s.db") as engine:
        engine.start("a0")


def office(agents, steps):
    """Every step changes the state. They end now, so that no timer is overdue."""
    Path("m.yaml").write_text("extends: office\nparams: {blocked_after: 3m}\n")
    clock = ManualClock(NOW - steps / 100)
    with Engine(load("office"), clock=clock, store="s.db", fsync=False) as engine:
        for number in range(steps):
            event = "blocker.cleared" if number // agents % 2 else "blocker.raised"
            engine.send(f"a{number % agents}", event, {"blocker": "b"})
            clock.advance(0.01)


KINDS = [
    ("states", 10, states, OF_A_MACHINE),
    ("agents", 300, lambda count: office(count, 3 * count), OF_A_STORE),
    ("steps of 4 agents", 2_000, lambda count: office(4, count), OF_A_STORE),
]


def cpu_seconds():
    """With those of Graphviz's process."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(line):
    began = cpu_seconds()
    with redirect_stderr(io.StringIO()) as said, pytest.raises(SystemExit) as ended:
        app.main(line.split())
    assert not ended.value.code, f"{line}: {said.getvalue()}"
    return cpu_seconds() - began


def request(line):
    machine = str(Path("m.yaml").absolute()) if Path("day.jsonl").exists() else "office"
    method, path = line.format(machine=machine, edges=EDGES).split()
    body = None
    if method == "POST":
        content = base64.b64encode(Path("m.scenarios.yaml").read_bytes()).decode()
        body = {"machine": machine, "steps": [{"send": "next"}] * 20, "content": content}
    with Engine(load(machine), store="s.db") as engine:
        client = TestClient(create_app(engine), base_url="http://localhost")
        client.get("/api/page/status")
        began = cpu_seconds()
        client.request(method, path, json=body).raise_for_status()
        return cpu_seconds() - began


def seconds(line, folder):
    """On a copy of the files, since some commands change them."""
    with TemporaryDirectory() as copy, chdir(shutil.copytree(folder, copy, dirs_exist_ok=True)):
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        # As the command does, which this process's many modules would otherwise slow.
        gc.freeze()
        gc.set_threshold(50_000)
        return (request if " /" in line else command)(line)


def measure(line, folder):
    """In a process of its own, so that nothing is remembered from one case to the next."""
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(seconds, (line, folder))


def main():
    # Imported beforehand, since that takes longer than most of the work.
    modules = pkgutil.walk_packages(statemachine.__path__, "statemachine.")
    names = [it.name for it in modules if not it.name.endswith("__main__")]
    multiprocessing.set_forkserver_preload([__name__, *names])
    for kind, size, prepare, lines in KINDS:
        print(f"Milliseconds of CPU for {size:,} and {10 * size:,} {kind}, and their ratio")
        with TemporaryDirectory() as small, TemporaryDirectory() as large:
            for folder, count in ((small, size), (large, 10 * size)):
                with chdir(folder):
                    prepare(count)
            for line in lines:
                quick, slow = (1000 * measure(line, folder) for folder in (small, large))
                verdict = f"(over {ALLOWED})" if slow > ALLOWED * quick else ""
                print(
                    f"  {line:<48}{quick:8,.0f}{slow:8,.0f}{slow / quick:7.1f} {verdict}",
                    flush=True,
                )
