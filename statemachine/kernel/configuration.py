"""A set of active states, with what the kernel has worked out about it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from statemachine.kernel.state import Compiled

if TYPE_CHECKING:
    from statemachine.kernel.step import Kernel

# A microstep's compiled actions, and where it ends.
Plan = tuple[Compiled, "Configuration"]


@dataclass(eq=False, slots=True)
class Configuration:
    """Shared by every agent in these states. Its two tables are caches that the planner fills.

    A chooser tries the guards in order of priority, and gives the ids of the transitions to take.
    It is None where there is no transition to try.
    """

    kernel: "Kernel"
    active: int
    leaves: tuple[str, ...]
    overlays: tuple[str, ...]
    finished: bool
    view: Compiled
    eventless: Compiled | None
    choosers: dict[str, Compiled | None] = field(default_factory=dict)
    plans: dict[Any, Plan] = field(default_factory=dict)
