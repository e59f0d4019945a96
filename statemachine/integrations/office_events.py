"""What the sources that feed an office share: its two kinds of wait, and older offices."""

from collections.abc import Iterator
from typing import NamedTuple

from statemachine.definition.model import Definition
from statemachine.runtime.events import Incoming
from statemachine.runtime.replay import Item


class Wait(NamedTuple):
    """The field that holds a wait's id, and the events that begin and end it."""

    field: str
    begins: str
    ends: str


APPROVAL = Wait("approval", "approval.requested", "approval.resolved")
QUESTION = Wait("question", "question.asked", "question.answered")

_AS_APPROVAL = {QUESTION.begins: APPROVAL.begins, QUESTION.ends: APPROVAL.ends}
_NEWER_FIELD = {"run.started": "parent", APPROVAL.begins: "run"}


def fitted(event: Incoming, office: Definition) -> Incoming:
    """A designer's copy of the office may date from before questions, `parent` and `run`."""
    name, data = event.event or "", dict(event.data or {})
    if name in _AS_APPROVAL and name not in office.events:
        name, data[APPROVAL.field] = _AS_APPROVAL[name], data.pop(QUESTION.field)
    if name not in office.events:
        return event
    newer = _NEWER_FIELD.get(name)
    if newer and all(item.name != newer for item in office.events[name].fields):
        data.pop(newer, None)
    return event._replace(event=name, data=data)


def fitted_items(items: Iterator[Item], office: Definition) -> Iterator[Item]:
    for line, value in items:
        yield Item(line, fitted(value, office) if isinstance(value, Incoming) else value)
