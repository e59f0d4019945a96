"""Snapshots and outputs as lines for a terminal."""

import json
import os
import sys
from datetime import date, datetime
from functools import lru_cache

import typer

from statemachine.cli.console import printable
from statemachine.definition.model import Definition
from statemachine.errors import RefusedError
from statemachine.records import Output, Snapshot
from statemachine.runtime.events import Incoming
from statemachine.times import to_datetime

_WIDEST_AGENT = 24
_LONGEST_NOTE = 100


def _clipped(note: str) -> str:
    return note if len(note) <= _LONGEST_NOTE else note[: _LONGEST_NOTE - 1] + "…"


def _names(definition: Definition) -> list[str]:
    leaves = [state.name for state in definition.states.values() if not state.children]
    return list(definition.public or leaves)


class Timeline:
    """It prints as it goes, so the agent column widens when a longer id comes."""

    def __init__(self, definition: Definition) -> None:
        machines = [machine for _, machine in definition.family()]
        self._public = {machine.name: machine.public for machine in reversed(machines)}
        self._own = definition.public
        self._state_width = max(len(name) for machine in machines for name in _names(machine))
        self._reason_width = max(len(name) for machine in machines for name in machine.reasons)
        self._agent_width = 5
        self._label = lru_cache(self._styled_label)
        self._day: date | None = None
        self._colored = sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def show(self, item: Snapshot | Output, *, as_json: bool) -> None:
        if as_json:
            print(item.to_json())
        elif isinstance(item, Snapshot):
            self._line(item.updated_at, item.agent, self.describe(item))
        else:
            data = json.dumps(item.data, ensure_ascii=False)
            self._line(item.at, item.agent, printable(f"» {item.output} {data}"))

    def show_refusal(self, event: Incoming, refusal: RefusedError, *, as_json: bool) -> None:
        if as_json:
            print(json.dumps(event.to_dict() | {"refused": refusal.to_dict()}))
            return
        retry_at = refusal.to_dict()["retry_at"]
        when = f"; legal again at {retry_at}" if retry_at else ""
        text = f"⊘ {event.event} refused  {refusal.reason}  “{_clipped(refusal.note)}”{when}"
        self._line(to_datetime(event.at or 0), event.agent, printable(text))

    def describe(self, snapshot: Snapshot) -> str:
        rest = snapshot.reason.ljust(self._reason_width)
        if event := snapshot.event:
            rest += f"  ← {event}"
        if beneath := snapshot.beneath:
            rest += f"  over {beneath}"
        if snapshot.confidence < 1:
            rest += f"  confidence {snapshot.confidence:g}"
        if note := snapshot.note:
            rest += f"  “{_clipped(note)}”"
        return f"{self._label(snapshot.machine, snapshot.state)}  {printable(rest)}".rstrip()

    def _styled_label(self, machine: str, state: str) -> str:
        public = self._public.get(machine, self._own).get(state)
        label = printable(f"{(public and public.glyph) or '·'} {state:<{self._state_width}}")
        if self._colored and public and public.color:
            red, green, blue = bytes.fromhex(public.color[1:])
            return typer.style(label, fg=(red, green, blue), bold=True)
        return label

    def fit(self, agent: str) -> str:
        agent = printable(agent)
        if len(agent) > self._agent_width:
            self._agent_width = min(len(agent), _WIDEST_AGENT)
        return agent.ljust(self._agent_width)

    def _line(self, at: datetime, agent: str, text: str) -> None:
        if at.date() != self._day:
            self._day = at.date()
            print(f"{self._day} (UTC)")
        sys.stdout.write(f"{at.time().isoformat('milliseconds')}  {self.fit(agent)}  {text}\n")
