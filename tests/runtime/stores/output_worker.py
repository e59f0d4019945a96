"""A sender or a consumer of outputs that timers emit. Like `crash_worker`, it forks to restart."""

import itertools
import os
import sys
import threading
import time

from statemachine import Engine
from tests.runtime.bell import BELL
from tests.support import machine

QUICK_BELL = machine(BELL.replace("60s", "3ms"))


def send(engine, first):
    for number in itertools.count(first):
        engine.send(f"agent{number % 5}", "wind", id=number)
        os.write(1, f"ack {number}\n".encode())
        time.sleep(0.001)


def consume(engine, path):
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def act(step):
        for output in step.outputs:
            os.write(file, f"{output.to_json()}\n".encode())
        os.write(1, f"ack {step.cursor}\n".encode())

    engine.consume("mail", act)
    threading.Event().wait()


if __name__ == "__main__":
    store, role = sys.argv[1:]
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os.write(1, f"pid {os.getpid()}\n".encode())
            engine = Engine(QUICK_BELL, store=store)
            send(engine, int(line)) if role == "sender" else consume(engine, role)
        os.waitpid(child, 0)
        os.write(1, b"dead 0\n")
