"""Proves an `always` or a `never` for all events together, with any values and any timing.

A step ends only when no eventless transition is enabled, so every state of an agent is such a
settled one. Three arguments are tried in turn: no settled state breaks the claim; no step from a
settled state does; no step does from the start or from where another step ends. Steps follow
`kernel/step.py`, but on the sets of `abstraction.py`.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import islice, product

from statemachine.analysis.verify.abstraction import ANY, COLLECTIONS, Abstraction, Cases, values_of
from statemachine.analysis.verify.claims import Condition, crossings
from statemachine.analysis.verify.cone import Cone, is_plain
from statemachine.analysis.verify.decisions import ALL, NO_ROOM, NONE, States, UnprovableError
from statemachine.definition.checking.properties import sendable_events, timer_events
from statemachine.definition.datatypes import BOOL
from statemachine.definition.deeds import WRITES, deeds
from statemachine.definition.model import Action, Definition, Term, Transition, matches
from statemachine.kernel.semantics.microstep import Microstep, Resolver
from statemachine.kernel.semantics.tree import StateNode
from statemachine.kernel.step import Kernel

# For each configuration, as its bits, the states that the variables may be in.
Flow = defaultdict[int, States]
Outcome = tuple[Microstep, list[Term]]
_MOST_CONFIGURATIONS = 500
_ROOM_FOR_A_STEP = 200
_UNTRACKED = "the property depends on values that induction does not track"
_RESULTS = {"clear": False, "start": "running", "stop": None, "discard": False}
_PHASE_CHANGES = {"pause": ("running", "paused"), "resume": ("paused", "running")}


def _flow() -> Flow:
    return Flow(lambda: NONE)


class Induction:
    def __init__(self, whole: Definition, claim: Condition, room: int) -> None:
        cone = Cone(whole, [claim], sendable := sendable_events(whole))
        self._claim, self._machine, self._read = claim, cone.definition, cone.influence.variables
        self._facts = Abstraction(kernel := Kernel(cone.definition), room)
        self._room = room
        self._tree, self._resolver = kernel.tree, Resolver(kernel.tree)
        self._microsteps, self._records = cache(self._resolved), cache(cone.records)
        self._candidates = cache(kernel.planner.candidates)
        self._steps = {name: e for name, e in whole.events.items() if e.origin != "raised"}
        self._steps |= timer_events(whole) | sendable
        self._expiring = [
            n for n, it in whole.variables.items() if it.type.kind in ("set", "timer")
        ]
        # What is kept only within a step: the terms that ask about it, and what it has raised.
        raised = {it.action.name for it in deeds(cone.definition) if it.action.op == "raise"}
        parts = (it for term, _ in claim.readings for it in term.walk() if values_of(it.type))
        self._notes = [it for it in parts if it.op in ("before", "moved", "emitted")]
        self._notes += (Term("raised", BOOL, name, value=name) for name in sorted(raised))

    def prove(self) -> None:
        """Raises UnprovableError, which does not mean that the claim is false."""
        claim, owner, known = self._claim, self._claim.property, self._settled()
        for note in self._notes:
            self._facts.cell(note, values_of(note.type))
        if not self._may_break(known):
            return
        if not all(is_plain(it) and it.kind != "final" for it in self._machine.states.values()):
            raise UnprovableError("it does not support final states or 'defer'")
        heard = (it for it in self._steps if matches(owner.on or ("*",), it))
        judged = [it for it in heard if not matches(owner.except_on, it)]
        start = self._started()
        if not (owner.on or claim.needs_past) and self._may_break(start):
            raise UnprovableError(_UNTRACKED)
        for depth in (1, 2):
            if depth == 2:
                known = self._stepped(known, list(self._steps), _flow())
                known.update({at: known[at] | states for at, states in start.items()})
            if not claim.needs_step:
                known.update({at: it & self._breach(at)[False] for at, it in known.items()})
            moved = self._stepped(known, judged, idle := _flow())
            if not self._may_break(moved) and not self._may_break(idle):
                return
        raise UnprovableError(_UNTRACKED)

    def _breach(self, active: int) -> Cases:
        claim, truth, bad = self._claim, self._facts.truth, self._claim.kind == "never"
        when, term = truth(claim.property.when, active), truth(claim.term, active)
        return {True: when[True] & term[bad], False: when[False] | term[not bad]}

    def _may_break(self, flow: Flow) -> bool:
        return any(states and states & self._breach(at)[True] for at, states in flow.items())

    def _settled(self) -> Flow:
        overlays = ([0, *_ways(it)] for it in self._tree.overlays if it.state.transitions)
        flow = _flow()
        for active in _sums([_ways(self._tree.root), *overlays]):
            flow[active] = ALL
            for rule in (it for chain in self._candidates(active, None) for it in chain):
                flow[active] &= self._facts.truth(rule.when, active)[False]
        return flow

    def _started(self) -> Flow:
        states, root = ALL, self._tree.root
        for name in sorted(self._read):
            item = self._machine.variables[name]
            value = bool(item.default) if item.type.kind in COLLECTIONS else item.default
            cases = ANY if self._facts.variable(name) is ANY else {value: ALL}
            states = self._facts.written(states, name, cases)
        assert root.state.initial
        self._take(root.bit, self._begun(root.bit, states), (root.state.initial,), flow := _flow())
        return self._settle(flow)

    def _begun(self, active: int, states: States) -> States:
        for note in self._notes:
            cases = self._facts.cases(note.args[0], active) if note.op == "before" else {False: ALL}
            states = self._facts.written(states, note, cases)
        return states

    def _stepped(self, known: Flow, events: list[str], idle: Flow) -> Flow:
        """Where these steps end. Those that change nothing go to `idle` instead."""
        if len(known) * len(events) * _ROOM_FOR_A_STEP > self._room:
            raise UnprovableError(NO_ROOM)
        flow, expiring, facts = _flow(), _flow(), self._facts
        due = [it for it in events if self._steps[it].origin == "expiry"]
        # An expiry that is not asked about may come in the same step as one that is.
        names = self._expiring if any(it.endswith(".expired") for it in due) else []
        waits = any(it.startswith("after.") for it in due)
        for active, states in ((at, self._begun(at, it)) for at, it in known.items() if it):
            idle[active] |= states if waits or self._machine.accepts_undeclared else NONE
            for event in (it for it in events if it not in due):
                ignored, heard = self._recorded(active, states, event)
                idle[active] |= ignored
                untaken = self._offer(active, heard, event, flow)
                flow[active] |= untaken
            for node in self._tree.each(active) if waits else ():
                for rule in (it for it in node.state.transitions if it.after):
                    self._take(active, states & facts.truth(rule.when, active)[True], (rule,), flow)
            # Any timers and sets expire together. Then some are recorded, and some offered.
            for name in (it for it in names if it in self._read):
                was = facts.variable(name)
                now = {"done": was["running"]} if "done" in was else {False: ALL, True: was[True]}
                states |= facts.written(states, name, now)
            for name in names:
                ignored, heard = self._recorded(
                    active, states | expiring[active], f"{name}.expired"
                )
                expiring[active] |= ignored | heard
        for name in names:
            for active, states in list(expiring.items()):
                self._offer(active, states, f"{name}.expired", expiring)
        flow.update({at: flow[at] | states for at, states in expiring.items()})
        return self._settle(flow)

    def _recorded(self, active: int, states: States, event: str) -> tuple[States, States]:
        """The states in which the event is ignored, and the rest once it has been recorded."""
        ignored = NONE
        for entry in (it for it in self._machine.ignore if matches(it.on, event)):
            test = self._facts.truth(entry.when, active)
            ignored, states = ignored | states & test[True], states & test[False]
        for entry in self._records(event):
            test = self._facts.truth(entry.when, active)
            states = self._done(active, states & test[True], entry.do) | states & test[False]
        return ignored, states

    def _settle(self, flow: Flow) -> Flow:
        """Raised events are taken in any order, and each any number of times."""
        seen, ends = _flow(), _flow()
        while flow:
            states = flow.pop(active := next(iter(flow)))
            if seen[active] | states is not seen[active]:
                seen[active] |= states
                quiet = settled = self._offer(active, states, None, flow)
                for note in (it for it in self._notes if it.op == "raised"):
                    waiting = self._facts.cells[note]
                    taking = self._facts.written(settled & waiting[True], note, ANY)
                    untaken = self._offer(active, taking, note.value, flow)
                    flow[active] |= untaken
                    quiet &= waiting[False]
                ends[active] |= quiet
        return ends

    def _offer(self, active: int, states: States, event: str | None, flow: Flow) -> States:
        """Adds to `flow` where the transitions lead, and gives the states that take none."""
        choices: dict[tuple[Transition, ...], States] = {(): states}
        for chain in self._candidates(active, event):
            for chosen, rule in product([it for it in choices if choices[it]], chain):
                test, key = self._facts.truth(rule.when, active), (*chosen, rule)
                choices[key] = choices.get(key, NONE) | choices[chosen] & test[True]
                choices[chosen] &= test[False]
        for chosen in (it for it in choices if it and choices[it]):
            self._take(active, choices[chosen], chosen, flow)
        return choices[()]

    def _resolved(self, active: int, chosen: tuple[Transition, ...]) -> list[Outcome]:
        """For whatever history may hold: the microstep, and the `moved` terms that hold of it."""
        resolver, nodes, found = self._resolver, self._tree.nodes, {}
        slots = self._tree.history_slots
        held = ({0, *(resolver.record(it, at) for at in _ways(it.parent or it))} for it in slots)
        asked = {
            it: [nodes[p].bit if p else 0 for p in it.value]
            for it in self._notes
            if it.op == "moved"
        }
        for history in _few(product(*held)):
            step = resolver.resolve(active, history, list(chosen))
            ways = product(
                asked.items(), crossings(resolver, active, history, step.taken * bool(asked))
            )
            moved = [it for (it, (a, b)), (out, into) in ways if (out & a, into & b) == (a, b)]
            found[step.exited, step.entered, *step.taken, *step.defaults, *moved] = step, moved
        return list(found.values())

    def _take(self, before: int, start: States, chosen: tuple[Transition, ...], flow: Flow) -> None:
        for step, moved in self._microsteps(before, chosen):
            tree, active, states = self._tree, before, start
            for node in reversed(tree.each(step.exited)):
                states, active = self._done(active, states, node.state.exit), active & ~node.bit
            states = self._done(active, states, (it for rule in step.taken for it in rule.do))
            for node in tree.each(step.entered):
                active |= node.bit
                defaults = (it for owner, rule in step.defaults if owner is node for it in rule.do)
                states = self._done(active, states, (*node.state.entry, *defaults))
            for note in moved:
                states = self._facts.written(states, note, {True: ALL})
            flow[active] |= states

    def _done(self, active: int, states: States, actions: Iterable[Action]) -> States:
        for action in (it for it in actions if states):
            if action.op == "if":
                test = self._facts.truth(action.args[0], active)
                then = self._done(active, states & test[True], action.then)
                states = then | self._done(active, states & test[False], action.otherwise)
            elif action.op == "for_each":
                while (more := states | self._done(active, states, action.then)) is not states:
                    states = more
            elif action.op in WRITES:
                if action.name in self._read:
                    states = self._changed(active, states, action)
            elif action.op not in ("raise", "emit", "send", "cancel"):
                raise UnprovableError(f"it does not support the action '{action.text}'")
            for note in (it for it in self._notes if it.value == action.name):
                if (action.op, note.op) in (("raise", "raised"), ("emit", "emitted")):
                    noted = self._facts.written(states, note, {True: ALL})
                    # `emitted` with a condition may stay false.
                    states = noted | states if note.args else noted
        return states

    def _changed(self, active: int, states: States, action: Action) -> States:
        cases: Cases = {_RESULTS.get(action.op, True): ALL}
        if action.op == "assign":
            is_collection = self._machine.variables[action.name].type.kind in COLLECTIONS
            evaluate = self._facts.truth if is_collection else self._facts.cases
            cases = evaluate(action.args[0], active)
        elif action.op in _PHASE_CHANGES:
            old, new = _PHASE_CHANGES[action.op]
            cases = dict(self._facts.variable(action.name))
            cases[new] |= cases.pop(old)
        elif action.op == "discard":
            cases[True] = self._facts.variable(action.name)[True]
        return self._facts.written(states, action.name, cases)


def _ways(node: StateNode) -> list[int]:
    """Every configuration of a state."""
    ways = list(map(_ways, node.children))
    inside = _sums(ways) if node.is_parallel else [it for some in ways for it in some]
    return [node.bit + it for it in inside or [0]]


def _sums(ways: list[list[int]]) -> list[int]:
    return list(map(sum, _few(product(*ways))))


def _few(ways: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    if len(found := list(islice(ways, _MOST_CONFIGURATIONS + 1))) > _MOST_CONFIGURATIONS:
        raise UnprovableError(f"there are more than {_MOST_CONFIGURATIONS} configurations")
    return found
