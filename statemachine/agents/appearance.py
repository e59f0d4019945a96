"""How each agent should be drawn: its snapshot, joined with its state's entry under `public:`."""

from pydantic import Field

from statemachine.agents.shapes import Shape
from statemachine.definition.model import Definition, Public
from statemachine.records import Snapshot
from statemachine.runtime.engine import Engine

_GREY = "#6e7781"
_PLAIN = Public("", None, None, {})


class Appearance(Shape):
    """How to draw one agent. One whose source is down is plain grey, and its label says so."""

    label: str
    description: str
    reason: str
    reason_description: str
    note: str | None
    need: str | None = Field(description="What a person is needed for, even if a meeting hides it.")
    presence: str | None
    color: str
    glyph: str
    sign: str | None
    pace: float


def appearances(engine: Engine) -> dict[str, Appearance]:
    definition = engine.definition
    return {item.agent: _appearance(definition, item) for item in engine.snapshots()}


def _appearance(definition: Definition, snapshot: Snapshot) -> Appearance:
    is_stale = bool(snapshot.meta.get("stale"))
    public = _PLAIN if is_stale else definition.public.get(snapshot.state, _PLAIN)
    return Appearance.model_construct(
        label=f"was {snapshot.state}" if is_stale else snapshot.state,
        description="Its source is down, so this may be old." if is_stale else public.description,
        reason=snapshot.reason,
        reason_description=definition.reasons.get(snapshot.reason, ""),
        note=snapshot.note,
        need=None if is_stale else snapshot.meta.get("needs_person_note"),
        presence=None if is_stale else snapshot.meta.get("presence"),
        color=public.color or _GREY,
        glyph=public.glyph or ("?" if is_stale else "•"),
        sign=public.sign,
        pace=public.pace,
    )
