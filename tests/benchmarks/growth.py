"""Each kind of work at two sizes. Ten times the work may cost fifteen times the time and memory."""

import gc
import random
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from statemachine import Engine, ManualClock, load
from tests.benchmarks.figures import spread

ROUNDS = 5
ALLOWED = 15
HEAD = """\
machine: growth
reasons: [asked]
reason: asked
undeclared_events: accept
events: {flip: {key: {type: str, default: none}}}
"""


def start(body, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "growth.yaml")
        path.write_text(HEAD + body)
        definition = load(path)
    clock = ManualClock()
    return Engine(definition, clock=clock, **options), clock


# Each of these prepares an engine and returns the work to measure. The work keeps its results, as
# a journal would, so the memory includes every state that it passed through.


def removing_agents(size):
    states = "{idle: {transitions: [{on: flip, to: busy}]}, busy: {}}"
    engine, _ = start(f"states: {states}", store=":memory:")
    agents = [f"team/{number}" for number in range(size)]
    for agent in agents:
        engine.send(agent, "flip", id="only")
    return lambda: [engine.remove(agent) for agent in agents]


def expiring_members(size):
    engine, clock = start(
        "vars: {recent: set}\nstates: {idle: {}}\n"
        "record: [{on: flip, do: 'recent.add(event.key, 1h)'}]"
    )

    def work():
        results = []
        for number in range(size):
            results.append(engine.send("one", "flip", {"key": f"key-{number}"}))
            clock.advance("10ms")
        clock.advance("2h")
        return results

    return work


def overlays(size):
    overlay = "{open: [{on: flip}], close: [{on: flip}]}"
    listed = "".join(f"  cover{number}: {overlay}\n" for number in range(size))
    engine, _ = start("states: {idle: {}}\noverlays:\n" + listed)
    return lambda: [engine.send("one", "flip") for _ in range(20)]


def parallel_regions(size, guard="", timer=""):
    """Events flip one region and all of them in turn, so most steps reach a new configuration."""
    regions = "".join(
        f"      region{n}: {{states: {{"
        f"down{n}: {{transitions: [{{on: [flip, flip{n}], {guard}to: up{n}}}{timer}]}},"
        f"up{n}: {{transitions: [{{on: [flip, flip{n}], {guard}to: down{n}}}{timer}]}}}}}}\n"
        for n in range(size)
    )
    engine, _ = start("states:\n  all:\n    type: parallel\n    states:\n" + regions)
    picks = random.Random(0).choices(range(size), k=150)
    return lambda: [engine.send("one", event) for n in picks for event in (f"flip{n}", "flip")]


def regions_with_guards_and_timers(size):
    return parallel_regions(size, "when: 'active(\"all\")', ", ", {after: 1h, to: all}")


KINDS = [
    (removing_agents, 400),
    (expiring_members, 300),
    (expiring_members, 1_000),
    (overlays, 30),
    (parallel_regions, 5),
    (parallel_regions, 20),
    (regions_with_guards_and_timers, 10),
]


def seconds(work):
    gc.collect()
    started = time.process_time()
    work()
    return time.process_time() - started


def megabytes(work):
    """The most that the work has allocated at one time."""
    gc.collect()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main():
    print("CPU time and peak memory at each size, and their ratios")
    for kind, size in KINDS:
        sizes = size, 10 * size
        times = [[seconds(kind(each)) for each in sizes] for _ in range(ROUNDS)]
        ratios = [large / small for small, large in times]
        quick, slow = (1000 * statistics.median(each) for each in zip(*times, strict=True))
        little, much = (megabytes(kind(each)) for each in sizes)
        is_over = max(statistics.median(ratios), much / little) > ALLOWED
        print(
            f"  {kind.__name__.replace('_', ' ')}, {size:,} and {10 * size:,}:",
            f"{quick:,.0f} and {slow:,.0f} ms, {spread(ratios, '.1f')} times;",
            f"{little:.2f} and {much:.2f} MB, {much / little:.1f} times",
            *[f"(over {ALLOWED})"] * is_over,
            flush=True,
        )
