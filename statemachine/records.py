"""What the world sees of an agent: snapshots and outputs."""

import json
from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any, NamedTuple

from statemachine.definition.values import export_fields
from statemachine.kernel.state import AgentState, Move
from statemachine.kernel.timers import Timer
from statemachine.times import format_time, to_datetime


class Snapshot:
    """An agent's public view after one step. It never changes.

    Its fields are read from the kernel's state on demand, so that making one costs almost nothing.
    """

    __slots__ = ("_state", "agent")

    def __init__(self, agent: str, state: AgentState) -> None:
        self.agent = agent
        self._state = state

    @property
    def machine(self) -> str:
        return self._state.configuration.kernel.definition.name

    @property
    def seq(self) -> int:
        """Counts this agent's snapshots, from 1."""
        return self._state.seq

    @property
    def state(self) -> str:
        return self._state.shown[0]

    @property
    def reason(self) -> str:
        return self._state.shown[1]

    @property
    def updated_at(self) -> datetime:
        return to_datetime(self._state.latest[0])

    @property
    def note(self) -> str | None:
        return self._state.shown[2]

    @property
    def confidence(self) -> float:
        return self._state.shown[3]

    @property
    def previous(self) -> str | None:
        """The state in the snapshot before this one."""
        return self._state.latest[1]

    @property
    def beneath(self) -> str | None:
        """What an overlay hides, or None if none is showing."""
        return self._state.shown[5]

    @property
    def overlays(self) -> list[str]:
        """Every open overlay, showing or not."""
        return list(self._state.configuration.overlays)

    @property
    def event(self) -> str | None:
        return self._state.latest[2]

    @property
    def configuration(self) -> list[str]:
        """The active leaves, as dotted paths."""
        return list(self._state.configuration.leaves)

    @property
    def moves(self) -> list[dict[str, str | None]]:
        return [
            {"from": move.source, "to": move.target, "reason": move.reason or self.reason}
            for move in self._state.latest[3]
        ]

    @property
    def meta(self) -> dict[str, Any]:
        return {
            key: deepcopy(value) if isinstance(value, list | dict) else value
            for key, value in self._state.shown[4].items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The snapshot as JSON data, with Claw3D's names for its fields."""
        return {
            "agent": self.agent,
            "machine": self.machine,
            "seq": self.seq,
            "state": self.state,
            "reason": self.reason,
            "updatedAt": format_time(self._state.latest[0]),
            "note": self.note,
            "confidence": self.confidence,
            "previous": self.previous,
            "beneath": self.beneath,
            "overlays": self.overlays,
            "event": self.event,
            "configuration": self.configuration,
            "moves": self.moves,
            "meta": self.meta,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.agent, self.seq))

    def __repr__(self) -> str:
        return f"<Snapshot {self.agent!r} #{self.seq} {self.state} ({self.reason})>"


class Trace(NamedTuple):
    """What a diagram marks beyond a snapshot's public fields."""

    # The start of the digest of the definition in which the transitions have these ids.
    version: str
    transitions: list[int]
    timers: list[Timer]


def trace_of(snapshot: Snapshot) -> Trace:
    if isinstance(snapshot, StoredSnapshot):
        return snapshot.trace
    state = snapshot._state
    kernel = state.configuration.kernel
    timers = kernel.timers.each(state)
    return Trace(
        kernel.definition.digest[:12], [move.transition for move in state.latest[3]], timers
    )


def dump_snapshot(state: AgentState) -> Sequence[Any]:
    """The snapshot as JSON data that needs no definition to read. Part of the store format."""
    configuration = state.configuration
    definition = configuration.kernel.definition
    return (
        definition.name, definition.digest[:12], state.shown, state.latest,
        configuration.leaves, configuration.overlays, configuration.kernel.timers.rows(state),
    )  # fmt: skip


class StoredSnapshot(Snapshot):
    """A snapshot read back from a journal. Its definition may be gone by now."""

    __slots__ = ("_leaves", "_machine", "_overlays", "trace")

    def __init__(self, agent: str, seq: int, data: Sequence[Any]) -> None:
        self._machine, version, shown, latest, self._leaves, self._overlays, timers = data
        state, moves = AgentState(), tuple(Move(*move) for move in latest[3])
        state.seq, state.shown, state.latest = (
            seq,
            tuple(shown),
            (latest[0], latest[1], latest[2], moves),
        )
        super().__init__(agent, state)
        self.trace = Trace(
            version, [move.transition for move in moves], [Timer(*row) for row in timers]
        )

    @property
    def machine(self) -> str:
        return str(self._machine)

    @property
    def overlays(self) -> list[str]:
        return list(self._overlays)

    @property
    def configuration(self) -> list[str]:
        return list(self._leaves)


class Output:
    """Something that a machine tells its host."""

    __slots__ = ("_time", "agent", "data", "output")

    def __init__(self, agent: str, output: str, time: int, data: dict[str, Any]) -> None:
        self.agent = agent
        self.output = output
        self.data = data
        self._time = time

    @property
    def at(self) -> datetime:
        return to_datetime(self._time)

    def to_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "output": self.output,
            "at": format_time(self._time),
            "data": self.data,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Output) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"<Output {self.agent!r} {self.output} {self.data}>"


def outputs_of(agent: str, state: AgentState) -> list[Output]:
    """What the step that made `state` emitted."""
    kernel, outputs = state.configuration.kernel, []
    for name, data in state.outputs:
        is_plain = name in kernel.compiler.plain_outputs
        exported = data.copy() if is_plain else export_fields(kernel.definition.outputs[name], data)
        outputs.append(Output(agent, name, state.now, exported))
    return outputs
