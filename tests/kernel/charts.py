"""Seeded random charts. Every exit, action and entry emits a word, to compare their order."""

import random
from dataclasses import dataclass, field

from statemachine.definition.loader import load_data

EVENTS = ["a", "b", "c", "c.x"]
# Raised events and eventless moves each use up fuel, so that every step ends.
FUEL = 6


@dataclass(eq=False)
class Move:
    name: str
    source: "State"
    targets: list
    on: str | None = None
    needs_active: "State | None" = None
    needs_parity: int | None = None
    raises: str | None = None
    reenter: bool = False

    @property
    def burns(self):
        return self.on is None or self.on.startswith("done") or self.on == "*"


@dataclass(eq=False)
class State:
    name: str
    kind: str
    parent: "State | None"
    order: int
    children: list = field(default_factory=list)
    histories: list = field(default_factory=list)
    moves: list = field(default_factory=list)
    initial: Move | None = None
    raises: str | None = None
    # A state that any of its actions looks at.
    watches: "State | None" = None

    def ancestors(self):
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def inside(self):
        return [s for child in self.histories + self.children for s in (child, *child.inside())]


class Chart:
    """With `rich`: parallel, history and final states, several targets, raised and eventless."""

    def __init__(self, seed, *, rich):
        self.random, self.rich, self.states = random.Random(seed), rich, []
        self.root = self._grow(None, "state", 0)
        self.real = [s for s in self.states[1:] if "history" not in s.kind]
        for state in self.states:
            self._wire(state)
        self.events = self.random.choices(EVENTS, k=14)

    def _chance(self, share):
        return self.random.random() < share

    def _grow(self, parent, kind, depth):
        state = State(f"s_{len(self.states)}", kind, parent, len(self.states))
        self.states.append(state)
        if kind == "parallel" or (kind == "state" and self._chance([1, 0.7, 0.45, 0.2, 0][depth])):
            if self.rich and parent and self._chance(0.4):
                memory = self.random.choice(["history", "deep_history"])
                state.histories.append(self._grow(state, memory, depth + 1))
            for index in range(self.random.randint(2, 3 if depth < 2 else 2)):
                child = "state"
                if self.rich and depth < 3 and self._chance(0.25):
                    child = "parallel"
                elif (
                    self.rich
                    and index
                    and kind == "state"
                    and self._chance(0.4 if parent else 0.05)
                ):
                    child = "final"
                state.children.append(self._grow(state, child, depth + 1))
        return state

    def _targets(self, pool):
        targets = [self.random.choice(pool)]
        for other in self.random.sample(pool, min(len(pool), 4 * self.rich)):
            if all(_side_by_side(other, target) for target in targets):
                targets.append(other)
        return targets

    def _wire(self, state):
        pick, rich = self.random.choice, self.rich
        if "history" in state.kind:
            pool = [s for s in state.parent.inside() if "history" not in s.kind]
            pool = pool if state.kind == "deep_history" else state.parent.children
            state.initial = Move(f"default {state.name}", state, self._targets(pool))
            return
        if state.kind == "state" and state.children:
            targets = self._targets(
                state.inside() if rich and self._chance(0.4) else state.children
            )
            state.initial = Move(f"initial {state.name}", state, targets)
        state.raises = pick(EVENTS) if rich and state.parent and self._chance(0.1) else None
        state.watches = pick(self.real)
        triggers = [*EVENTS, *EVENTS, "c.*", "*"]
        triggers += [None, "done.*", f"done.state.{state.name}"] * rich
        for index in range(0 if state.kind == "final" else self.random.randint(0, 2 + (not rich))):
            targets = self._targets(self.states[1:]) if self._chance(0.85) else []
            move = Move(f"move {state.name}/{index}", state, targets, pick(triggers))
            move.needs_active = pick(self.real) if self._chance(0.15) else None
            move.needs_parity = pick([0, 1]) if self._chance(0.25) else None
            move.raises = pick(EVENTS) if rich and self._chance(0.15) else None
            move.reenter = self._chance(0.3)
            state.moves.append(move)

    def definition(self):
        document = {
            "machine": "random",
            "reasons": ["r"],
            "reason": "r",
            "events": {event: {} for event in EVENTS},
            "undeclared_events": "accept" if self.rich else "refuse",
            "outputs": {"log": {"label": "str?", "value": "str?"}},
            "vars": {"fuel": {"type": "int", "initial": FUEL}, "count": "int"},
        }
        if self.rich:
            document["record"] = [{"on": "*", "do": [f"fuel = {FUEL}"]}]
        return load_data(document | self._written(self.root), "random.yaml")

    def _written(self, state):
        written = {} if state.kind == "state" else {"type": state.kind}
        if state.initial:
            key = "default" if "history" in state.kind else "initial"
            written[key] = {"to": [target.name for target in state.initial.targets]}
            written[key]["do"] = [_say(state.initial.name)] * self.rich
        if "history" in state.kind:
            return written
        if state.parent:
            seen = f" {{active('{state.watches.name}')}}"
            written["entry"] = [_say(f"enter {state.name}{seen}"), *_raise(state.raises)]
            written["exit"] = [_say(f"exit {state.name}{seen}")]
        if state.kind != "final":
            written["transitions"] = [self._written_move(move) for move in state.moves]
            written["states"] = {s.name: self._written(s) for s in state.histories + state.children}
        return written

    def _written_move(self, move):
        burns = self.rich and move.burns
        tests = ["fuel > 0"] * burns
        tests += [f"active('{move.needs_active.name}')"] if move.needs_active else []
        tests += [] if move.needs_parity is None else [f"count % 2 == {move.needs_parity}"]
        return {
            "on": [move.on] if move.on else [],
            "when": " and ".join(tests) or None,
            "to": [target.name for target in move.targets],
            "reenter": move.reenter,
            "do": [_say(move.name), "count += 1", *["fuel -= 1"] * burns, *_raise(move.raises)],
        }


def _side_by_side(one, other):
    """In separate regions of one parallel state. History stands for its parent."""
    one, other = (s.parent if "history" in s.kind else s for s in (one, other))
    shared = next(s for s in (one, *one.ancestors()) if s in (other, *other.ancestors()))
    return shared.kind == "parallel" and shared not in (one, other)


def _say(text):
    return {"emit": "log", "data": {"value": text}}


def _raise(event):
    return [{"if": "fuel > 0", "do": ["fuel -= 1", {"raise": event}]}] if event else []


def words(result):
    return [output.data["value"].lower() for output in result.outputs]
