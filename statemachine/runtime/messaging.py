"""Delivers what agents ask of one another, in the transaction of the step that asked.

So a message cannot be lost, repeated or overtaken: the sender's step and the receiver's commit
together, or neither does.
"""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from statemachine import limits
from statemachine.errors import InputError, StepError, quoted
from statemachine.kernel.codegen.compiler import UnboundFunctionError
from statemachine.kernel.mail import Message, addressed
from statemachine.kernel.names import check_name
from statemachine.kernel.state import NEVER, AgentState, Data
from statemachine.kernel.step import ChildKernel, Kernel
from statemachine.runtime.batch import Batch, CatchUpError, Change
from statemachine.runtime.stores.base import Store


class _Letter(NamedTuple):
    sender: str
    at: int
    message: Message
    # How many messages led to this one.
    depth: int


class MessagingBatch(Batch):
    """Fetches from `store` the agents that messages go to. With none, `states` has them all."""

    __slots__ = ("_depth", "_is_busy", "_letters", "_read", "_starting", "_store")

    def __init__(
        self, kernel: Kernel, states: dict[str, AgentState], store: Store | None = None
    ) -> None:
        super().__init__(kernel, states)
        self._store, self._is_busy = store, False
        self._letters = deque[_Letter]()
        # How many changes have had their mail collected.
        self._read = self._depth = 0
        # The children that a waiting letter will start anew.
        self._starting = Counter[str]()

    def reach(self, agent: str, now: int) -> AgentState:
        if self._is_busy:
            return super().reach(agent, now)
        self._catch_up(agent, now)
        with self._delivering():
            self._admit(agent, now, None)
        return self.states[agent]

    def send(self, agent: str, event: str, data: Data, now: int, id_: str | None) -> AgentState:
        self.reach(agent, now)
        with self._delivering():
            return super().send(agent, event, data, now, id_)

    def deliver(self) -> None:
        """Delivers the mail of changes that were added from outside."""
        with self._delivering():
            pass

    def fire(
        self, until: float, each: float = NEVER, *, drops_failures: bool = True
    ) -> list[StepError]:
        """Like `Batch.fire`, but with no heap: one agent's timer may move another's deadline."""
        self._find_due_relatives(int(until))
        turns: dict[str, float] = {}
        stalled = []
        while self.allowance > 0:
            due = [(s.deadline, a) for a, s in self.states.items() if s.deadline <= until]
            if not (due := [item for item in due if turns.get(item[1], 0) < each]):
                break
            agent, left, first = min(due)[1], self.allowance, len(self.changes)
            turns[agent], self.allowance = turns.get(agent, 0) + 1, NEVER
            try:
                self.fire_instant(agent, drops_failures=drops_failures)
            except StepError as error:
                turns[agent] = NEVER
                stalled.append(error)
            self.allowance = left - max(1, len(self.changes) - first)
        return stalled

    def fire_instant(self, agent: str, *, drops_failures: bool = True) -> AgentState:
        if self._is_busy:
            return super().fire_instant(agent, drops_failures=drops_failures)
        states, first = self.states.copy(), len(self.changes)
        try:
            with self._delivering():
                super().fire_instant(agent, drops_failures=drops_failures)
        except StepError as error:
            self.states, self._read = states, first
            del self.changes[first:]
            if not drops_failures or isinstance(error.__cause__, UnboundFunctionError):
                raise
            state = states[agent] = Kernel.of(states[agent]).abandon(states[agent])
            self.changes.append(Change(agent, state, has_snapshot=False, error=error))
        return self.states[agent]

    def _catch_up(self, agent: str, now: int) -> None:
        if self._find(agent) is None:
            # A timer of its parent may be about to start it.
            self._find(self.kernel.locate(agent).root)
        if stalled := self.fire(now):
            raise stalled[0]
        if any(state.deadline <= now for state in self.states.values()):
            raise CatchUpError.of(agent)

    def _find_due_relatives(self, until: int) -> None:
        """The timers of parents and children fire in order, even after a time with no engine."""
        if self._store and self.kernel.children and (due := self._store.due(until)):
            roots = {self.kernel.locate(agent).root for agent in self.states}
            for agent in due:
                if self.kernel.locate(agent).root in roots:
                    self._find(agent)

    def _find(self, agent: str) -> AgentState | None:
        if agent not in self.states and self._store and (state := self._store.fetch(agent)):
            self.states[agent] = state
        return self.states.get(agent)

    def _admit(self, agent: str, now: int, sender: str | None) -> None:
        """Starts the agent if it is new, and fires its timers."""
        if self._find(agent) is None:
            if parent := self.kernel.locate(agent).parent:
                raise InputError(f"there is no agent {quoted(agent)}; only {parent!r} can start it")
            self._note(agent, self.kernel.start(now), None, sender)
        self.reach(agent, now)

    @contextmanager
    def _delivering(self) -> Iterator[None]:
        self._is_busy, self._depth = True, 0
        self._letters.clear()
        self._starting.clear()
        try:
            yield
            self._collect()
            for _ in range(limits.MESSAGES):
                if not self._letters:
                    break
                self._hand_over(self._letters.popleft())
            if self._letters:
                raise self._endless(f"one event led to over {limits.MESSAGES:,} messages")
        finally:
            self._is_busy = False

    def _collect(self) -> None:
        for change in self.changes[self._read :]:
            for message in change.state.mail:
                message = message._replace(to=addressed(change.agent, message.to))
                self._starting[message.to] += message.kind == "start"
                self._letters.append(_Letter(change.agent, change.state.now, message, self._depth))
        self._read = len(self.changes)

    def _endless(self, what: str) -> StepError:
        names = dict.fromkeys(change.agent for change in self.changes[-20:])
        return StepError(f"{what}, among {', '.join(map(quoted, sorted(names)))}")

    def _hand_over(self, letter: _Letter) -> None:
        if letter.depth >= limits.MESSAGE_CHAIN:
            raise self._endless(
                f"a chain of messages exceeded the limit of {limits.MESSAGE_CHAIN:,}"
            )
        self._depth = letter.depth + 1
        sender, _, (kind, to, event, _), _ = letter
        handlers = {"send": self._send, "start": self._start, "cancel": self._cancel}
        try:
            handlers.get(kind, self._report)(letter)
        except CatchUpError:
            raise
        except (InputError, StepError) as error:
            receiver = to or self.kernel.locate(sender).parent
            what = (
                f"{quoted(receiver)} could not handle {event or f'the {kind}'} from"
                f" {quoted(sender)}"
            )
            raise StepError(f"{what}: {error}") from error.__cause__
        self._collect()

    def _send(self, letter: _Letter) -> None:
        sender, at, (_, to, event, data), _ = letter
        self._admit(check_name("an agent's id", to), at, sender)
        if event:
            kernel = Kernel.of(self.states[to])
            checked = kernel.intake.check_message(event, data or {}, sender)
            self._step(to, event, checked, letter)

    def _start(self, letter: _Letter) -> None:
        child = check_name("a child's name", letter.message.to)
        self._starting[child] -= 1
        kernel = self.kernel.locate(child).kernel
        if old := self._find(child):
            # Drop the waiting reports of the last child of this name. Only reports have no `to`.
            self._letters = deque(x for x in self._letters if x.sender != child or x.message.to)
            state = cast(ChildKernel, kernel).restart(old, letter.at)
        else:
            state = kernel.start(letter.at)
        self._note(child, state, None, letter.sender)
        self._send(letter)

    def _cancel(self, letter: _Letter) -> None:
        child = letter.message.to
        if self._find(child) and not self.reach(child, letter.at).configuration.finished:
            if letter.message.event:
                self._send(letter)
            else:
                old = self.states[child]
                new = cast(ChildKernel, Kernel.of(old)).cancel(old, letter.at)
                self._note(child, new, old, letter.sender)

    def _report(self, letter: _Letter) -> None:
        """Tells a parent of its child's output or end."""
        child, at, (kind, _, output, data), _ = letter
        _, _, parent, invoke, item = self.kernel.locate(child)
        if not (invoke and parent and self._find(parent)):
            return
        old = self.reach(parent, at)
        self._collect()
        kernel = Kernel.of(old)
        if self._starting[child] or item not in (kernel.running(old, invoke) or ()):
            return
        if kind == "output":
            event = f"{invoke.id}.{output}"
            self._step(parent, event, kernel.intake.check_report(event, data or {}, item), letter)
        else:
            state = self.states[parent] = kernel.without_child(old, invoke, item)
            if not kernel.running(state, invoke):
                self._step(parent, f"done.invoke.{invoke.id}", {}, letter)

    def _step(self, agent: str, event: str, data: Data, letter: _Letter) -> None:
        old = self.states[agent]
        state = self.states[agent] = Kernel.of(old).step(old, event, data, letter.at)
        change = Change(agent, state, state.seq != old.seq, event, data, sender=letter.sender)
        self.changes.append(change)
        self.reach(agent, letter.at)

    def _note(
        self, agent: str, state: AgentState, old: AgentState | None, sender: str | None
    ) -> None:
        self.states[agent] = state
        self.changes.append(Change(agent, state, not old or old.seq != state.seq, sender=sender))


def batch_for(kernel: Kernel, states: dict[str, AgentState]) -> Batch:
    """A batch that holds every agent that there is."""
    return MessagingBatch(kernel, states) if kernel.talks else Batch(kernel, states)
