"""A sender and a consumer are killed at random. STATEMACHINE_KILLS sets how often."""

import json
import random
import time

from statemachine import Engine, ManualClock
from tests.runtime.bell import PATIENCE
from tests.runtime.stores.output_worker import QUICK_BELL
from tests.runtime.stores.test_crashes import KILLS, Worker


def test_every_output_of_a_timer_reaches_the_consumer_in_order(durable, tmp_path):
    chance, received = random.Random(3), tmp_path / "received.jsonl"
    with (
        Worker(durable, "sender", "output_worker") as sender,
        Worker(durable, str(received), "output_worker") as consumer,
    ):
        for _ in range(KILLS):
            sender.start(), consumer.start()
            # Some kills land while the store is being opened, and the rest amid steps and timers.
            if events := chance.choice([0, 1, 20, 20]):
                sender.progress(events), consumer.progress()
            for worker in chance.sample([sender, consumer], 2):
                time.sleep(chance.random() * 0.02)
                worker.kill()
    heard = [json.loads(line) for line in received.read_text().splitlines()]
    with Engine(QUICK_BELL, store=durable, clock=ManualClock(time.time() + 60)) as engine:
        counts = {item.agent: engine.variables(item.agent)["rung"] for item in engine.snapshots()}
        rest = engine.consume("mail", lambda step: heard.extend(map(dict, step.outputs)))
        assert rest.wait(PATIENCE)
        steps = engine.steps()
    assert {str(n) for n in range(sender.acknowledged + 1)} <= {step.id for step in steps}
    stored = [output.to_dict() for step in steps for output in step.outputs]
    assert len(stored) > KILLS
    for agent, rung in counts.items():
        numbers = [output["data"]["count"] for output in stored if output["agent"] == agent]
        assert numbers == list(range(1, rung + 1))
    # A restart may go back, but never leaps ahead.
    assert list(dict.fromkeys(map(json.dumps, heard))) == list(map(json.dumps, stored))
