"""Everything that the kernel knows about one agent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from statemachine.definition.model import Definition

NEVER = float("inf")
# A timer variable holds None when stopped, its deadline while running, and then this.
DONE = "done"
# While it is paused it holds this, followed by the milliseconds left.
PAUSED = "paused "

Data = dict[str, Any]
NO_DATA: Data = {}
# Compiled code takes the variables, the event's data and the state being built.
Compiled = Callable[[list[Any], Data, "AgentState"], Any]
# The reason and note of the last move in the main states or an overlay. None defers to the state.
Cause = tuple[str | None, str | None]
NO_CAUSE: Cause = (None, None)


class Move(NamedTuple):
    """A transition taken. An overlay opens from None and closes to None."""

    source: str | None
    target: str | None
    reason: str
    transition: int


# Every step builds a view, and a Struct is several times faster to build than a NamedTuple. These
# two are stored as arrays, so the order of their fields is part of the store format.
class PublicView(Struct, frozen=True, array_like=True, gc=False):
    shows: str
    reason: str
    note: str | None
    confidence: float
    meta: Data
    # What the main states would show, while an overlay hides them.
    beneath: str | None


class LastSnapshot(Struct, frozen=True, array_like=True, gc=False):
    """When it was made, the public state before it, and the event and moves of its step."""

    at: int
    previous: str | None
    event: str | None
    moves: tuple[Move, ...]


class Refusal(NamedTuple):
    """Why a command was refused: a reason code, and words for people."""

    reason: str
    note: str


class Pending(NamedTuple):
    """An event sent for later, or an `after`, whose `key` is its transition's timer name."""

    deadline: int
    key: str
    event: str | None = None
    data: Data | None = None


def timer_key(variable: str) -> str:
    """The key of a task's or a calendar's timer. The spaces keep it apart from every event's id."""
    return f" {variable} timer"


# A microstep's compiled actions, and where it ends.
Plan = tuple[Compiled, "Configuration"]


@dataclass(eq=False, slots=True)
class Configuration:
    """A set of active states, shared by every agent in them.

    Its two tables are caches that the planner fills. A chooser tries the guards in order of
    priority, and gives the ids of the transitions to take. It is None where there are none.
    """

    # Only `Kernel.of` reads it, and gives it its type, since the kernel is built on this module.
    kernel: Any
    definition: Definition
    active: int
    leaves: tuple[str, ...]
    overlays: tuple[str, ...]
    finished: bool
    view: Compiled
    eventless: Compiled | None
    choosers: dict[str, Compiled | None] = field(default_factory=dict)
    plans: dict[Any, Plan] = field(default_factory=dict)


class AgentState:
    """The kernel changes only its own fresh copy, so a state that it has returned never changes.

    Collections among `values` are replaced rather than changed, which keeps a copy shallow.
    """

    # Not a Struct, whose fields are slower to assign.
    __slots__ = (
        "active", "causes", "configuration", "deadline", "history", "is_ignored", "last_snapshot",
        "mail", "moves", "now", "outputs", "pending", "raised", "refusal", "seq", "values", "view",
        "work",
    )  # fmt: skip

    configuration: Configuration
    # One bit for each active state. It follows each exit and entry, for the sake of `active()`.
    active: int
    values: list[Any]
    history: tuple[int, ...]
    pending: tuple[Pending, ...]
    causes: tuple[Cause, ...]
    now: int
    # Nothing falls due before this. It may be early, since stopping a timer does not move it.
    deadline: float

    # The last snapshot's number, what it showed, and how it came about.
    seq: int
    view: PublicView
    last_snapshot: LastSnapshot

    # What happened in the step that made this state.
    moves: tuple[Move, ...]
    raised: tuple[tuple[str, Data], ...]
    outputs: tuple[tuple[str, Data], ...]
    # Messages for other agents, which `advance` delivers.
    mail: tuple[Any, ...]
    # Whether an `ignore` entry dropped the event, and why a command was refused, if it was.
    is_ignored: bool
    refusal: Refusal | None
    # What its loops have cost.
    work: int

    def set_timer(self, timer: Pending) -> None:
        self.pending += (timer,)
        self.deadline = min(self.deadline, timer.deadline)

    def cancel_timer(self, key: str) -> None:
        self.pending = tuple(timer for timer in self.pending if timer.key != key)

    def successor(self, now: int) -> "AgentState":
        """A copy for the next step to change. Time never runs backwards for an agent."""
        new = AgentState()
        new.configuration = self.configuration
        new.active = self.active
        new.values = self.values.copy()
        new.history = self.history
        new.pending = self.pending
        new.causes = self.causes
        new.now = now if now > self.now else self.now
        new.deadline = self.deadline
        new.seq = self.seq
        new.view = self.view
        new.last_snapshot = self.last_snapshot
        new.moves = new.raised = new.outputs = new.mail = ()
        new.is_ignored = False
        new.refusal = None
        new.work = 0
        return new


def no_agent() -> AgentState:
    """The state to give compiled code that reads no agent, such as a constant's."""
    state = AgentState()
    state.work = 0
    return state
