"""Random pairs of guards: what `check` says of them must be so for every value that is tried."""

from itertools import product
from random import Random

import pytest

from statemachine.analysis.lint.linter import lint
from statemachine.kernel.step import Kernel
from tests.support import machine, rounds

VALUES = {
    "n": range(-1, 6),
    "m": (0, 1, 2, 3),
    "x": (0.0, 0.5, 1.0),
    "y": (0.0, 0.5, 1.0),
    "word": (None, "", "a", "b", "c"),
}
FIELDS = "n: int, m: {type: int, min: 0, max: 3}, x: float, y: float, word: 'str?'"
SIDES = [
    (("event.n", "event.m", "event.n + 1", "event.n - event.m"), ("event.m", "0", "2", "3")),
    (("event.x", "event.y", "event.n"), ("event.y", "event.x", "0.5", "1")),
]
WORDS = ("", " is None", " == 'a'", " != 'b'", " in ['a', 'b']", " == ''")


def random_guard(random, depth=2):
    if depth and random.random() < 0.7:
        parts = (random_guard(random, depth - 1) for _ in range(2))
        return f"{random.choice(('', 'not '))}({random.choice((' and ', ' or ')).join(parts)})"
    if random.random() < 0.3:
        return f"event.word{random.choice(WORDS)}"
    left, right = map(random.choice, random.choice(SIDES))
    return f"{left} {random.choice(('<', '<=', '==', '!=', '>=', '>'))} {right}"


@pytest.mark.parametrize("seed", range(rounds(4, 40)))
def test_a_rule_that_is_called_dead_is_never_taken(seed):
    random, dead = Random(seed), 0
    for _ in range(8):
        rules = "".join(
            f'\n      - {{on: go, when: "{random_guard(random)}", to: a}}' for _ in range(5)
        )
        definition = machine(
            f"events: {{go: {{{FIELDS}}}}}\nstates:\n  a:\n    transitions:{rules}"
        )
        kernel = Kernel(definition)
        start = kernel.start(0)
        taken = {
            definition.transitions[move.transition].place
            for values in product(*VALUES.values())
            for move in kernel.step(start, "go", dict(zip(VALUES, values, strict=True)), 0).moves
        }
        warned = {it.place for it in lint(definition) if it.kind in ("impossible", "shadowed")}
        assert not warned & taken, rules
        dead += len(warned)
    assert dead
