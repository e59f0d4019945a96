"""Workers are killed and frozen at random amid tasks. STATEMACHINE_TASKS sets how many."""

import os
import random
import signal
import time
from collections import defaultdict
from contextlib import ExitStack

from statemachine import Engine
from tests.runtime.stores.task_worker import JOB
from tests.runtime.stores.test_crashes import Worker

TASKS = int(os.environ.get("STATEMACHINE_TASKS", "60"))


def test_every_task_ends_exactly_once(durable, tmp_path):
    chance, noted = random.Random(5), tmp_path / "attempts"
    agents = [f"job{number}" for number in range(TASKS)]
    # For each cancelled agent, the attempt that could still be claimed just before.
    last_legal = {}
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(JOB, store=durable))
        count = 3 if "://" in durable else 2
        workers = [
            stack.enter_context(Worker(durable, str(noted), "task_worker")) for _ in range(count)
        ]
        for worker in workers:
            worker.start(), worker.progress()
        engine.send_all({"agent": agent, "event": "begin"} for agent in agents)
        give_up_at = time.monotonic() + 60 + TASKS
        while waiting := engine.tasks():
            assert time.monotonic() < give_up_at, waiting
            worker = chance.choice(workers)
            time.sleep(chance.random() * 0.3)
            if chance.random() < 0.6:
                worker.kill(), worker.start(), worker.progress()
            else:
                # For longer than its lease, so that it wakes with results that are stale.
                os.kill(worker.pid, signal.SIGSTOP)
                time.sleep(1.6)
                os.kill(worker.pid, signal.SIGCONT)
            agent = chance.choice(waiting).agent
            if (before := engine.send(agent, "cancel")._before) and before.view.shows == "working":
                (task,) = (value for value in before.values if isinstance(value, dict))
                last_legal[agent] = task["attempt"] - (task["phase"] != "running")
        steps = engine.steps()
        results = {agent: engine.variables(agent)["result"] for agent in agents}
    ends, attempts = defaultdict(list), defaultdict(list)
    for step in steps:
        if step.snapshot and step.snapshot.previous == "working":
            ends[step.agent].append(step.snapshot.state)
    for agent, attempt in map(str.split, noted.read_text().splitlines()):
        attempts[agent].append(int(attempt))
    assert [len(ends[agent]) for agent in agents] == [1] * TASKS
    endings = [step for step in steps if ".invoke." in (step.event or "")]
    assert len(endings) == len({step.agent for step in endings}) == TASKS - len(last_legal)
    for agent in agents:
        assert len(attempts[agent]) == len(set(attempts[agent])), "an attempt was claimed twice"
        if agent in last_legal:
            assert max(attempts[agent], default=0) <= last_legal[agent]
        elif ends[agent] == ["done"]:
            assert results[agent] == str(max(attempts[agent])), "a stale result was applied"
    assert sum(map(len, attempts.values())) > TASKS
