"""The engine against a plain reading of the algorithm in appendix D of the SCXML recommendation.

The reading shares no code with the kernel. It leaves the appendix in three marked places.
Set CHARTS to try more.
"""

import os
from collections import deque

from statemachine import Engine, ManualClock
from tests.kernel.charts import FUEL, Chart, words


def in_order(states):
    return sorted(states, key=lambda state: state.order)


def takes(pattern, event):
    if pattern is None or event is None:
        return pattern is event
    prefix = pattern.removesuffix("*")
    return pattern == event or (prefix != pattern and f"{event}.".startswith(prefix))


class Reading:
    def __init__(self, chart):
        self.root, self.active, self.memory = chart.root, set(), {}
        self.queue, self.trace = deque(), []
        self.fuel, self.count, self.running = FUEL, 0, True
        self.trace.append(chart.root.initial.name)
        self.enter({chart.root.initial: chart.root})
        self.settle()

    def send(self, event):
        self.trace, self.fuel = [], FUEL
        if self.running:
            self.microstep(self.select(event))
            self.settle()

    def leaves(self):
        return in_order(state for state in self.active if not state.children)

    def settle(self):
        while self.running:
            moves = self.select(None)
            if not moves and not self.queue:
                return
            self.microstep(moves or self.select(self.queue.popleft()))

    def holds(self, move):
        return (
            (self.fuel > 0 or not move.burns)
            and move.needs_active in (None, *self.active)
            and move.needs_parity in (None, self.count % 2)
        )

    def select(self, event):
        enabled = []
        for leaf in self.leaves():
            offered = (move for state in (leaf, *leaf.ancestors()) for move in state.moves)
            first = next((m for m in offered if takes(m.on, event) and self.holds(m)), None)
            if first and first not in enabled:
                enabled.append(first)
        kept = []
        for move in enabled:
            rivals = [other for other in kept if self.exits(move) & self.exits(other)]
            if all(rival.source in move.source.ancestors() for rival in rivals):
                kept = [other for other in kept if other not in rivals] + [move]
        return kept

    def effective(self, targets):
        found = []
        for target in targets:
            if "history" not in target.kind:
                found.append(target)
            else:
                found += self.memory.get(target) or self.effective(target.initial.targets)
        return found

    def domain(self, move):
        targets = self.effective(move.targets)
        candidates = [s for s in move.source.ancestors() if s.kind == "state"] or [self.root]
        # Departure: the language lets a parallel source stay active, as a compound one may.
        for state in candidates if move.reenter else [move.source, *candidates]:
            if all(state in target.ancestors() for target in targets):
                return state
        raise AssertionError(move.name)

    def exits(self, move):
        return self.active & set(self.domain(move).inside()) if move.targets else set()

    def microstep(self, moves):
        domains = {move: self.domain(move) for move in moves if move.targets}
        leaving = in_order({state for move in moves for state in self.exits(move)})[::-1]
        for state in leaving:
            for history in state.histories:
                pool = self.leaves() if history.kind == "deep_history" else state.children
                self.memory[history] = [s for s in pool if s in self.active and s in state.inside()]
        for state in leaving:
            self.note("exit", state)
            self.active.remove(state)
        for move in moves:
            self.trace.append(move.name)
            self.count += 1
            self.fuel -= move.burns
            self.raise_(move.raises)
        self.enter(domains)

    def enter(self, domains):
        self.entering, self.by_default, self.history_defaults = set(), set(), {}
        for move, self.bound in domains.items():
            self.add_all(move.targets, self.bound)
        for state in in_order(self.entering):
            self.active.add(state)
            self.note("enter", state)
            self.raise_(state.raises)
            self.trace += [state.initial.name] if state in self.by_default else []
            self.trace += self.history_defaults.get(state, [])
            if state.kind == "final":
                self.finish(state.parent)

    def add_all(self, targets, top):
        for target in targets:
            self.add_with_descendants(target)
        for target in self.effective(targets):
            for ancestor in target.ancestors():
                # Departure: for history, the appendix goes on to enter states it never left.
                if ancestor in (top, self.bound):
                    break
                self.entering.add(ancestor)
                self.add_regions(ancestor)
        if top is self.bound:
            self.add_regions(top)

    def add_with_descendants(self, state):
        if "history" in state.kind:
            if state not in self.memory:
                self.history_defaults[state.parent] = [state.initial.name]
            for target in self.effective([state]):
                self.add_with_descendants(target)
            return
        self.entering.add(state)
        if state.initial:
            self.by_default.add(state)
            self.add_all(state.initial.targets, state)
        self.add_regions(state)

    def add_regions(self, state):
        for region in state.children if state.kind == "parallel" else ():
            if not self.entering & {region, *region.inside()}:
                self.add_with_descendants(region)

    def finish(self, state):
        if state is self.root:
            self.running = False
            return
        self.queue.append(f"done.state.{state.name}")
        # Departure: the appendix stops at the first parallel state; the prose finishes them all.
        while (state := state.parent).kind == "parallel" and self.is_done(state):
            self.queue.append(f"done.state.{state.name}")

    def is_done(self, state):
        if state.kind == "parallel":
            return all(map(self.is_done, state.children))
        return any(child.kind == "final" and child in self.active for child in state.children)

    def note(self, verb, state):
        self.trace.append(f"{verb} {state.name} {state.watches in self.active}".lower())

    def raise_(self, event):
        if event and self.fuel > 0:
            self.fuel -= 1
            self.queue.append(event)


def test_exits_actions_and_entries_come_in_the_order_of_the_w3c_algorithm():
    compared = 0
    for seed in range(int(os.environ.get("CHARTS", 80))):
        chart = Chart(seed, rich=True)
        reading = Reading(chart)
        with Engine(chart.definition(), clock=ManualClock(0)) as engine:
            assert words(engine.start("a")) == reading.trace, seed
            for event in chart.events:
                reading.send(event)
                assert words(engine.send("a", event)) == reading.trace, (seed, event)
                leaves = [path.split(".")[-1] for path in engine.snapshot("a").configuration]
                assert leaves == [leaf.name for leaf in reading.leaves()], (seed, event)
                compared += len(reading.trace)
    assert compared > 1000
