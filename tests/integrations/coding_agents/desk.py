"""One session, and the office that hears of it, on a manual clock."""

import json
import os
from pathlib import Path

from statemachine import Engine, ManualClock
from statemachine.integrations.coding_agents.hook import append, this_host
from statemachine.integrations.coding_agents.live import LiveSessions
from statemachine.times import parse_duration, parse_time
from tests.support import START


class Desk:
    """With a `folder`, hooks go through a spool there, and the program has its files there."""

    def __init__(self, office, program="claude-code", folder=None, pid=None, **process):
        self.program, self.agent, self.now = program, f"{program}:s", parse_time(START)
        self.clock, self.folder, self.is_serving = ManualClock(START), folder, True
        self.engine = Engine(office, clock=self.clock, store=":memory:")
        self.process = {"pid": pid, "host": this_host(), **process} if pid else {}
        self.common, self._count = {"session_id": "s", "cwd": "/code/shop"}, 0
        if folder:
            self.spool, self.transcript = folder / "spool", folder / "projects/shop/s.jsonl"
            self.transcript.parent.mkdir(parents=True)
            self.common["transcript_path"] = str(self.transcript)
        self.restart()

    def restart(self):
        self.live, self.is_serving = LiveSessions(self.engine, self.engine.send_all), True

    def hook(self, name, **fields):
        payload = {"hook_event_name": name} | self.common | fields
        if not self.folder:
            self.live.hear(self.program, payload, self.now)
            return self.state
        self._count += 1
        append(self.spool, self.program, payload, self.process, self.now * 10**6 + self._count)
        if self.is_serving:
            self.live.drain(self.spool)
        return self.state

    def tool(self, name, call, command="make", **fields):
        named = {"tool_name": "Bash", "tool_use_id": call, "tool_input": {"command": command}}
        return self.hook(name, **named | fields)

    def status(self, word, waiting_for=None, ago=0, pid=None):
        """Writes Claude Code's status file."""
        pid = pid or os.getpid()
        (file := Path(self.folder, "sessions", f"{pid}.json")).parent.mkdir(exist_ok=True)
        status = {"pid": pid, "sessionId": "s", "status": word, "waitingFor": waiting_for}
        file.write_text(json.dumps(status | {"statusUpdatedAt": self.now - ago}))

    def transcribe(self, kind, **payload):
        """Adds a line to Codex's transcript."""
        with self.transcript.open("a") as file:
            print(json.dumps({"type": kind, "payload": payload}), file=file)

    def wait(self, duration):
        self.clock.advance(duration)
        self.now += parse_duration(duration)
        if self.is_serving:
            if self.folder:
                self.live.drain(self.spool)
            self.live.look(self.now)
        return self.state

    @property
    def state(self):
        return next((each.state for each in self.engine.snapshots()), None)

    @property
    def shown(self):
        return self.engine.snapshot(self.agent)

    @property
    def told(self):
        """Each need's kind, and each release's outcome."""
        outputs = (output.data for step in self.engine.steps() for output in step.outputs)
        return [data.get("outcome", data["kind"]) for data in outputs]
