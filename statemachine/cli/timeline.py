"""Snapshots and outputs as lines for a terminal."""

import json
import os
import sys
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
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def _clipped(note: str) -> str:
    return note if len(note) <= _LONGEST_NOTE else note[: _LONGEST_NOTE - 1] + "…"


@lru_cache(1)
def _day_and_minute(minutes: int) -> list[str]:
    return to_datetime(minutes * 60_000).isoformat().removesuffix(":00+00:00").split("T")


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
        self._day = ""
        self._colored = sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def show(self, item: Snapshot | Output, *, as_json: bool) -> None:
        if as_json:
            print(item.to_json())
        elif isinstance(item, Snapshot):
            self._line(item._state.last_snapshot.at, item.agent, self.describe(item))
        else:
            data = _as_json(item.data)
            self._line(item._time, item.agent, printable(f"» {item.output} {data}"))

    def show_refusal(self, event: Incoming, refusal: RefusedError, *, as_json: bool) -> None:
        if as_json:
            print(json.dumps(event.to_dict() | {"refused": refusal.to_dict()}))
            return
        retry_at = refusal.to_dict()["retry_at"]
        when = f"; legal again at {retry_at}" if retry_at else ""
        text = f"⊘ {event.event} refused  {refusal.reason}  “{_clipped(refusal.note)}”{when}"
        self._line(event.at or 0, event.agent, printable(text))

    def describe(self, snapshot: Snapshot) -> str:
        view = snapshot._state.view
        rest = view.reason.ljust(self._reason_width)
        if event := snapshot.event:
            rest += f"  ← {event}"
        if view.beneath:
            rest += f"  over {view.beneath}"
        if view.confidence < 1:
            rest += f"  confidence {view.confidence:g}"
        if view.note:
            rest += f"  “{_clipped(view.note)}”"
        return f"{self._label(snapshot.machine, view.shows)}  {printable(rest)}".rstrip()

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

    def _line(self, at: int, agent: str, text: str) -> None:
        minutes, rest = divmod(at, 60_000)
        day, minute = _day_and_minute(minutes)
        if day != self._day:
            self._day = day
            print(f"{day} (UTC)")
        sys.stdout.write(f"{minute}:{rest / 1000:06.3f}  {self.fit(agent)}  {text}\n")
