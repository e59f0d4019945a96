"""A warning, and whether the designer has allowed it."""

from typing import NamedTuple

from statemachine.definition.model import ROOT, Definition, Record, State, Transition
from statemachine.errors import Place


class Finding(NamedTuple):
    """It can be allowed on any of `owners`, or on a state around one, by kind or with `name`."""

    place: Place
    kind: str
    message: str
    name: str = ""
    owners: tuple[State | Transition | Record, ...] = ()

    def __str__(self) -> str:
        return f"{self.place}: warning: {self.message} [{self.kind}]"

    def is_allowed(self, definition: Definition) -> bool:
        around = [definition.states[ROOT], *self.owners]
        for owner in self.owners:
            if not isinstance(owner, Record):
                path = owner.path if isinstance(owner, State) else owner.source
                around += definition.lineage(path)
        wanted = {self.kind, f"{self.kind} {self.name}"}
        return any(wanted.intersection(item.allow) for item in around)
