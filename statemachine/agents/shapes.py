"""The records' JSON, as the OpenAPI document states it. Tests hold the real answers to it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")


class Move(Shape):
    source: str | None = Field(alias="from")
    to: str | None
    reason: str


class Snapshot(Shape):
    agent: str
    machine: str
    seq: int = Field(description="Counts this agent's snapshots, from 1.")
    state: str
    reason: str
    updated_at: str
    note: str | None
    confidence: float
    previous: str | None
    beneath: str | None = Field(description="The state that an overlay hides.")
    overlays: list[str]
    event: str | None
    configuration: list[str] = Field(description="The active leaves, as dotted paths.")
    moves: list[Move]
    meta: dict[str, Any]


class Output(Shape):
    agent: str
    output: str
    at: str
    data: dict[str, Any]


class Step(Shape):
    cursor: int = Field(description="Give it as `after` to read on from here.")
    agent: str
    machine: str
    at: str
    event: str | None = Field(description="What was sent. Null for a start, a timer or an edit.")
    data: dict[str, Any]
    id: str | None
    snapshot: Snapshot | None
    outputs: list[Output]
    sender: str = Field(default="", description="Present if another agent caused the step.")
    ignored: str = Field(default="", description="Present if an `ignore` entry dropped the event.")
    refused: dict[str, Any] = Field({}, description="A refused command's `reason` and `note`.")
    error: str = Field(default="", description="Present if a timer failed, and was dropped.")
    removed: bool = Field(default=False, description="Present if the agent was removed.")
