"""A set of active states, with what the kernel has worked out about it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from statemachine.definition.model import Transition
from statemachine.kernel.state import Compiled

if TYPE_CHECKING:
    from statemachine.kernel.step import Kernel


@dataclass(eq=False, slots=True)
class Rule:
    """A transition with its guard compiled."""

    transition: Transition
    guard: Compiled | None
    # A tuple of just this rule, so that choosing it allocates nothing.
    alone: "tuple[Rule, ...]" = ()


# For each active leaf, the rules that could fire, in order of priority.
Choices = tuple[tuple[Rule, ...], ...]
# The actions of a microstep, each with the states active while it runs, and where it ends.
Plan = tuple[tuple[tuple[int, Compiled], ...], "Configuration"]


@dataclass(eq=False, slots=True)
class Configuration:
    """Shared by every agent in these states. Its two tables are caches that the planner fills."""

    kernel: "Kernel"
    active: int
    leaves: tuple[str, ...]
    overlays: tuple[str, ...]
    finished: bool
    eventless: Choices
    view: Compiled
    choices: dict[str, Choices] = field(default_factory=dict)
    plans: dict[Any, Plan] = field(default_factory=dict)
