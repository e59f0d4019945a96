"""A worker whose handler fails a third of the time, and notes each attempt that it is given."""

import os
import random
import sys
import threading
import time

from statemachine import Engine
from statemachine.runtime import leases
from tests.runtime.stores.restarting import fork_for_each_line
from tests.support import machine

JOB = machine("""
    events: {begin: {}, cancel: {}}
    vars: {result: "str?"}
    tasks: {work: {returns: str, timeout: 20s, attempts: 3, backoff: 10ms}}
    states:
      new: {transitions: [{on: begin, to: working}]}
      working:
        invoke: {id: job, task: work}
        transitions:
          - {on: done.invoke.job, to: done, do: [result = event.result]}
          - {on: error.invoke.job, to: failed}
          - {on: cancel, to: cancelled}
      done: {}
      failed: {}
      cancelled: {}
""")


def work(store, path, first):
    leases.LEASE_SECONDS, leases.RENEW_EVERY_SECONDS = 0.5, 0.1
    file, chance = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), random.Random()

    def handler(task):
        os.write(file, f"{task.agent} {task.attempt}\n".encode())
        time.sleep(chance.random() * 0.2)
        if chance.random() < 1 / 3:
            raise OSError("it failed")
        return str(task.attempt)

    engine = Engine(JOB, store=store)
    engine.handle("work", handler, concurrency=4)
    os.write(1, b"ack 0\n")
    threading.Event().wait()


if __name__ == "__main__":
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    fork_for_each_line(work)
