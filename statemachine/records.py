"""What leaves the runtime: a `Step`, with its `Snapshot` and `Output`s. All three are values."""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct
from pydantic_core import CoreSchema, core_schema

from statemachine.definition.values import export_fields
from statemachine.kernel.state import AgentState, LastSnapshot, PublicView
from statemachine.kernel.step import Kernel
from statemachine.kernel.timers import Timer
from statemachine.times import format_time, to_datetime


class Record:
    """JSON for anything that has `to_dict`, in the forms that FastAPI and pydantic look for."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as JSON data."""
        raise NotImplementedError

    def to_json(self) -> str:
        """Returns the fields as JSON text."""
        return json.dumps(self.to_dict())

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.to_dict().items())

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> CoreSchema:
        as_json = core_schema.dict_schema()
        return core_schema.json_or_python_schema(
            as_json,
            core_schema.is_instance_schema(cls),
            serialization=core_schema.plain_serializer_function_ser_schema(
                dict, return_schema=as_json
            ),
        )


class SnapshotData(Struct, array_like=True):
    """A snapshot in a form that needs no definition to read. Part of the store format."""

    machine: str
    # The start of the definition's digest.
    version: str
    view: PublicView
    last_snapshot: LastSnapshot
    configuration: tuple[str, ...] = ()
    overlays: tuple[str, ...] = ()
    timers: Sequence[tuple[int, str, int | None]] = ()


class Snapshot(Record):
    """An immutable description of an agent after one step."""

    # Fields are read from the kernel's state on demand, so making a snapshot costs almost nothing.
    __slots__ = ("_agent", "_state")

    def __init__(self, agent: str, state: AgentState) -> None:
        self._agent = agent
        self._state = state

    @property
    def agent(self) -> str:
        """The agent's id."""
        return self._agent

    @property
    def machine(self) -> str:
        """The name of the agent's machine."""
        return self._state.configuration.definition.name

    @property
    def seq(self) -> int:
        """The number of this snapshot among the agent's snapshots, counting from 1."""
        return self._state.seq

    @property
    def state(self) -> str:
        """The public state."""
        return self._state.view.shows

    @property
    def reason(self) -> str:
        """The code that says why the agent is in this state."""
        return self._state.view.reason

    @property
    def updated_at(self) -> datetime:
        """The time of the step that produced this snapshot."""
        return to_datetime(self._state.last_snapshot.at)

    @property
    def note(self) -> str | None:
        """Text for people that accompanies the reason, or None."""
        return self._state.view.note

    @property
    def confidence(self) -> float:
        """How sure the machine is of the state, from 0 to 1."""
        return self._state.view.confidence

    @property
    def previous(self) -> str | None:
        """The public state in the previous snapshot."""
        return self._state.last_snapshot.previous

    @property
    def beneath(self) -> str | None:
        """The state that an overlay is hiding, or None if no overlay is showing."""
        return self._state.view.beneath

    @property
    def overlays(self) -> list[str]:
        """Every open overlay, showing or not."""
        return list(self._state.configuration.overlays)

    @property
    def event(self) -> str | None:
        """The name of the event or timer that caused the step. None for the agent's start."""
        return self._state.last_snapshot.event

    @property
    def configuration(self) -> list[str]:
        """The active leaf states, as dotted paths."""
        return list(self._state.configuration.leaves)

    @property
    def moves(self) -> list[dict[str, str | None]]:
        """The moves in the step, each as a dict with `from`, `to` and `reason`."""
        return [
            {"from": move.source, "to": move.target, "reason": move.reason or self.reason}
            for move in self._state.last_snapshot.moves
        ]

    @property
    def meta(self) -> dict[str, Any]:
        """Extra fields that the machine defines."""
        return {
            key: deepcopy(value) if isinstance(value, list | dict) else value
            for key, value in self._state.view.meta.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as JSON data, in which `updated_at` is named `updatedAt`."""
        return {
            "agent": self._agent,
            "machine": self.machine,
            "seq": self.seq,
            "state": self.state,
            "reason": self.reason,
            "updatedAt": format_time(self._state.last_snapshot.at),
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

    def __reduce__(self) -> tuple[object, ...]:
        return StoredSnapshot, (self._agent, self.seq, self._stored())

    def _stored(self) -> SnapshotData:
        return dump_snapshot(self._state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.agent, self.seq))

    def __repr__(self) -> str:
        return f"<Snapshot {self.agent!r} #{self.seq} {self.state} ({self.reason})>"


class Trace(NamedTuple):
    """What a diagram marks beyond a snapshot's public fields."""

    # Ids of transitions change with each edit. This is the start of their definition's digest.
    version: str
    transitions: list[int]
    timers: list[Timer]


def trace_of(snapshot: Snapshot) -> Trace:
    data = snapshot._stored()
    transitions = [move.transition for move in data.last_snapshot.moves]
    return Trace(data.version, transitions, [Timer(*row) for row in data.timers])


def dump_snapshot(state: AgentState) -> SnapshotData:
    configuration = state.configuration
    definition = configuration.definition
    return SnapshotData(
        definition.name,
        definition.digest[:12],
        state.view,
        state.last_snapshot,
        configuration.leaves,
        configuration.overlays,
        Kernel.of(state).timers.rows(state),
    )


class StoredSnapshot(Snapshot):
    """A snapshot read back from a store or a pickle. Its definition may be gone by now."""

    __slots__ = ("_data",)

    def __init__(self, agent: str, seq: int, data: SnapshotData) -> None:
        self._data = data
        state = AgentState()
        state.seq, state.view, state.last_snapshot = seq, data.view, data.last_snapshot
        super().__init__(agent, state)

    @property
    def machine(self) -> str:
        return self._data.machine

    @property
    def configuration(self) -> list[str]:
        return list(self._data.configuration)

    @property
    def overlays(self) -> list[str]:
        return list(self._data.overlays)

    def _stored(self) -> SnapshotData:
        return self._data


class Output(Struct, Record, frozen=True):
    """A message from an agent to the host. `output` is its name, and `data` holds its fields."""

    agent: str
    output: str
    _time: int
    data: dict[str, Any]

    @property
    def at(self) -> datetime:
        """The time at which it was emitted."""
        return to_datetime(self._time)

    def to_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "output": self.output,
            "at": format_time(self._time),
            "data": self.data,
        }

    def __hash__(self) -> int:
        return hash((self.agent, self.output, self._time))

    def __repr__(self) -> str:
        return f"<Output {self.agent!r} {self.output} {self.data}>"


