"""A whole office: five governed agents take jobs from a table of ours. `make office` runs it.

The rules are in office_runtime.yaml. Kill it at any moment, and it carries on when started again.
"""

import argparse
import asyncio
import secrets
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread

import uvicorn
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from statemachine import Engine, load
from statemachine.agents.routing import assign
from statemachine.integrations.pydantic_ai import MachineToolset
from statemachine.server import create_app

AGENTS = ["builder", "fixer", "reviewer", "tester", "writer"]
KINDS = ["Review", "Deploy", "Document", "Debug", "Profile"]
JOBS = [f"{kind} {part}" for part in ("search", "billing", "the editor") for kind in KINDS]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("database", help="the SQLite file that holds both the jobs and the agents")
parser.add_argument("--port", type=int, default=8750)
parser.add_argument("--pace", type=float, default=4, help="the seconds that a model's turn takes")
options = parser.parse_args()
sys.tracebacklimit = 0  # The scripted failures are logged, and need no more than their messages.


def sql(query, *args):
    with closing(sqlite3.connect(options.database)) as db, db:
        return db.execute(query, args).fetchall()


def scripted_model(title, failures):
    """Stands in for a real model. It takes the first of its steps that the machine offers."""
    steps = ["plan", "deploy", "finish"] if "Deploy" in title else ["plan", "finish"]

    async def respond(messages, info):
        await asyncio.sleep(options.pace)
        if "Debug" in title and not failures:
            raise ConnectionError("the provider is overloaded")
        offered = [tool.name for tool in info.function_tools]
        for step in (step for step in steps if step in offered):
            args = {"steps": "read, change, test"} if step == "plan" else {}
            return ModelResponse([ToolCallPart(step, args)])
        return ModelResponse([TextPart("Nothing is left for me to do.")])

    return FunctionModel(respond)


async def work(task):
    agent = Agent(scripted_model(**task.args), toolsets=[MachineToolset(engine, task.agent)])
    await agent.run(task.args["title"])


def release(task):
    time.sleep(options.pace)
    # A task may run again after a crash, with the same key.
    sql("INSERT OR IGNORE INTO releases VALUES (?, ?)", task.key, task.args["job"])


def note_finished(step):
    for output in step.outputs:
        if output.output == "job_finished":
            sql("UPDATE jobs SET done = 1 WHERE id = ?", output.data["job"])


def give_next_job():
    """The job's row and the agent's step commit together, so a crash can never start it twice."""
    with closing(sqlite3.connect(options.database)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        row = db.execute("SELECT id, title FROM jobs WHERE agent IS NULL ORDER BY rowid").fetchone()
        if row and (agent := assign(engine, row[0], note=row[1], connection=db)):
            db.execute("UPDATE jobs SET agent = ? WHERE id = ?", (agent, row[0]))


def hold_standup():
    """It covers whatever each agent is doing, and `meeting_limit` ends it."""
    joined = {"event": "meeting.joined", "data": {"meeting": "standup", "note": "Standup"}}
    engine.send_all([{"agent": agent, **joined} for agent in AGENTS])


params = {"cooldown_time": 3 * options.pace, "meeting_limit": options.pace}
machine = load(Path(__file__).with_suffix(".yaml"))
with Engine(machine, params=params, store=options.database) as engine, suppress(KeyboardInterrupt):
    sql("CREATE TABLE IF NOT EXISTS jobs (id PRIMARY KEY, title, agent, done DEFAULT 0)")
    sql("CREATE TABLE IF NOT EXISTS releases (key PRIMARY KEY, job)")
    for number, title in enumerate(JOBS, 1):
        sql("INSERT OR IGNORE INTO jobs (id, title) VALUES (?, ?)", f"job-{number}", title)
    for agent in AGENTS:
        engine.start(agent)
    engine.handle("work", work)
    engine.handle("release", release)
    engine.consume("jobs", note_finished)

    app = create_app(engine, token=(token := secrets.token_urlsafe()))
    page = uvicorn.Server(uvicorn.Config(app, port=options.port, log_level="warning"))
    (serving := Thread(target=page.run, daemon=True)).start()
    print(f"Approve the deploys at http://127.0.0.1:{options.port}/#token={token}", flush=True)

    turn = 0
    while serving.is_alive() and sql("SELECT 1 FROM jobs WHERE NOT done"):
        give_next_job()
        if (turn := turn + 1) % 40 == 6:
            hold_standup()
        time.sleep(options.pace / 4)
    if serving.is_alive():
        print("Every job is done. Ctrl-C closes the page.", flush=True)
        serving.join()
