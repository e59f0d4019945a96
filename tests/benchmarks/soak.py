"""A simulated week for 1,000 office agents, to show that memory levels off."""

import gc
import resource
import sys

from statemachine import Engine, ManualClock, load
from tests.benchmarks.traffic import rounds

AGENTS, MINUTES_APART = 1000, 4


def main():
    clock = ManualClock("2026-03-02T00:00:00Z")
    engine, traffic, sent = Engine(load("office"), clock=clock), rounds(AGENTS), 0
    engine.subscribe(lambda snapshot: snapshot.state)
    for day in range(1, 8):
        for _ in range(24 * 60 // MINUTES_APART):
            for agent, event, data in next(traffic):
                engine.send(agent, event, data)
            sent += AGENTS
            clock.advance(60 * MINUTES_APART)
        gc.collect()
        blocks = sys.getallocatedblocks()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"day {day}: {sent:,} events, {blocks:,} live blocks, peak {peak:.0f} MB")
