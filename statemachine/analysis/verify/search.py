"""A breadth-first search of every state that some events lead to.

A loose search lets any running timers run out at any time. That includes every real timing, so
what it cannot find cannot happen; but what it finds may need a timing that is impossible. An exact
search keeps each state's possible timings, and is much larger.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from statemachine.analysis.verify import zones
from statemachine.analysis.verify.claims import Claim, Step
from statemachine.analysis.verify.space import Choice, Key, Space
from statemachine.kernel.state import AgentState
from statemachine.simulation.samples import Stimulus

# A step of an exact search takes about as long as this many of a loose one.
_EXACT_COST = 4


@dataclass(eq=False, slots=True)
class Node:
    key: Key
    zone: zones.Zone | None
    parent: "Node | None"
    choice: Choice
    # The rest is kept only for `always_reachable`.
    expanded: bool = False
    after_event: "Iterable[Node]" = ()
    after_wait: "Iterable[Node | None]" = ()

    def path(self) -> list[Choice]:
        node, choices = self, []
        while node.parent:
            choices.append(node.choice)
            node = node.parent
        return choices[::-1]


@dataclass
class Findings:
    """`found` holds the shortest path to what each claim seeks. `bounds` are those it ran into."""

    exact: bool
    nodes: list[Node] = field(default_factory=list)
    steps: int = 0
    cut_short: bool = False
    # Whether a stray by itself changed anything. If so, waiting is not to be relied on.
    strayed: bool = False
    bounds: set[str] = field(default_factory=set)
    found: dict[Claim, list[Choice]] = field(default_factory=dict)
    judged: set[Claim] = field(default_factory=set)
    goals: dict[Claim, list[Node]] = field(default_factory=lambda: defaultdict(list))


class Search:
    def __init__(self, space: Space, claims: Iterable[Claim], *, exact: bool) -> None:
        self._space, self._findings = space, Findings(exact)
        self._open = list(claims)
        self._keeps_edges = any(claim.kind == "always_reachable" for claim in self._open)
        self._known: dict[Key, list[Node]] = {}
        self._waiting: deque[tuple[Node, AgentState]] = deque()
        self._effort = 0
        self._has_properties = any(claim.property for claim in self._open)

    def run(self, max_steps: int, progress: Callable[[Findings], None]) -> Findings:
        findings = self._findings
        self._arrive(self._space.start(), None, (), zones.NO_TIMERS if findings.exact else None)
        while self._waiting and self._has_questions() and not findings.cut_short:
            self._expand(*self._waiting.popleft(), max_steps)
            progress(findings)
        return findings

    def _has_questions(self) -> bool:
        return any(claim.property or not self._has_properties for claim in self._open)

    def _expand(self, node: Node, state: AgentState, max_steps: int) -> None:
        state, timers = self._space.settled(state)
        after_event: dict[Node | None, None] = {}
        after_wait: dict[Node | None, None] = {}
        for choice in self._space.choices(state, timers):
            self._effort += _EXACT_COST if node.zone else 1
            if self._effort > max_steps:
                self._findings.cut_short = True
                return
            zone = node.zone and zones.waited(node.zone, choice)
            if node.zone and not zone:
                continue
            reached = self._arrive(
                self._space.take(state, timers, choice), node, choice, zone, state
            )
            if not isinstance(choice, Stimulus) and choice and max(choice) < 0:
                # A step of strays alone is no way to a goal, since perhaps none is running.
                self._findings.strayed |= reached is None or reached.key != node.key
                continue
            (after_event if isinstance(choice, Stimulus) else after_wait)[reached] = None
        if self._keeps_edges:
            node.expanded = True
            node.after_event, node.after_wait = tuple(filter(None, after_event)), tuple(after_wait)

    def _arrive(
        self,
        step: Step,
        parent: Node | None,
        choice: Choice,
        zone: zones.Zone | None,
        earlier: AgentState | None = None,
    ) -> Node | None:
        """Judges a step, and gives the node that it led to: None if it failed."""
        findings, state = self._findings, step.after
        findings.steps += 1
        node, is_new = None, False
        if not step.error:
            key = self._space.key(state, earlier, parent.key if parent else ())
            zone = zone and zones.carried(zone, self._space.timers(state).values())
            node = self._find(key, zone)
            if is_new := node is None:
                node = self._add(Node(key, zone, parent, choice), state)
        for claim in self._open:
            if (is_new or claim.needs_step) and (sought := claim.sought(step)) is not None:
                findings.judged.add(claim)
                if sought and node and claim.kind == "always_reachable":
                    findings.goals[claim].append(node)
                elif sought:
                    findings.found[claim] = [*parent.path(), choice] if parent else []
                    self._open = [other for other in self._open if other is not claim]
        return node

    def _find(self, key: Key, zone: zones.Zone | None) -> Node | None:
        for node in self._known.get(key, ()):
            if zone is None or zones.within(zone, node.zone or ()):
                return node
            self._effort += 1
        return None

    def _add(self, node: Node, state: AgentState) -> Node:
        self._known.setdefault(node.key, []).append(node)
        self._findings.nodes.append(node)
        if bound := self._space.beyond_bounds(state):
            self._findings.bounds.add(bound)
        else:
            self._waiting.append((node, state))
        return node


def first_trap(nodes: list[Node], goals: list[Node]) -> Node | None:
    """The nearest state from which nothing at all leads to a goal, or out of what was searched."""
    hopeful = _attracted(
        nodes, [*goals, *(node for node in nodes if not node.expanded)], sure=False
    )
    return next((node for node in nodes if node not in hopeful), None)


def always_returns(nodes: list[Node], goals: list[Node]) -> bool:
    """Whether events and waiting reach a goal from everywhere, whichever timer runs out first."""
    certain = _attracted(nodes, goals, sure=True)
    return all(node in certain for node in nodes if node.expanded)


def _attracted(nodes: list[Node], goals: list[Node], *, sure: bool) -> set[Node]:
    sources: dict[Node | None, list[tuple[Node, bool]]] = defaultdict(list)
    doubts = {}
    for node in nodes:
        waits = list(node.after_wait)
        doubts[node] = len(waits) if sure else 1
        for target in node.after_event:
            sources[target].append((node, False))
        for outcome in waits:
            sources[outcome].append((node, True))
    reached, fresh = set(goals), list(dict.fromkeys(goals))
    while fresh:
        for source, by_waiting in sources[fresh.pop()]:
            doubts[source] -= by_waiting
            if source not in reached and (not by_waiting or doubts[source] == 0):
                reached.add(source)
                fresh.append(source)
    return reached
