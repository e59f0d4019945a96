"""How an editor learns what each name in a file stands for: it listens while the file is checked.

So the checker stays the one place that knows the language. Code that declares a name or looks one
up says so here, and the editor can then find, describe and rename it.
"""

import ast
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Literal

from statemachine.definition.datatypes import Field, Type
from statemachine.definition.expressions.scope import Scope
from statemachine.definition.expressions.syntax import ExpressionText
from statemachine.definition.model import Term
from statemachine.definition.yaml.document import Node

# Parameters, variables, calendars, `let`s and functions are all a "name": an expression has one set
# of them. A command is an "event".
Kind = Literal[
    "name", "state", "event", "output", "type", "field", "property", "rule", "id", "task",
]  # fmt: skip


class Listener:
    """This one does nothing, which is all that an ordinary load needs."""

    def declares(self, kind: Kind, name: str, node: Node, meaning: object = None) -> None:
        """The node's key declares a name. A state is named by its path."""

    def refers(self, kind: Kind, name: str, node: Node) -> None:
        """The node's text is this name, the end of this state's path, or a type made of names."""

    def takes(self, events: Iterable[str], node: Node) -> None:
        """The node's text is an event's name, or a wildcard that stands for these events."""

    def implies(self, event: str, kind: Kind, name: str, written: slice) -> None:
        """The event is named after a variable or a state, which that part of its name spells."""

    def lists(self, enum: str, node: Node) -> None:
        """The node's items or keys are the words of an enum."""

    def fills(self, field: Field, node: Node, event: str = "") -> None:
        """The node's key names a field, perhaps after its event."""

    def holds(self, type_: Type, node: Node) -> None:
        """The node is plain data of this type."""

    def allows(self, kind: str, name: str, node: Node) -> None:
        """The node's text ends in the name for which this kind of warning is allowed."""

    def reads(self, source: ExpressionText, syntax: ast.AST, term: Term, scope: Scope) -> None:
        """This part of an expression has been checked."""

    def spells(self, term: Term, node: Node) -> None:
        """The node is a template with nothing to fill in, and this is its constant."""

    def meets(self, term: Term, type_: Type) -> None:
        """The term is used as a value of this type, or is compared with one."""

    def repeats(self, own: Node | None, *originals: Node | None) -> None:
        """A variant's `own` text picks something out, and repeats the end of the originals'."""


listener: ContextVar[Listener] = ContextVar("listener", default=Listener())  # noqa: B039
