"""The interface that every store has, and the views of its step record."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple

from statemachine.definition.model import Definition
from statemachine.errors import PrunedError, StoreError
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot, Step
from statemachine.runtime.batch import Change
from statemachine.runtime.locks import OutageLock

# No definition can have this key.
SETTINGS_KEY = "$settings"
# Later than any time, cursor or count.
LATEST = 2**62

Begin = Callable[[], AbstractContextManager[object]]


def stored_form(definition: Definition) -> Mapping[str, Any]:
    return {**definition.document, SETTINGS_KEY: definition.settings}


class Selection(NamedTuple):
    """A query on the steps. `after`, and the steps' cursors, hold only in the order "cursor"."""

    order: Literal["cursor", "newest", "time"]
    after: int = 0
    agent: str | None = None
    since: int = 0
    until: int = LATEST
    most: int = LATEST
    snapshots_only: bool = False
    # Steps of removed agents stay only until every consumer has read them.
    with_removed: bool = False


class Claim(NamedTuple):
    """One worker's hold on a consumer's name. It ends with its process."""

    is_held: Callable[[], bool]
    release: Callable[[], None]


class Store(ABC):
    """An engine makes one transaction at a time. Reads come from any thread and see what committed.

    Every fault is a StoreError.
    """

    # True if other processes may change it, so that the engine has to look now and then.
    shared = False
    is_read_only = False
    # In a transaction, the time by the store's own clock, if it has one for all its workers.
    time: int | None = None
    # What states are read with. The engine sets it, and keeps it in step with `version`.
    kernel: Kernel

    def __init__(self) -> None:
        self.reading = OutageLock()
        # Told of each damaged row that is passed over.
        self.report: Callable[[StoreError], object] = lambda error: None

    # Writing. The methods after `transaction` are called inside one.

    @abstractmethod
    def prune(self, before: int, begin: Begin) -> Iterator[int]:
        """Deletes older steps that every consumer has read. Yields a count per transaction."""

    @abstractmethod
    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[str | None]:
        """Commits unless the block raises. Gives the version of the definition in force."""

    @abstractmethod
    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        """Holds these agents, new ones too, against other workers. Gives those that exist."""

    @abstractmethod
    def lock_due(self, now: int, most: int, latest_first: bool = False) -> dict[str, AgentState]:
        """Holds the first agents whose deadlines have come and that no other worker holds."""

    def take_turn(self) -> None:
        """Holds every agent against the other workers that call this. It comes before any lock."""
        return

    def fetch(self, agent: str) -> AgentState | None:
        """An agent that `take_turn` holds, if it exists."""
        return self.lock([agent]).get(agent)

    @abstractmethod
    def due(self, by: int) -> list[str]:
        """The agents whose deadlines have come, apart perhaps from those already held."""

    @abstractmethod
    def family(self, agent: str) -> list[str]:
        """The agent, and those whose ids start with its id and a slash."""

    @abstractmethod
    def has_event(self, agent: str, id_: str) -> bool: ...

    @abstractmethod
    def write(self, states: Mapping[str, AgentState], changes: Sequence[Change]) -> None: ...

    @abstractmethod
    def everyone(self) -> Iterator[dict[str, AgentState]]:
        """All agents, a page at a time, in an exclusive transaction."""

    @abstractmethod
    def set_definition(self, definition: Definition) -> None: ...

    @abstractmethod
    def remove(self, agent: str) -> None:
        """Deletes an agent and its steps."""

    @abstractmethod
    def add_consumer(self, name: str, cursor: int) -> int:
        """Gives its cursor, which is the stored one if the name is known."""

    @abstractmethod
    def move_consumer(self, name: str, cursor: int) -> None: ...

    @abstractmethod
    def remove_consumer(self, name: str) -> None: ...

    # Reading.

    @abstractmethod
    def version(self) -> str | None:
        """The version of the definition in force."""

    @abstractmethod
    def document(self, version: str) -> Mapping[str, Any]:
        """What `stored_form` gave for that definition."""

    @abstractmethod
    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        """One agent if it exists, or all of them. Raises StaleKernelError after another's edit."""

    @abstractmethod
    def has_agent(self, agent: str) -> bool: ...

    @abstractmethod
    def next_deadline(self) -> float: ...

    @abstractmethod
    def select(self, wanted: Selection) -> Iterator[Step]:
        """The one way to read steps. In order of cursor, a late commit is never skipped."""

    @abstractmethod
    def cursor(self) -> int:
        """The last cursor given out."""

    @abstractmethod
    def pruned(self) -> tuple[int, int]:
        """The highest cursor of a pruned step, and of one that had a snapshot."""

    @abstractmethod
    def consumers(self) -> dict[str, int]:
        """Each consumer's cursor."""

    @abstractmethod
    def claim(self, name: str) -> Claim | None:
        """None while another holds that consumer's name."""

    # Views.

    def remove_family(self, agent: str) -> None:
        """Removes an agent with its children and theirs, in a transaction."""
        names = self.family(agent) if self.kernel.children else [agent]
        for name in names:
            if name == agent or self.kernel.locate(name).root == self.kernel.locate(agent).root:
                self.remove(name)

    def steps(self, after: int, most: int, *, snapshots_only: bool = False) -> list[Step]:
        after = min(after, LATEST)
        everything = Selection("cursor", after, most=min(most, LATEST), with_removed=True)
        wanted = everything._replace(snapshots_only=snapshots_only, with_removed=not snapshots_only)
        steps = list(self.select(wanted))
        if after <= 0 or (steps and steps[0].cursor == after + 1):
            return steps
        if after < (lost := self.pruned()[snapshots_only]):
            # A late event's step is pruned early, and a reader may page past the hole.
            nearest = next(self.select(everything._replace(after=after - 1, most=1)), None)
            if (resume := nearest.cursor - 1 if nearest else lost) > after:
                message = (
                    f"steps after the cursor {after} were pruned; continue from the cursor {resume}"
                )
                raise PrunedError(message, resume)
        return steps

    def history(self, agent: str, since: int, until: int, last: int | None) -> list[Snapshot]:
        """An agent's snapshots in a span of time, ends included, or only the `last` few."""
        most = LATEST if last is None else min(last, LATEST)
        steps = self.select(Selection("newest", 0, agent, since, until, most, snapshots_only=True))
        return [step.snapshot for step in steps if step.snapshot][::-1]

    def journal(self, agent: str | None = None) -> Iterator[Step]:
        return self.select(Selection("time", agent=agent))

    def holding_back(self, before: int) -> list[str]:
        """The consumers that have yet to read a step from before this time."""
        unread = Selection("cursor", until=before - 1, most=1, with_removed=True)
        return [
            name
            for name, cursor in self.consumers().items()
            if next(self.select(unread._replace(after=cursor)), None)
        ]

    # Upkeep.

    def upgrade(self) -> None:
        """Migrates a store of an older format, in one transaction."""
        return

    def tidy(self) -> None:
        """A little upkeep, a few times a second."""
        return

    def disconnect(self) -> None:
        """Closes its connections. The next call opens new ones."""
        return

    def after_fork(self) -> None:
        """In the child: lets go of the parent's claims, without ending them."""
        return

    def close(self) -> None:
        return


class StaleKernelError(Exception):
    """Another process has put a new definition in force."""