def outputs_of(agent: str, state: AgentState) -> list[Output]:
    """What the step that made `state` emitted."""
    compiler, outputs = Kernel.of(state).compiler, []
    for name, data in state.outputs:
        if name in compiler.plain_outputs:
            exported = data.copy()
        else:
            exported = export_fields(compiler.definition.outputs[name], data)
        outputs.append(Output(agent, name, state.now, exported))
    return outputs


class Step(Struct, Record, frozen=True):
    """One step of one agent, as saved in the step log at the position `cursor`.

    `event`, `data` and `id` are what was sent. `event` is None if the step was the agent's start, a
    timer or an edit of the machine. `snapshot` is None if the step produced none. `sender` is the
    agent that caused the step, if another agent did. `ignored` says why an `ignore` entry dropped
    the event, `refused` has the `reason` and `note` of a refused command, and `error` says why a
    timer failed. `removed` is true of the last step of an agent that was removed.
    """

    cursor: int
    agent: str
    machine: str
    _time: int
    event: str | None
    data: dict[str, Any]
    id: str | None
    snapshot: Snapshot | None
    outputs: list[Output]
    sender: str | None = None
    ignored: str | None = None
    refused: dict[str, Any] | None = None
    error: str | None = None
    removed: bool = False

    @property
    def at(self) -> datetime:
        """The time of the step."""
        return to_datetime(self._time)

    def to_dict(self) -> dict[str, Any]:
        occasional = ("sender", "ignored", "refused", "error", "removed")
        return {
            "cursor": self.cursor,
            "agent": self.agent,
            "machine": self.machine,
            "at": format_time(self._time),
            "event": self.event,
            "data": self.data,
            "id": self.id,
            "snapshot": self.snapshot and self.snapshot.to_dict(),
            "outputs": [output.to_dict() for output in self.outputs],
            **{key: value for key in occasional if (value := getattr(self, key))},
        }

    def __hash__(self) -> int:
        return hash((self.cursor, self.agent))

    def __repr__(self) -> str:
        return f"<Step {self.cursor} {self.agent!r} {self.event} {self.snapshot} {self.outputs}>"


class TaskStatus(Struct, Record, frozen=True):
    """A task that an agent has invoked as `id`, and that has not ended.

    `phase` is `ready`, `running` or `backing_off`, and `error` is why the last attempt failed.
    `handled` is false while no live worker has a handler for it.
    """

    agent: str
    id: str
    task: str
    attempt: int
    phase: str
    _since: int
    error: str | None
    handled: bool

    @property
    def since(self) -> datetime:
        """The time at which this phase began."""
        return to_datetime(self._since)

    def to_dict(self) -> dict[str, Any]:
        plain = ("agent", "id", "task", "attempt", "phase", "error", "handled")
        return {key: getattr(self, key) for key in plain} | {"since": format_time(self._since)}
