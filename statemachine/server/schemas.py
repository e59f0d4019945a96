"""The shapes that the OpenAPI document states. Tests hold the real answers to them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")


class Event(Shape):
    agent: str
    event: str | None = Field(None, description="Without it, the agent only starts.")
    data: dict[str, Any] | None = None
    at: str | float | None = Field(None, description="RFC 3339 or epoch seconds. Default: now.")
    id: str | int | None = Field(None, description="An agent applies each id once.")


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


class Ignored(Shape):
    index: int
    why: str


class Sent(Shape):
    snapshots: list[Snapshot]
    outputs: list[Output]
    ignored: list[Ignored]


class Present(Shape):
    agent_id: str
    name: str
    state: Literal["idle", "working", "meeting", "error"]
    snapshot: Snapshot


class Presence(Shape):
    workspace_id: str
    timestamp: str
    agents: list[Present]


class Candidate(Shape):
    agent: str
    state: str
    why: str


class Routing(Shape):
    ranked: list[Candidate] = Field(description="Who can take work, the best choice first.")
    unavailable: list[Candidate]


class BulletinLine(Shape):
    agent: str
    state: str
    text: str
    note: str | None
    at: str
    times: int
    cleared_at: str | None


class SourceHealth(Shape):
    connected: bool
    detail: str | None = Field(None, description="With a token set, only for its holders.")


class Health(Shape):
    ok: bool
    sources: dict[str, SourceHealth]


class Refusal(Shape):
    error: str
