"""The office machine's speed, memory for each agent, and how costs grow."""

import gc
import io
import os
import resource
import statistics
import time
import timeit
import tracemalloc

import structlog

from statemachine import Engine, ManualClock, load, render_svg
from statemachine.definition.loader import load_text
from tests.benchmarks.charts import CHARTS, CYCLE
from tests.benchmarks.engines.adapters import our_definition
from tests.benchmarks.figures import spread
from tests.benchmarks.traffic import rate


def office_rate(agents=1000, events=100_000, subscriber=None):
    clock = ManualClock()
    engine = Engine(load("office"), clock=clock)
    if subscriber:
        engine.subscribe(subscriber)
    return rate(engine, clock, agents, events)


def office_rates(**options):
    return spread(office_rate(**options) for _ in range(7))


def bytes_an_agent(definition, events, agents=10_000):
    clock = ManualClock("2026-03-02T09:00:00Z")
    engine = Engine(definition, clock=clock)
    gc.collect()
    tracemalloc.start()
    for number in range(agents):
        for event, data in events:
            engine.send(f"agent-{number}", event, data)
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return used / agents


def cost_by_agents():
    """The same thirteen events of every agent, so that only their number differs."""
    few = statistics.median(office_rate(1000, 12_000) for _ in range(15))
    many = office_rate(100_000, 1_200_000)
    print(f"cost of an event with 100,000 agents over that with 1,000: {few / many:.2f}")


def million_agents():
    clock = ManualClock()
    engine = Engine(load("office"), clock=clock)
    for number in range(1_000_000):
        engine.send(f"agent-{number}", "provider.degraded")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    started = time.process_time()
    clock.advance("10m")
    took = time.process_time() - started
    fired = sum(snapshot.state == "idle" for snapshot in engine.snapshots())
    print(f"a million office agents with a timer: {peak:.2f} GB; {fired:,} fired in {took:.0f} s")


def load_times():
    for count in (250, 500, 1000, 2000):
        states = "".join(
            f"  s{n}:\n    transitions: [{{on: go, when: x >= 0, to: s{(n + 1) % count}}}]\n"
            for n in range(count)
        )
        text = (
            "machine: m\nreasons: [r]\nreason: r\nevents: {go: {}}\nvars: {x: int}\nstates:\n"
            + states
        )
        took = min(
            timeit.repeat(
                lambda text=text: Engine(load_text(text)).send("a", "go"),
                timer=time.process_time,
                number=1,
                repeat=3,
            )
        )
        print(f"load and first event, {count:,} states: {took:.2f} s")


def frame_time():
    engine = Engine(load("office"), clock=ManualClock())
    snapshot = engine.send("alice", "run.started", {"run": "r1"}).snapshots[-1]
    render_svg(engine.definition, snapshot)
    took = timeit.timeit(
        lambda: render_svg(engine.definition, snapshot), timer=time.process_time, number=2000
    )
    print(f"a snapshot's diagram, once laid out: {took / 2:.2f} ms")


def logged_rate():
    with io.TextIOWrapper(io.FileIO(os.devnull, "w")) as sink:
        structlog.configure(
            processors=[structlog.processors.JSONRenderer()],
            logger_factory=structlog.WriteLoggerFactory(sink),
            cache_logger_on_first_use=True,
        )
        print(f"office, logging JSON lines: {office_rates()} events/s")
    structlog.reset_defaults()


def main():
    print(f"office: {office_rates()} events/s")
    print(f"office, with JSON: {office_rates(subscriber=lambda s: s.to_json())} events/s")
    logged_rate()
    nested = bytes_an_agent(our_definition(CHARTS["nested"]), [(event, None) for event in CYCLE])
    one_run = [("run.started", {"run": "r1"}), ("run.finished", {"run": "r1"})]
    print(
        f"a resting agent: {nested:,.0f} bytes nested, "
        f"{bytes_an_agent(load('office'), one_run):,.0f} office"
    )
    frame_time()
    load_times()
    cost_by_agents()
    million_agents()
