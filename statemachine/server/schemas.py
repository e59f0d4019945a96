"""The shapes that the OpenAPI document states. Tests hold the real answers to them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from statemachine.agents.shapes import Output, Shape, Snapshot, Step


class Event(Shape):
    # The one request that every machine accepts.
    model_config = ConfigDict(json_schema_extra={"examples": [{"agent": "alice"}]})

    agent: str
    event: str | None = Field(None, description="Without it, the agent only starts.")
    data: dict[str, Any] | None = None
    at: str | float | None = Field(None, description="RFC 3339 or epoch seconds. Default: now.")
    id: str | int | None = Field(None, description="An agent applies each id once.")


class Ignored(Shape):
    index: int
    why: str


class Sent(Shape):
    snapshots: list[Snapshot]
    outputs: list[Output]
    ignored: list[Ignored]


class Steps(Shape):
    steps: list[Step]


class TimedChange(Shape):
    at: str
    state: str
    reason: str


class EventChange(Shape):
    event: str
    state: str
    reason: str


class Forecast(BaseModel, extra="forbid"):
    if_nothing_happens: list[TimedChange]
    on_event: list[EventChange]
    cut_short: bool = Field(default=False, description="Present if a limit ended either list.")
    leaves_out_others: bool = Field(
        default=False, description="Present if other agents, which are not run, may change it."
    )


class SourceHealth(Shape):
    connected: bool
    detail: str | None = Field(None, description="With a token set, only for its holders.")


class Health(Shape):
    ok: bool = Field(description="False while the store cannot be used.")
    sources: dict[str, SourceHealth]
    receivers: dict[str, SourceHealth] = Field({}, description="With --webhook or --notify.")
    troubles: list[str] = Field([], description="Standing and recent faults, if there are any.")


class Command(Shape):
    name: str
    description: str
    by: list[Literal["model", "person", "host"]]
    schema_: dict[str, Any] = Field(alias="schema", description="The JSON Schema of its data.")


class Task(Shape):
    agent: str
    id: str
    task: str
    attempt: int
    phase: Literal["ready", "running", "backing_off"]
    since: str
    error: str | None = Field(description="Why the last attempt failed.")
    handled: bool = Field(description="Whether some live worker has a handler for it.")


class Refused(BaseModel, extra="forbid"):
    reason: str
    note: str
    allowed: list[str] = Field(description="The names of the commands that are legal.")
    retry_at: str | None = Field(description="When timers alone would make the command legal.")


class Refusal(Shape):
    error: str
    refused: Refused | None = Field(None, description="With 409, for a command that is not legal.")


class Pruned(Refusal):
    cursor: int = Field(description="The steps that are left follow this cursor.")
