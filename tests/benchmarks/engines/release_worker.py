"""Answers each job with a rate: this tree's benchmark, run on the given tree's engine."""

# ruff: noqa: E402  The path decides which tree each import comes from.

import json
import sys
import time

sys.path.insert(0, sys.argv[1])
from statemachine import Engine, ManualClock, load

sys.path[0] = "."
import adapters

from tests.benchmarks import attention, stores, traffic
from tests.benchmarks.charts import CHARTS, CYCLE


def rate(events, store, chart=None, machine="office", batch=None, turn=None):
    if turn:
        return attention.rate([getattr(attention, turn)], count=events // 8)
    if store:
        return stores.store_rate(store, events, batch=batch, machine=machine, fsync=True)
    if chart is None:
        clock = ManualClock()
        return traffic.rate(Engine(load(machine), clock=clock), clock, 1000, events)
    send, _, _ = adapters.ours(CHARTS[chart])
    started = time.process_time()
    for event in CYCLE * (events // len(CYCLE)):
        send(event)
    return events / (time.process_time() - started)


for line in sys.stdin:
    print(rate(**json.loads(line)), flush=True)
