"""The one driver: takes agents through due timers, an event, and the messages that follow.

The engine commits what `advance` returns, and every tool reads it. `step.py` has the rules of one
step; these are the rules for a sequence of steps:

1. A family is a root agent with its descendants. Before an agent gets an event or a message, the
   family's due timers fire, in order of deadline and then of agent id.
2. An agent that does not exist is started first. Only a parent can start a child.
3. After each step, that agent's timers of no length fire, which releases its deferred events.
4. Messages are delivered in the order in which they were sent, until there are none.
5. An event is all or nothing, with the messages that it causes: a failure raises StepError.
6. So is a timer, but it has no caller. A failed timer is dropped, as a step with an `error`, and a
   child's parent hears `error.invoke.ID`. The other timers go on.
7. A refused command is a step, and changes nothing.
"""

import heapq
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple, cast

from statemachine import limits
from statemachine.errors import (
    BusyError,
    DamagedAgentError,
    InputError,
    StateMachineError,
    StepError,
    quoted,
)
from statemachine.kernel.agents import Agents, AgentStep, Progress, Sent
from statemachine.kernel.codegen.compiler import UnboundFunctionError
from statemachine.kernel.mail import Message, addressed
from statemachine.kernel.names import check_name
from statemachine.kernel.state import NO_DATA, AgentState, Data, Pending
from statemachine.kernel.step import ChildKernel, Kernel

# Each receiver with overdue timers costs a few stack frames. Past this, they fire as in rule 3.
_NESTED_FAMILIES = 20


class CatchUpError(InputError):
    """More timers are due before an event than the budget allows."""


def advance(
    agents: Agents, event: Sent | None, now: int, budget: float = limits.CATCH_UP
) -> Progress:
    """Gives the steps up to `now`, and the new states. It changes nothing, not even `agents`.

    With no event, it fires the timers of `agents.states` and their families, and stops early once
    `budget` of them have fired. With an event, it raises CatchUpError instead.
    """
    if event is None:
        run = _Run(agents, budget)
        postponed = run.fire_timers(agents.states, now)
        return Progress(run.steps, run.states, None, run.fired, postponed)
    state, own = agents.get(event.agent), None
    if state and event.event and state.deadline > now >= state.now and not agents.kernel.children:
        # Rules 1 and 2 have nothing to do. Most often, neither have the others.
        own = _step(state, event, now, None)
        new = own.state
        if new.deadline > now and not (new.mail or new.refusal):
            return Progress([own], {event.agent: new}, own)
    run = _Run(agents, budget)
    own = run.apply(event, now, own)
    return Progress(run.steps, run.states, own, run.fired)


def advance_alone(
    state: AgentState,
    now: int,
    event: str | None = None,
    data: Data = NO_DATA,
    budget: float = limits.CATCH_UP,
) -> tuple[AgentState, list[AgentStep]]:
    """`advance` for one agent, with its mail left undelivered. Gives its new state and steps."""
    agents = Agents(Kernel.of(state), {"": state}, delivers_mail=False)
    progress = advance(agents, None if event is None else Sent("", event, data), now, budget)
    return progress.states.get("", state), progress.steps


def deliver_mail(agents: Agents, steps: list[AgentStep]) -> Progress:
    """Applies rule 4 to steps that an edit made, whose states `agents` already has."""
    run = _Run(agents, limits.CATCH_UP)
    run.steps += steps
    _Delivery(run, 0).run()
    return Progress(run.steps, run.states)


def next_timer(agents: Agents, agent: str, failure: StepError | None = None) -> Progress:
    """Fires only an agent's next timer or, given a `failure` such as a store's, drops it."""
    run = _Run(agents, limits.CATCH_UP)
    if failure:
        run.drop_timer(agent, failure)
    else:
        run.fire_with_mail(agent, only_one=True)
    return Progress(run.steps, run.states)


def _step(before: AgentState, sent: Sent, now: int, sender: str | None) -> AgentStep:
    event, data = sent.event, sent.data
    state = before.configuration.kernel.step(before, event, data, now)
    has_snapshot = state.seq != before.seq
    return AgentStep(sent.agent, state, has_snapshot, event, data, sent.id, before, sender)


class _Letter(NamedTuple):
    sender: str
    at: int
    message: Message
    # How many messages led to this one.
    depth: int


