"""Targets for the routes that read steps and forecasts, and for those of the page."""

import json
from base64 import b64encode
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import load
from statemachine.analysis.scenarios.reading import read_scenarios
from statemachine.analysis.scenarios.running import Runner
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.fuzz.outer_targets import check_answer, service, word
from tests.fuzz.targets import SAMPLES, line_files
from tests.support import ROOT

READS = [
    "/api/steps?after={number}&limit={number}",
    "/api/agents/{agent}/forecast",
    "/api/agents/{agent}/history?since={number}&until={number}&last={number}",
    "/api/page/outlook?name={agent}",
    "/api/page/timeline?seconds={number}&agent={agent}",
    "/api/page/workbench?name={agent}",
    "/api/page/roster",
    "/api/page/first-event",
    "/api/page/history?name={agent}&last={number}",
    "/api/page/report?edge={number}&edge=1800000000000&edge={number}000000000000",
    "/api/office/appearances",
    "/metrics",
]
machine = cache(load)


def reading_routes(chance):
    engine, client = service(name := chance.choice(["office", "council"]))
    lines = line_files(SAMPLES / f"{name}.jsonl")[0]
    for line in lines[(start := chance.randrange(len(lines))) : start + 2]:
        event = {key: value for key, value in line.items() if key not in ("at", "id")}
        check_answer(client.post("/api/events", json=event))
    agent = chance.choice([name, *(snapshot.agent for snapshot in engine.snapshots())])
    first, *rest = chance.choice(READS).replace("{agent}", word(chance, agent)).split("{number}")
    check_answer(client.get(first + "".join(word(chance, "5") + part for part in rest)))


def workbench(chance):
    """A scenario file goes up, its steps run, and the scenario that comes back must pass."""
    _, client = service("office")

    def post(route, body):
        answer = client.post(f"/api/page/workbench{route}", content=json.dumps(body))
        check_answer(answer)
        return answer.json() if answer.is_success else None

    name = chance.choice(["attention", "council", "delegation", "role"])
    scenario = chance.choice(shipped_scenarios(name))
    trial = {key: scenario[key] for key in ("params", "start", "steps")} | {"machine": name}
    post("", mutate_data(trial | {"chosen": "./task/cto"}, chance))
    if written := post("/download", mutate_data(trial, chance)):
        with TemporaryDirectory() as folder:
            (file := Path(folder, "s.yaml")).write_text(written["text"])
            assert Runner().run(read_scenarios(file, machine)[0]).lines() == []
        content = b64encode(mutate_text(written["text"], chance).encode()).decode()
        post("/upload", mutate_data({"name": "s.yaml", "content": content, "more": 1}, chance))


@cache
def shipped_scenarios(name):
    content = b64encode((ROOT / "definitions" / "scenarios" / f"{name}.yaml").read_bytes())
    body = {"name": name, "content": content.decode()}
    return service("office")[1].post("/api/page/workbench/upload", json=body).json()
