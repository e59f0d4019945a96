"""docs/examples/office_runtime.py, killed at random. STATEMACHINE_KILLS=30 makes a long run."""

import ast
import os
import random
import re
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import httpx

import statemachine
from statemachine import read_store
from tests.ports import reserved_port
from tests.support import ROOT

EXAMPLE = ROOT / "docs" / "examples" / "office_runtime.py"
KILLS = int(os.environ.get("STATEMACHINE_KILLS", "2"))


def rows(database, query):
    with closing(sqlite3.connect(database)) as db:
        return db.execute(query).fetchall()


@contextmanager
def office(database):
    """Runs the example, gives a person's client of its page, and kills it at the end."""
    command = [sys.executable, EXAMPLE, database, "--pace", "0.1", "--port"]
    with (
        reserved_port() as port,
        subprocess.Popen([*command, str(port)], stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            url, token = process.stdout.readline().split()[-1].split("#token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60) as person:
                yield process, person
        finally:
            process.kill()


def answer_requests(database, person):
    """Denies the deploy of billing, and approves the others."""
    with read_store(database) as store:
        asking = [it for it in store.snapshots() if it.meta["needs_person"] == "approval"]
    for snapshot in asking:
        command = "deny" if "billing" in snapshot.meta["needs_person_note"] else "approve"
        # The page may not be listening yet.
        with suppress(httpx.ConnectError):
            sent = person.post("api/events", json={"agent": snapshot.agent, "event": command})
            sent.raise_for_status()


def test_killed_at_random_it_finishes_every_job_and_starts_none_twice(tmp_path):
    database, chance, left_at_kill = tmp_path / "office.db", random.Random(KILLS), []
    unfinished = "SELECT id FROM jobs WHERE NOT done"
    for _ in range(KILLS):
        with office(database) as (_, person):
            time.sleep(chance.uniform(0, 0.3))
            answer_requests(database, person)
            time.sleep(chance.uniform(0, 0.3))
        left_at_kill.append(len(rows(database, unfinished)))
    with office(database) as (process, person):
        deadline = time.monotonic() + 90
        while rows(database, unfinished):
            assert process.poll() is None
            assert time.monotonic() < deadline, rows(database, unfinished)
            answer_requests(database, person)
            time.sleep(0.2)
        assert process.stdout.readline().startswith("Every job is done")
    assert all(left_at_kill[:2])

    with read_store(database) as store:
        steps = [step for step in store.steps() if not step.refused]
    jobs = dict(rows(database, "SELECT id, agent FROM jobs"))
    started = [(it.data["run"], it.agent) for it in steps if it.event == "run.assign"]
    outputs = [output for step in steps for output in step.outputs]
    finished = [(it.data["job"], it.agent) for it in outputs if it.output == "job_finished"]
    assert len(jobs) == 15
    assert sorted(started) == sorted(finished) == sorted(jobs.items())

    released = rows(database, "SELECT title FROM releases JOIN jobs ON job = id ORDER BY title")
    assert released == [("Deploy search",), ("Deploy the editor",)]
    events = Counter(step.event for step in steps)
    assert (events["approve"], events["deny"], events["error.invoke.model"]) == (2, 1, 3)
    shown = [step.snapshot for step in steps if step.snapshot]
    assert "recent_failure" in {it.reason for it in shown if it.state == "recovering"}
    assert ("meeting", "working") in {(it.state, it.beneath) for it in shown}
    assert ("meeting", "working") in {(it.previous, it.state) for it in shown}


def test_it_uses_only_documented_names():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for node in ast.walk(ast.parse(EXAMPLE.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "statemachine":
            assert {alias.name for alias in node.names} <= set(statemachine.__all__)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("statemachine."):
            for alias in node.names:
                assert re.search(rf"{node.module}\b.*\b{alias.name}\b", manual), alias.name
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")


def test_its_machine_has_no_warnings(cli):
    assert cli("check", "--strict", EXAMPLE.with_suffix(".yaml")).status == 0
