"""The interface through which an engine keeps its agents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from statemachine.errors import StoreError
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.runtime.locks import OutageLock

Row = Sequence[Any]
# An agent, and the id of an event that was sent to it.
EventKey = tuple[str, str]

NO_HISTORY = 'this engine keeps no history; give it a store, such as ":memory:"'


class UnstorableError(StoreError):
    """One agent's state or step cannot be written, though the store is sound."""


class Writer(ABC):
    """An open transaction. It is also the `AgentSource` of `advance`."""

    # The machine in force, or None in a store that has never had one.
    kernel: Kernel | None
    # The time by the store's own clock, if it has one for all its workers.
    time: int | None = None

    def prepare(self, agents: Collection[str], ids: Collection[EventKey], *, wait: bool) -> None:
        """Says what will be asked for, so that one query can fetch it all.

        With `wait`, it waits a moment for the families that other workers hold.
        """
        return

    @abstractmethod
    def get(self, agent: str) -> AgentState | None:
        """Locks the agent's family until the commit. Raises BusyError or DamagedAgentError."""

    @abstractmethod
    def due_in_family(self, root: str, by: int) -> Iterable[str]: ...

    @abstractmethod
    def due(self, by: int, most: int, *, latest_first: bool = False) -> list[tuple[int, str]]:
        """The first deadlines that have come, each with its agent."""

    @abstractmethod
    def descendants(self, agent: str) -> list[str]:
        """Those whose ids start with the agent's id and a slash."""

    @abstractmethod
    def everyone(self) -> Iterator[dict[str, AgentState]]:
        """All sound agents, a page at a time. It locks none of them."""

    @abstractmethod
    def find_event(self, key: EventKey) -> str | None:
        """None if the id is new. Otherwise why its event was ignored, or else empty text."""

    @abstractmethod
    def receiver_of(self, id_: str) -> str | None:
        """An agent that has received an event with this id. It locks none, and may be removed."""

    @abstractmethod
    def write(self, states: Mapping[str, AgentState], steps: Sequence[AgentStep]) -> None:
        """Raises UnstorableError."""

    @abstractmethod
    def remove(self, agent: str, *, keep_history: bool) -> None: ...

    @abstractmethod
    def set_kernel(self, kernel: Kernel) -> None: ...

    def count_roots(self) -> int:
        """How many agents there are, apart from children."""
        raise StoreError(NO_HISTORY)

    def unschedule(self, agent: str) -> None:
        """Takes a damaged agent out of the queues, where it would be in every other's way."""
        return

    def run(self, query: str, args: Row = ()) -> list[Row]:
        """Runs SQL in the transaction, for the step log, leases and checkpoints."""
        raise StoreError(NO_HISTORY)


class Store(ABC):
    """Reads may come from any thread, and see only what has committed."""

    # True if other processes may change it, so that the engine has to poll.
    shared = False
    is_read_only = False
    # The machine in force, when the store was last looked at.
    kernel: Kernel

    def __init__(self) -> None:
        self.reading = OutageLock()
        # Told of each damaged row that is passed over.
        self.report: Callable[[StoreError], object] = lambda error: None
        # Every host function ever given, since another worker may restore an older definition.
        self.bindings: dict[str, Callable[..., Any]] = {}

    @abstractmethod
    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[Writer]:
        """Commits unless the block raises. The caller makes one transaction at a time.

        An exclusive one shuts out every other worker, and first upgrades an older format.
        """

    def join(self, connection: object) -> AbstractContextManager[Writer]:
        """A part of the host's transaction, which is undone if the block raises."""
        raise StoreError("'connection' needs an engine whose store is that database")

    @abstractmethod
    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        """One agent if it exists, or all the sound ones in order of id."""

    @abstractmethod
    def next_deadline(self) -> float: ...

    @abstractmethod
    def with_tasks(self, mark: str, most: int) -> dict[str, str]:
        """By agent, the `task_marks` that contain `mark`, those that have waited longest first."""

    def is_locked(self) -> bool:
        """Whether any write would have to wait now, perhaps for the caller's own transaction."""
        return False

    def refresh(self) -> None:
        """Takes up the definition that another worker has put in force, if there is one."""
        return

    def tidy(self) -> None:
        """A little upkeep, a few times a second."""
        return

    def disconnect(self) -> None:
        """Closes its connections. The next call opens new ones."""
        return

    def close(self) -> None:
        return


def task_marks(state: AgentState) -> str | None:
    """Text by which workers find an agent's tasks, as in `001772442000000 ready:pay `."""
    if not state.configuration.definition.task_invokes or not (found := invocations(state)):
        return None
    marks = [f"{item.phase}:{item.task}" for item in found]
    marks += [f"held:{item.holder}" for item in found if item.phase == "running"]
    return f"{min(item.since for item in found):015d} {' '.join(marks)} "
