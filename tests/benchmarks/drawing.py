"""The first chart of a machine, with its causes and its layouts, as the machine grows."""

import os

from statemachine import load, render_svg
from tests.diagram.test_geometry import tangle


def seconds(definition):
    """Of CPU, with that of the Graphviz process."""
    before = sum(os.times()[:4])
    render_svg(definition)
    return sum(os.times()[:4]) - before


def main():
    print(f"the office's first chart: {seconds(load('office')):.1f} s")
    for shape, groups in (
        ("flat", lambda count: 1),
        ("in groups of 10", lambda count: count // 10),
    ):
        small, large = (seconds(tangle(1, groups(n), n // groups(n))) for n in (50, 200))
        print(f"200 states, {shape}: {large:.1f} s, {large / small:.1f} times as long as 50")
