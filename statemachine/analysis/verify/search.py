"""A breadth-first search of every state that some events lead to.

A loose search lets any running timers run out at any time. That includes every real timing, so
what it cannot find cannot happen; but what it finds may need a timing that is impossible. An exact
search keeps each state's possible timings, and is much larger.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

from statemachine.analysis.verify import zones
from statemachine.analysis.verify.claims import Claim, Observed
from statemachine.analysis.verify.space import Choice, Handle, Key, Space
from statemachine.kernel.state import AgentState
from statemachine.simulation.samples import Stimulus

# A step of an exact search takes about as long as this many of a loose one.
_EXACT_COST = 4


class Horizon(NamedTuple):
    """The paths to try. A search that narrows this can find a path, but proves nothing."""

    steps: float = inf
    waits: bool = True


@dataclass(eq=False, slots=True)
class Node:
    key: Key
    zone: zones.Zone | None
    parent: "Node | None"
    choice: Choice
    has_timer_due: bool
    depth: int
    # For each thing that a host can do, the states to which it may lead; None stands for a failure.
    # Waiting is one such thing. It is kept only for `always_reachable`, once the node is expanded.
    moves: "list[tuple[Node | None, ...]] | None" = None
    # The same for waiting until a calendar changes.
    calendar_moves: "Sequence[tuple[Node | None, ...]]" = ()

    def path(self) -> list[Choice]:
        node, choices = self, []
        while node.parent:
            choices.append(node.choice)
            node = node.parent
        return choices[::-1]


class Search:
    def __init__(
        self,
        space: Space,
        stimuli: Sequence[Stimulus],
        claims: Iterable[Claim],
        *,
        exact: bool,
        horizon: Horizon,
    ) -> None:
        self._space, self._stimuli, self._horizon = space, stimuli, horizon
        # A claim leaves this list once what it seeks is found. A caller may remove others.
        self.claims = list(claims)
        self.nodes: list[Node] = []
        self.steps = self.effort = 0
        # The shortest path to what each claim seeks.
        self.found: dict[Claim, list[Choice]] = {}
        # The bounds that it ran into, and whether a step had too many outcomes to try.
        self.bounds: set[str] = set()
        self.has_gaps = False
        self._goals: dict[Claim, list[Node]] = defaultdict(list)
        self._keeps_moves = any(claim.kind == "always_reachable" for claim in self.claims)
        self._known: dict[Key, list[Node]] = {}
        self._waiting: deque[tuple[Node, AgentState]] = deque()
        for start in space.starts():
            self._arrive(start, None, (), zones.NO_TIMERS if exact else None)

    @property
    def is_complete(self) -> bool:
        return not self._waiting

    def run(self, effort: int, limit: int) -> None:
        """Goes on until it has made this effort in all. It stops within a state only at `limit`."""
        while self._waiting and self.claims and self.effort < min(effort, limit):
            if self._expand(*self._waiting[0], limit):
                self._waiting.popleft()

    def first_trap(self, claim: Claim) -> Node | None:
        """The nearest state from which nothing leads to the goal, or out of what was searched."""
        unknown = (node for node in self.nodes if node.moves is None)
        may_reach = self._leading_to([*self._goals[claim], *unknown], surely=False)
        traps = (node for node in self.nodes if node not in may_reach)
        return next((node for node in traps if not node.has_timer_due), None)

    def always_returns(self, claim: Claim, *, by_calendars: bool = True) -> bool:
        """Whether a host can reach the goal from everywhere, whichever timer runs out first."""
        certain = self._leading_to(self._goals[claim], surely=True, by_calendars=by_calendars)
        return all(node in certain for node in self.nodes if node.moves is not None)

    def _expand(self, node: Node, state: AgentState, limit: int) -> bool:
        space = self._space
        state, timers = space.settled(state)
        moves: dict[tuple[Node | None, ...], None] = {}
        waits: dict[Node | None, None] = {}
        calendar_moves = []
        for stimulus in () if node.has_timer_due else self._stimuli:
            moves[self._try(node, state, timers, stimulus)] = None
            if self.effort > limit:
                return False
        # A calendar may change at any moment, so a host can wait for that as it can send an event.
        calendars = {index for index, timer in enumerate(timers) if space.is_calendar(state, timer)}
        for due in space.waits(state, timers if self._horizon.waits else []):
            reached = self._try(node, state, timers, due)
            if due and calendars.issuperset(due):
                calendar_moves.append(reached)
            else:
                waits |= dict.fromkeys(reached)
            if self.effort > limit:
                return False
        if self._keeps_moves:
            node.moves, node.calendar_moves = [*moves, tuple(waits)], calendar_moves
        return True

    def _try(
        self, node: Node, state: AgentState, timers: list[Handle], choice: Choice
    ) -> tuple[Node | None, ...]:
        space, zone = self._space, node.zone and zones.waited(node.zone, choice)
        self.effort += _EXACT_COST if node.zone else 1
        if node.zone and not zone:
            return ()
        if space.oracle is None:
            return (self._arrive(space.take(state, timers, choice), node, choice, zone, state),)
        steps = space.oracle.outcomes(partial(space.take, state, timers, choice))
        return tuple(self._arrive(step, node, choice, zone, state) for step in steps)

    def _arrive(
        self,
        step: Observed | None,
        parent: Node | None,
        choice: Choice,
        zone: zones.Zone | None,
        earlier: AgentState | None = None,
    ) -> Node | None:
        """Judges a step, and gives the node that it led to: None if it failed."""
        self.steps += 1
        if step is None:
            self.has_gaps = True
            return None
        node, is_new, state = None, False, step.after
        if not step.error:
            key = self._space.key(state, earlier, parent.key if parent else ())
            zone = zone and zones.carried(zone, self._space.timers(state).values())
            node = self._find(key, zone)
            if is_new := node is None:
                is_due = state.deadline <= 0 and 0 in self._space.timers(state).values()
                depth = parent.depth + 1 if parent else 0
                node = self._add(Node(key, zone, parent, choice, is_due, depth), state)
        for claim in self.claims:
            if (is_new or claim.needs_step) and claim.sought(step):
                if node and claim.kind == "always_reachable":
                    self._goals[claim].append(node)
                else:
                    self.found[claim] = [*parent.path(), choice] if parent else []
                    self.claims = [other for other in self.claims if other is not claim]
        return node

    def _find(self, key: Key, zone: zones.Zone | None) -> Node | None:
        for node in self._known.get(key, ()):
            if zone is None or zones.within(zone, node.zone or ()):
                return node
            self.effort += 1
        return None

    def _add(self, node: Node, state: AgentState) -> Node:
        self._known.setdefault(node.key, []).append(node)
        self.nodes.append(node)
        if bound := self._space.beyond_bounds(state):
            self.bounds.add(bound)
        elif node.depth < self._horizon.steps:
            self._waiting.append((node, state))
        return node

    def _leading_to(
        self, goals: list[Node], *, surely: bool, by_calendars: bool = True
    ) -> set[Node]:
        """The states that can reach a goal. If `surely`, every outcome of a move must do so."""
        moves = [(node, set(move)) for node in self.nodes for move in node.moves or ()]
        if by_calendars:
            moves += ((node, set(move)) for node in self.nodes for move in node.calendar_moves)
        sources: dict[Node | None, list[tuple[Node, set[Node | None]]]] = defaultdict(list)
        for move in moves:
            for outcome in move[1]:
                sources[outcome].append(move)
        reached, fresh = set(goals), list(set(goals))
        while fresh:
            for source, unsettled in sources[target := fresh.pop()]:
                unsettled.discard(target)
                if source not in reached and not (surely and unsettled):
                    reached.add(source)
                    fresh.append(source)
        return reached