class _Run:
    """The working state of one call: what has changed so far, and how to undo it."""

    __slots__ = ("_undo", "agents", "budget", "fired", "firing", "states", "steps")

    def __init__(self, agents: Agents, budget: float) -> None:
        self.agents, self.budget, self.fired = agents, budget, 0
        self.states: dict[str, AgentState] = {}
        self.steps: list[AgentStep] = []
        self._undo: list[tuple[str, AgentState | None]] = []
        # The agents whose events or timers are being delivered, outermost first.
        self.firing: tuple[str, ...] = ()

    def get(self, agent: str) -> AgentState | None:
        return self.states.get(agent) or self.agents.get(agent)

    def put(self, agent: str, state: AgentState) -> None:
        self._undo.append((agent, self.states.get(agent)))
        self.states[agent] = state

    def record(self, step: AgentStep) -> None:
        self.steps.append(step)
        if step.state.refusal is None:
            self.put(step.agent, step.state)

    def apply(self, sent: Sent, now: int, own: AgentStep | None) -> AgentStep | None:
        """`own` is the event's step, if it has been made already."""
        if own is None:
            state = self._ready(sent.agent, now)
            if sent.event is None:
                return None
            own = _step(state, sent, now, None)
        first = len(self.steps)
        self.take(own, now)
        self._deliver(sent.agent, first)
        return own

    def _ready(self, agent: str, now: int) -> AgentState:
        """Rules 1 and 2."""
        state = self.agents.get(agent)
        if self.agents.kernel.children or (state and state.deadline <= max(now, state.now)):
            self.catch_up(agent, now)
            state = self.get(agent)
        if state is None:
            first = len(self.steps)
            self.start(agent, now, None)
            self._deliver(agent, first)
            state = self.states[agent]
        return state

    def start(self, agent: str, now: int, sender: str | None) -> AgentState:
        if parent := self.agents.kernel.locate(agent).parent:
            raise InputError(f"there is no agent {quoted(agent)}; only {parent!r} can start it")
        self.record(AgentStep(agent, self.agents.kernel.start(now), True, sender=sender))
        return self.fire_own(agent, now)

    def take(self, step: AgentStep, now: int) -> None:
        """Records an event's step, and applies rule 3."""
        self.record(step)
        if step.state.deadline <= step.state.now:
            self.fire_own(step.agent, now)

    def catch_up(self, agent: str, now: int) -> None:
        """Rule 1."""
        state = self.get(agent)
        until = max(now, state.now) if state else now
        if postponed := self.fire_timers([agent], until):
            raise postponed[0]
        if self.fired >= self.budget and self._due([agent, *self.states], until):
            raise _too_many(agent)

    def fire_timers(self, agents: Iterable[str], until: int) -> tuple[StateMachineError, ...]:
        """Gives the reasons why any stay due, other than the budget."""
        queue = self._due(agents, until)
        postponed: dict[str, StateMachineError] = {}
        while queue and self.fired < self.budget:
            deadline, agent = heapq.heappop(queue)
            state = self.get(agent)
            if agent in postponed or state is None or state.deadline != deadline:
                continue
            changed = len(self._undo)
            try:
                self.fire_with_mail(agent)
            except (StepError, BusyError) as error:
                postponed[agent] = error
            for name in dict(self._undo[changed:]):
                if (deadline := self.states[name].deadline) <= until:
                    heapq.heappush(queue, (deadline, name))
        return tuple(postponed.values())

    def fire_own(self, agent: str, now: int) -> AgentState:
        """Fires an agent's due timers, and leaves their mail to the delivery in progress."""
        state = cast(AgentState, self.get(agent))
        while state.deadline <= now or state.deadline <= state.now:
            if self.fired >= self.budget:
                raise _too_many(agent)
            state = self._fire_instant(agent, state)
        return state

    def drop_timer(self, agent: str, error: StepError) -> None:
        """Rule 6. If the parent cannot take the news either, the timer is still dropped."""
        state = cast(AgentState, self.get(agent))
        mark = self._mark()
        step = AgentStep(agent, Kernel.of(state).abandon(state), False, error=error)
        self.record(step)
        try:
            self._deliver(agent, mark[1])
        except StepError:
            self._roll_back(mark)
            self.record(step)
        except BusyError:
            self._roll_back(mark)
            raise

    def _due(self, agents: Iterable[str], until: int) -> list[tuple[float, str]]:
        """A heap of the due agents in these agents' families."""
        names, kernel = set(agents), self.agents.kernel
        if kernel.children and self.agents.delivers_mail:
            for root in {kernel.locate(agent).root for agent in agents}:
                names.update(self.agents.due_in_family(root, until))
        due = []
        for name in names:
            try:
                state = self.get(name)
            except DamagedAgentError:
                continue
            if state and state.deadline <= until:
                due.append((state.deadline, name))
        heapq.heapify(due)
        return due

    def fire_with_mail(self, agent: str, *, only_one: bool = False) -> None:
        mark, budget = self._mark(), self.budget
        # The budget is looked at between timers, so that no slice ends inside a delivery.
        self.budget = self.fired + limits.CATCH_UP
        try:
            self._fire_instant(agent, cast(AgentState, self.get(agent)), only_one=only_one)
            self._deliver(agent, mark[1])
        except (StepError, CatchUpError, BusyError) as error:
            self._roll_back(mark)
            if isinstance(error, BusyError) or _lacks_function(error):
                raise
            if only_one:
                self.drop_timer(agent, StepError(str(error)))
            else:
                # Of several timers at one instant, only the one at fault may be dropped.
                self.fire_with_mail(agent, only_one=True)
        finally:
            self.budget = budget

    def _fire_instant(self, agent: str, first: AgentState, *, only_one: bool = False) -> AgentState:
        """Fires all that is due at the agent's deadline. If it raises, nothing has changed."""
        state, kernel = first, Kernel.of(first)
        steps = []
        for _ in range(limits.MICROSTEPS + len(first.pending)):
            try:
                new, error = kernel.expire(state), None
            except StepError as failure:
                if _lacks_function(failure):
                    raise
                new, error = kernel.abandon(state), failure
            if ending := None if error else _task_timed_out(kernel, state, new):
                steps.append(AgentStep(agent, new, new.seq != state.seq, ending.event, ending.data))
            elif new.seq != state.seq or new.outputs or new.mail or error:
                steps.append(AgentStep(agent, new, new.seq != state.seq, error=error))
            state = new
            if state.deadline > first.deadline or only_one:
                break
        else:
            cycle = " → ".join(dict.fromkeys(step.state.view.shows for step in steps[-100:]))
            cycle = cycle or first.view.shows
            error = StepError(f"timers with no delay keep firing forever, in the cycle {cycle}")
            state = kernel.abandon(first)
            steps = [AgentStep(agent, state, False, error=error)]
        self.fired += len(steps) or 1
        self.steps += steps
        self.put(agent, state)
        return state

    def _deliver(self, agent: str, first: int) -> None:
        """Rule 4, for the steps from the index `first` on."""
        if self.agents.kernel.sends_mail and self.agents.delivers_mail:
            outer, self.firing = self.firing, (*self.firing, agent)
            try:
                _Delivery(self, first).run()
            finally:
                self.firing = outer

    def _mark(self) -> tuple[int, int]:
        return len(self._undo), len(self.steps)

    def _roll_back(self, mark: tuple[int, int]) -> None:
        del self.steps[mark[1] :]
        while len(self._undo) > mark[0]:
            agent, state = self._undo.pop()
            if state is None:
                del self.states[agent]
            else:
                self.states[agent] = state


