"""Keeps a program's open runs and their waits, and turns changes to them into office events.

Every translator that feeds an office sits on this. A translator decides what a hook, a frame or a
span means. The tracker remembers what is open, words the events, thins out progress, and holds
back a failure that a retry may still save. It reads no clock and does no I/O.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from statemachine.integrations.fields import filled
from statemachine.integrations.recent import Recent
from statemachine.kernel.state import NEVER
from statemachine.runtime.events import Incoming

FINISHED, ABORTED, FAILED = "run.finished", "run.aborted", "run.failed"


class WaitKind(NamedTuple):
    """The field that holds a wait's id, and the events that begin and end it."""

    field: str
    begins: str
    ends: str


APPROVAL = WaitKind("approval", "approval.requested", "approval.resolved")
QUESTION = WaitKind("question", "question.asked", "question.answered")
BLOCKER = WaitKind("blocker", "blocker.raised", "blocker.cleared")
DEPENDENCY = WaitKind("dependency", "dependency.awaited", "dependency.resolved")


@dataclass(eq=False)
class Run:
    """A translator extends this with what its protocol needs."""

    agent: str
    # The name under which the translator finds the run, and the id that the office knows it by.
    key: str
    id: str
    # When the office last heard of the run, and the note that it was last given.
    reported_at: int = 0
    note: str = ""
    waits: dict[str, WaitKind] = field(default_factory=dict)


class Outbox:
    """Collects events, each stamped with `now`, until they are taken. Times are milliseconds."""

    def __init__(self) -> None:
        self.now = 0
        self._events: list[Incoming] = []

    def send(self, agent: str, event: str | None, **data: object) -> None:
        self._events.append(Incoming(agent, event, filled(data), self.now))

    def take(self) -> list[Incoming]:
        events, self._events = self._events, []
        return events


R = TypeVar("R", bound=Run)


class RunTracker(Outbox, Generic[R]):
    """Progress within `progress_every` of the last is dropped, unless it brings a new note."""

    def __init__(self, progress_every: int = 0) -> None:
        super().__init__()
        self._progress_every = progress_every
        self._open: Recent[str, Recent[str, R]] = Recent()
        # When each run that may yet be retried is taken to have failed, and why.
        self._failing: dict[R, tuple[int, str]] = {}

    def __iter__(self) -> Iterator[R]:
        return iter([run for runs in self._open.values() for run in runs.values()])

    def runs_of(self, agent: str) -> list[R]:
        return list(self._open[agent].values()) if agent in self._open else []

    def get(self, agent: str, key: str) -> R | None:
        return self._open[agent].get(key) if agent in self._open else None

    def add(self, run: R) -> R:
        """Tracks a run without telling the office, which may know of it already."""
        if run.agent not in self._open:
            self._open[run.agent] = Recent()
        self._open[run.agent][run.key] = run
        return run

    def start(self, run: R, parent: str = "", note: str = "") -> R:
        run.reported_at, run.note = self.now, note
        self.send(run.agent, "run.started", run=run.id, parent=parent, note=note)
        return self.add(run)

    def progress(self, run: R, note: str = "") -> None:
        is_recent = 0 <= self.now - run.reported_at < self._progress_every
        if not is_recent or note not in ("", run.note):
            run.reported_at, run.note = self.now, note or run.note
            self.send(run.agent, "run.progressed", run=run.id, note=note)

    def forget(self, run: R) -> None:
        """Stops tracking a run without telling the office."""
        self._failing.pop(run, None)
        if self.get(run.agent, run.key) is run:
            del self._open[run.agent][run.key]

    def end(self, run: R, event: str, note: str = "") -> None:
        """The office withdraws the waits that were asked through `ask`."""
        self.forget(run)
        self.send(run.agent, event, run=run.id, note=note)

    def ask(self, run: R, kind: WaitKind, wait: str, **data: object) -> None:
        run.waits[wait] = kind
        self.send(run.agent, kind.begins, **{kind.field: wait}, run=run.id, **data)

    def answer(self, run: R, wait: str, approved: bool | None = None, by: str = "") -> None:
        """Does nothing unless the run has that wait."""
        if kind := run.waits.pop(wait, None):
            self.resolve(run.agent, kind, wait, approved, by)

    def answer_all(self, run: R) -> None:
        for wait in list(run.waits):
            self.answer(run, wait)

    def resolve(
        self, agent: str, kind: WaitKind, wait: str, approved: bool | None = None, by: str = ""
    ) -> None:
        """Ends a wait, whether or not a tracked run has it."""
        decision = {"approved": approved, "by": by} if kind == APPROVAL else {}
        self.send(agent, kind.ends, **{kind.field: wait}, **decision)

    def fail_later(self, run: R, grace: int, note: str) -> None:
        self._failing[run] = self.now + grace, note

    def cancel_failure(self, run: R) -> bool:
        """Says whether the run was about to fail."""
        return self._failing.pop(run, None) is not None

    @property
    def deadline(self) -> float:
        return min((due for due, _ in self._failing.values()), default=NEVER)

    def overdue(self, until: float) -> Iterator[tuple[R, str]]:
        """Yields each run whose grace ends by `until`, with its note, and moves `now` there."""
        for run, (due, note) in sorted(self._failing.items(), key=lambda item: item[1]):
            if due <= until:
                self.now = max(self.now, due)
                yield run, note
