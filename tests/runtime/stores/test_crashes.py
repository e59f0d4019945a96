"""Real processes, killed at random moments. STATEMACHINE_KILLS sets how often."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from statemachine import Engine, ManualClock
from tests.runtime.stores.crash_worker import PULSE
from tests.runtime.stores.database import Postgres
from tests.support import ROOT

KILLS = int(os.environ.get("STATEMACHINE_KILLS", "15"))


class Worker:
    def __init__(self, store, name, program="crash_worker"):
        self.name, self.acknowledged, self.pid = name, -1, None
        command = [sys.executable, "-m", f"tests.runtime.stores.{program}", store, name]
        self._parent = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self._parent.communicate()

    def start(self):
        """It sends again whatever was not acknowledged, as a careful sender would."""
        print(self.acknowledged + 1, file=self._parent.stdin, flush=True)
        self.pid = self._until("pid")

    def progress(self, events=1):
        for _ in range(events):
            self._until("ack")

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self._until("dead")
        self.pid = None

    def _until(self, wanted):
        while True:
            word, number = self._parent.stdout.readline().split()
            self.acknowledged = int(number) if word == "ack" else self.acknowledged
            if word == wanted:
                return int(number)
            assert word == "ack", "the worker died by itself"


def kill_at_random(worker, chance, between=lambda: None):
    for _ in range(KILLS):
        between()
        worker.start()
        # Some kills land while the store is being opened, and the rest amid events and timers.
        worker.progress(chance.choice([0, 1, 1, 20]))
        time.sleep(chance.random() * 0.03)
        worker.kill()


def check_nothing_lost_or_doubled(store, workers):
    with Engine(PULSE, store=store, clock=ManualClock(time.time() + 60)) as engine:
        agents = [snapshot.agent for snapshot in engine.snapshots()]
        ids = [entry.id for entry in engine.journal() if entry.event]
        assert (
            len(ids) == len(set(ids)) == sum(engine.variables(agent)["beats"] for agent in agents)
        )
        for worker in workers:
            assert worker.acknowledged > 0
            assert {f"{worker.name}-{n}" for n in range(worker.acknowledged + 1)} <= set(ids)
        for agent in agents:
            history, counts = engine.history(agent), engine.variables(agent)
            assert [snapshot.seq for snapshot in history] == list(
                range(1, engine.snapshot(agent).seq + 1)
            )
            assert (
                counts["armed"]
                == counts["fired"]
                == sum(item.event == "after.tense" for item in history)
            )
        return [(snapshot.agent, snapshot.seq) for _, snapshot in engine.feed(limit=10**9)]


def test_a_killed_process_loses_and_doubles_nothing(durable):
    with Worker(durable, "only") as worker:
        kill_at_random(worker, random.Random(1))
    check_nothing_lost_or_doubled(durable, [worker])


def test_one_of_three_workers_is_killed_while_a_reader_follows_the_feed(postgres):
    url, followed, cursor, chance = postgres.new_database(), [], 0, random.Random(2)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(url, name)) for name in "xyz"]
        for worker in workers[1:]:
            worker.start()
        reader = stack.enter_context(Engine(PULSE, store=url, clock=ManualClock()))

        def follow():
            nonlocal cursor
            news = reader.feed(cursor, limit=10**9)
            followed.extend((snapshot.agent, snapshot.seq) for _, snapshot in news)
            cursor = news[-1][0] if news else cursor

        kill_at_random(workers[0], chance, between=follow)
        for worker in workers[1:]:
            worker.progress(2)
            worker.kill()
        feed = check_nothing_lost_or_doubled(url, workers)
        follow()
    assert followed == feed
    for agent in {agent for agent, _ in feed}:
        numbers = [seq for name, seq in feed if name == agent]
        assert numbers == list(range(1, len(numbers) + 1))


def test_workers_carry_on_across_a_database_crash(postgres):
    # A server of its own, since other tests share that one.
    with Postgres() as server, ExitStack() as stack:
        url = server.new_database()
        workers = [stack.enter_context(Worker(url, name)) for name in "xy"]
        for worker in workers:
            worker.start()
        for _ in range(max(2, KILLS // 10)):
            for worker in workers:
                worker.progress(100)
            server.stop()
            server.start()
        with Engine(PULSE, store=url, clock=ManualClock()) as engine:
            stored = sum(entry.event is not None for entry in engine.journal())
        for worker in workers:
            # More than were stored at the last restart, so some were sent after it.
            worker.progress(stored + 10 - worker.acknowledged)
            worker.kill()
        check_nothing_lost_or_doubled(url, workers)
