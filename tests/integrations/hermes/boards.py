"""Boards with Hermes' tables: the recorded ones, and ones that a test writes as Hermes would."""

import json
import sqlite3
from contextlib import closing

from statemachine import Engine, ManualClock
from statemachine.integrations.hermes.board.follower import BoardFollower
from tests.support import FIXTURES

RECORDED = FIXTURES / "hermes"
GO = {"role_output": {"role": "cto", "verdict": "go"}}
NO_GO = {"role_output": {"role": "legal", "verdict": "no_go"}}


def asking(verdict, target="budget"):
    escalation = {"needed": True, "target": target, "decision_needed": "Pay?"}
    return {"role_output": {"role": "cto", "verdict": verdict, "escalation": escalation}}


class FakeBoard:
    def __init__(self, path, recording=None):
        self.path, self.now = path, 1_800_000_000
        files = ["schema", recording] if recording else ["schema"]
        with self._connect() as connection:
            connection.executescript("".join((RECORDED / f"{f}.sql").read_text() for f in files))

    def _connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("PRAGMA synchronous = OFF")
        return closing(connection)

    def sql(self, query, *args):
        with self._connect() as connection:
            return connection.execute(query, args).lastrowid

    def insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        return self.sql(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def event(self, task, kind, to=None, run=None, **payload):
        self.now += 1
        row = {"task_id": task, "run_id": run, "kind": kind, "created_at": self.now}
        self.insert("task_events", **row, payload=json.dumps(payload) if payload else None)
        if to:
            self.sql("UPDATE tasks SET status = ? WHERE id = ?", to, task)

    def create(self, task, assignee="cto", status="ready", parents=(), body=None):
        row = {"title": f"Task {task}", "assignee": assignee, "body": body, "status": status}
        self.insert("tasks", id=task, created_at=self.now, **row)
        for parent in parents:
            self.insert("task_links", parent_id=parent, child_id=task)
        self.event(task, "created", assignee=assignee, status=status, parents=parents)

    def claim(self, task):
        run = self.insert("task_runs", task_id=task)
        self.event(task, "claimed", "running", run, expires=self.now + 901)

    def complete(self, task, metadata):
        run = self.insert(
            "task_runs", task_id=task, outcome="completed", metadata=json.dumps(metadata)
        )
        self.event(task, "completed", "done", run)
        return run

    def request_review(self, task, metadata=None):
        """As releases after 0.19 write it."""
        row = {"task_id": task, "outcome": "review_requested", "metadata": json.dumps(metadata)}
        run = self.insert("task_runs", **row)
        self.event(task, "review_requested", "review", run, implementer="cto", reviewer="qa")
        self.sql("UPDATE tasks SET assignee = 'qa' WHERE id = ?", task)

    def send_back(self, task, kind="changes_requested"):
        self.event(task, kind, "ready", reason="No test", implementer="cto", status="ready")
        self.sql("UPDATE tasks SET assignee = 'cto' WHERE id = ?", task)

    def shown(self, task):
        """As `hermes kanban show --json` prints a task that has had no run."""
        with self._connect() as connection:
            connection.row_factory = sqlite3.Row
            row = connection.execute("SELECT * FROM tasks WHERE id = ?", [task]).fetchone()
            query = "SELECT kind, payload, created_at FROM task_events WHERE task_id = ?"
            events = [dict(event) for event in connection.execute(query, [task])]
        events = [event | {"payload": json.loads(event["payload"] or "null")} for event in events]
        return {"task": dict(row), "events": events, "runs": []}

    def comment(self, task, body, author="default"):
        self.insert("task_comments", task_id=task, author=author, body=body, created_at=self.now)
        self.event(task, "commented", author=author, len=len(body))


class Watcher:
    """A follower and its engine, as a server has them."""

    def __init__(self, board, definition):
        self.board, self.clock = board, ManualClock(board.now)
        self.engine = Engine(definition, clock=self.clock, store=":memory:")
        self.restart()

    def restart(self):
        self.follower = BoardFollower(self.board.path, self.engine.definition.name)

    def poll(self):
        return self.engine.send_all(event.to_dict() for event in self.follower.poll())

    def now(self, agent):
        self.poll()
        return self.engine.snapshot(agent)

    def states(self, agent):
        self.poll()
        return [snapshot.state for snapshot in self.engine.history(agent)]

    def wait(self, seconds):
        self.poll()
        self.board.now += seconds
        self.clock.advance_to(self.board.now)
