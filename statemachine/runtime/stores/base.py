"""The interface that every store has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from statemachine.definition.model import Definition
from statemachine.definition.values import export_value
from statemachine.kernel.state import AgentState, Data
from statemachine.kernel.step import Kernel
from statemachine.records import Snapshot
from statemachine.runtime.batch import Change

# No definition can have this key.
SETTINGS_KEY = "$settings"
_PRUNED_AT_ONCE = 20_000


class Entry(NamedTuple):
    """A line of the journal. With no `event`, it is a start or a timer's step."""

    at: int
    agent: str
    seq: int
    event: str | None
    data: Data | None
    id: str | None


def stored_form(definition: Definition) -> Mapping[str, Any]:
    return {**definition.document, SETTINGS_KEY: definition.settings}


def journal_data(step: Change) -> Data | None:
    """The event's data as an event file would give it. A derived None must stay, to be replayed."""
    event = step.state.configuration.kernel.definition.events.get(step.event or "")
    if not step.data or event is None:
        return None
    data = {}
    for field in event.fields:
        value = step.data.get(field.name)
        if value is not None or field.name in event.derived:
            data[field.name] = value if type(value) is str else export_value(field.type, value)
    return data or None


class Store(ABC):
    """An engine makes one transaction at a time. Reads come from any thread and see what committed.

    Every fault is a StoreError.
    """

    # True if other processes may change it, so that the engine has to look now and then.
    shared = False
    # Where a store's own clock is to be believed over each worker's: its time, in a transaction.
    time: int | None = None
    # What states are read with. The engine sets it, and keeps it in step with `version`.
    kernel: Kernel

    # Writing. The abstract methods after `transaction` are called inside one.

    @abstractmethod
    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[str | None]:
        """Commits unless the block raises. Gives the version of the definition in force."""

    @abstractmethod
    def lock(self, agents: Collection[str]) -> dict[str, AgentState]:
        """Holds these agents, new ones too, against other workers. Gives those that exist."""

    @abstractmethod
    def lock_due(self, now: int, most: int) -> dict[str, AgentState]:
        """Holds the first agents whose deadlines have come and that no other worker holds."""

    @abstractmethod
    def has_event(self, agent: str, id_: str) -> bool: ...

    @abstractmethod
    def write(self, states: Mapping[str, AgentState], steps: Sequence[Change]) -> None: ...

    @abstractmethod
    def everyone(self) -> Iterator[dict[str, AgentState]]:
        """All agents, a page at a time, in an exclusive transaction."""

    @abstractmethod
    def set_definition(self, definition: Definition) -> None: ...

    @abstractmethod
    def remove(self, agent: str) -> None:
        """Deletes an agent and its journal."""

    @abstractmethod
    def prune(self, before: int, most: int) -> int:
        """Deletes up to `most` journal lines older than `before`, and counts them."""

    def prune_all(self, before: int, transaction: Callable[[], AbstractContextManager[Any]]) -> int:
        """Prunes in many short transactions, so that senders get their turn."""
        total, count = 0, _PRUNED_AT_ONCE
        while count == _PRUNED_AT_ONCE:
            with transaction():
                count = self.prune(before, _PRUNED_AT_ONCE)
            total += count
        return total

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
    def history(self, agent: str, since: int, until: float, last: int | None) -> list[Snapshot]:
        """An agent's snapshots in a span of time, ends included, or only the `last` few."""

    @abstractmethod
    def feed(self, after: int, most: int) -> list[tuple[int, Snapshot]]:
        """Everyone's snapshots past a cursor, each with its own. A late commit is never skipped."""

    @abstractmethod
    def cursor(self) -> int:
        """The end of the feed."""

    @abstractmethod
    def journal(self, agent: str | None = None) -> Iterator[Entry]:
        """In order of time."""

    @abstractmethod
    def close(self) -> None: ...


class StaleKernelError(Exception):
    """Another process has put a new definition in force."""
