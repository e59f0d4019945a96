"""Three workers on PostgreSQL are killed at random. STATEMACHINE_KILLS sets how often."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack

from statemachine import Engine, ManualClock
from tests.runtime.stores.council_worker import COUNCIL, ROLES, sit
from tests.runtime.stores.test_crashes import Worker

KILLS = int(os.environ.get("STATEMACHINE_KILLS", "6"))


def test_a_council_of_five_starts_each_child_once_and_joins_once(postgres):
    store, chance = postgres.new_database(), random.Random(5)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(store, name, "council_worker")) for name in "abc"]
        for worker in workers:
            worker.start()
        for _ in range(KILLS):
            victim = chance.choice(workers)
            # Some kills land while the store is being opened, and the rest amid a council.
            victim.progress(chance.choice([0, 1, 1]))
            time.sleep(chance.random() * 0.05)
            victim.kill(), victim.start()
        for worker in workers:
            worker.progress(), worker.kill()
    clock = ManualClock(time.time())
    with Engine(COUNCIL, store=store, clock=clock) as engine:
        councils = [item.agent for item in engine.snapshots() if item.machine == "council"]
        sit(engine, len(councils) - 1, chance)
        clock.advance("1m")
        steps, endings = engine.steps(), {name: engine.snapshot(name).reason for name in councils}
    print(f"{KILLS} kills, {len(councils)} councils, {len(steps)} steps")
    assert len(councils) > max(worker.acknowledged for worker in workers) >= 1
    children = [f"{name}/task/{role}" for name in councils for role in ROLES]
    starts = [step.agent for step in steps if step.snapshot and step.snapshot.state == "new"]
    assert Counter(starts) == Counter(councils + children)
    outputs = [output for step in steps for output in step.outputs]
    briefs = [output for output in outputs if output.output == "brief"]
    assert Counter(brief.agent for brief in briefs) == Counter(councils)
    told = Counter((output.agent, output.output) for output in outputs)
    heard = Counter((step.sender, step.event) for step in steps if step.machine == "council")
    for child in children:
        assert told[child, "dispatch"] == 1 + told[child, "lost"]
        assert heard[child, "task.accepted"] == told[child, "accepted"] <= 1
    for name, ending in endings.items():
        assert ending == ("deadline_passed" if int(name[1:]) % 3 == 2 else "all_answered")