class _Delivery:
    """The messages that one event or timer causes, directly or through other messages."""

    def __init__(self, run: _Run, first: int) -> None:
        self._run, self._kernel = run, run.agents.kernel
        self._letters = deque[_Letter]()
        # The index of the first step whose mail has not been queued.
        self._unread, self._depth = first, 0
        # The children that a queued letter will start anew.
        self._starting = Counter[str]()

    def run(self) -> None:
        self._collect()
        for _ in range(limits.MESSAGES):
            if not self._letters:
                return
            self._hand_over(self._letters.popleft())
        if self._letters:
            raise self._endless(f"one event led to over {limits.MESSAGES:,} messages")

    def _collect(self) -> None:
        for step in self._run.steps[self._unread :]:
            mail = step.state.mail
            if step.error and self._kernel.locate(step.agent).parent:
                mail += (Message("error", data={"error": str(step.error)[: limits.ERROR_LENGTH]}),)
            for message in mail:
                message = message._replace(to=addressed(step.agent, message.to))
                if message.kind == "start":
                    self._starting[message.to] += 1
                self._letters.append(_Letter(step.agent, step.state.now, message, self._depth))
        self._unread = len(self._run.steps)

    def _endless(self, what: str) -> StepError:
        names = {step.agent for step in self._run.steps[-20:]}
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
        except (InputError, StepError, DamagedAgentError) as error:
            receiver = quoted(to or self._kernel.locate(sender).parent)
            what = f"{receiver} could not handle {event or f'the {kind}'} from {quoted(sender)}"
            raise StepError(f"{what}: {error}") from error.__cause__
        self._collect()

    def _send(self, letter: _Letter) -> None:
        sender, at, (_, to, event, data), _ = letter
        self._catch_up(check_name("an agent's id", to), at)
        run = self._run
        if run.get(to):
            state = run.fire_own(to, at)
        elif (root := run.get(self._kernel.locate(to).root)) and root.configuration.finished:
            # Pruning deletes an ended root's children, which would have done nothing with it.
            return
        else:
            state = run.start(to, at, sender)
        if event:
            checked = Kernel.of(state).intake.check_message(event, data or {}, sender)
            self._offer(state, Sent(to, event, checked), letter)

    def _offer(self, state: AgentState, sent: Sent, letter: _Letter) -> None:
        self._run.take(_step(state, sent, letter.at, letter.sender), letter.at)

    def _catch_up(self, receiver: str, at: int) -> None:
        """Another family's overdue timers succeed or fail by themselves, not with this message."""
        locate, firing = self._kernel.locate, self._run.firing
        roots = {locate(agent).root for agent in firing}
        if len(firing) < _NESTED_FAMILIES and locate(receiver).root not in roots:
            self._run.fire_timers([receiver], at - 1)
            # Their mail has been delivered.
            self._unread = len(self._run.steps)

    def _start(self, letter: _Letter) -> None:
        child = check_name("a child's name", letter.message.to)
        self._starting[child] -= 1
        kernel = cast(ChildKernel, self._kernel.locate(child).kernel)
        if old := self._run.get(child):
            # Drop the queued reports of the last child of this name. Only reports have no `to`.
            self._letters = deque(x for x in self._letters if x.sender != child or x.message.to)
            state = kernel.restart(old, letter.at)
        else:
            state = kernel.start(letter.at)
        self._run.record(AgentStep(child, state, True, sender=letter.sender))
        self._send(letter)

    def _cancel(self, letter: _Letter) -> None:
        child = letter.message.to
        if self._run.get(child) is None:
            return
        old = self._run.fire_own(child, letter.at)
        if old.configuration.finished:
            return
        if letter.message.event:
            self._send(letter)
        else:
            new = cast(ChildKernel, Kernel.of(old)).cancel(old, letter.at)
            self._run.record(AgentStep(child, new, new.seq != old.seq, sender=letter.sender))

    def _report(self, letter: _Letter) -> None:
        """Tells a parent of its child's output, failure or end."""
        child, at, (kind, _, output, data), _ = letter
        _, _, parent, invoke, item = self._kernel.locate(child)
        if not (invoke and parent and self._run.get(parent)):
            return
        state = self._run.fire_own(parent, at)
        self._collect()
        kernel = Kernel.of(state)
        if self._starting[child] or item not in (kernel.running(state, invoke) or ()):
            return
        if kind == "end":
            self._run.put(parent, state := kernel.without_child(state, invoke, item))
            if not kernel.running(state, invoke):
                self._offer(state, Sent(parent, f"done.invoke.{invoke.id}", {}), letter)
            return
        event = f"{invoke.id}.{output}" if kind == "output" else f"error.invoke.{invoke.id}"
        if event in kernel.definition.events:
            checked = kernel.intake.check_report(event, data or {}, item)
            self._offer(state, Sent(parent, event, checked), letter)


def _task_timed_out(kernel: Kernel, old: AgentState, new: AgentState) -> Pending | None:
    """The last attempt's timeout is logged as an event, since a replay runs no attempts."""
    if not (kernel.invocations.slots and old.pending):
        return None
    first = min(old.pending, key=lambda pending: pending.deadline)
    table = kernel.invocations
    is_ending = first.key in table.by_timer and first.event in table.by_ending
    # At one instant variables expire first, in a step of their own, which may cancel the task.
    is_alone = is_ending and not kernel.timers.expire_variables(old.successor(first.deadline))
    return first if is_alone and first not in new.pending else None


def _lacks_function(error: Exception) -> bool:
    return isinstance(error.__cause__, UnboundFunctionError)


def _too_many(agent: str) -> CatchUpError:
    return CatchUpError(
        f"the timers of {quoted(agent)} would fire over {limits.CATCH_UP:,} times to"
        " catch up; check the event's 'at', or wait until the engine has caught up"
    )
