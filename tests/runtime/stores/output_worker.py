"""A sender or a consumer of outputs that timers emit."""

import os
import threading
import time

from statemachine import Engine
from tests.runtime.bell import BELL
from tests.runtime.stores.restarting import acknowledge, fork_for_each_line, send_concurrently
from tests.support import machine

QUICK_BELL = machine(BELL.replace("60s", "3ms"))


def send(engine, first):
    def wind(number):
        engine.send(f"agent{number % 5}", "wind", id=number)
        time.sleep(0.002)

    send_concurrently(wind, first)


def consume(engine, path):
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def act(step):
        for output in step.outputs:
            os.write(file, f"{output.to_json()}\n".encode())
        acknowledge(step.cursor)

    engine.consume("mail", act)
    threading.Event().wait()


def work(store, role, first):
    engine = Engine(QUICK_BELL, store=store)
    send(engine, first) if role == "sender" else consume(engine, role)


if __name__ == "__main__":
    fork_for_each_line(work)
