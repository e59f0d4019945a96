"""The step record, and its consumers, on every store."""

import queue
import threading

import pytest

from statemachine import Engine, InputError, PrunedError, StoreError
from statemachine.runtime import consumers
from tests.runtime.bell import BELL, PATIENCE
from tests.support import Agent


@pytest.fixture
def bell(store):
    agent = Agent(BELL, store=store)
    with agent.engine:
        yield agent


def ring(bell):
    bell.send("wind")
    bell.wait(60)


def test_a_step_holds_the_event_the_snapshot_and_the_outputs(bell):
    bell.engine.send("a", "say", {"text": "hello", "secret": "hunter2"}, id="x")
    ring(bell)
    start, said, wound, rung = steps = bell.engine.steps()
    assert said.to_dict() == {
        "cursor": 2, "agent": "a", "machine": "m", "at": "2026-03-02T09:00:00.000Z",
        "event": "say", "data": {"text": "hello"}, "id": "x", "snapshot": None, "outputs": [],
    }  # fmt: skip
    assert [step.snapshot for step in (start, wound, rung)] == bell.snapshots
    assert (rung.event, rung.outputs, rung.at) == (None, bell.outputs, bell.clock.now)
    assert bell.engine.steps(1, limit=2) == [said, wound]
    assert bell.engine.feed() == [(step.cursor, step.snapshot) for step in steps if step.snapshot]
    assert bell.engine.cursor() == rung.cursor


def test_a_pruned_cursor_is_told_where_to_resume_and_the_end_never_goes_back(bell):
    ring(bell)
    engine, end = bell.engine, bell.engine.cursor()
    engine.prune(2**33)
    assert (engine.cursor(), engine.steps(end), engine.steps()) == (end, [], [])
    bell.send("wind")
    for read in (engine.steps, engine.feed):
        with pytest.raises(PrunedError, match="after the cursor 1 were pruned") as told:
            read(1)
        assert (told.value.cursor, len(read(told.value.cursor))) == (end, 1)


def test_the_feed_misses_nothing_if_only_steps_with_no_snapshot_were_pruned(bell):
    bell.send("say", text="one")
    bell.send("say", text="two")
    bell.engine.prune(2**33)
    assert bell.engine.feed(1) == []


def test_a_reader_can_page_past_the_hole_of_a_late_event(bell):
    bell.engine.start("late", at=0)
    bell.send("wind")
    assert bell.engine.prune(1) == 1
    assert [step.cursor for step in bell.engine.steps(1)] == [3]


def test_a_consumer_resumes_where_it_stopped(bell):
    heard = []
    for _ in range(2):
        ring(bell)
        consumer = bell.engine.consume("mail", heard.append)
        ring(bell)
        assert consumer.wait(PATIENCE)
        consumer.stop()
    assert heard == bell.engine.steps()


def test_a_new_name_may_begin_at_the_end(bell):
    heard = []
    consumer = bell.engine.consume("mail", heard.append, after=bell.engine.cursor())
    bell.send("wind")
    assert consumer.wait(PATIENCE)
    assert [step.event for step in heard] == ["wind"]


@pytest.mark.parametrize("trouble", [OSError, SystemExit])
def test_a_consumer_that_raises_gets_the_same_step_again(bell, monkeypatch, trouble):
    monkeypatch.setattr(consumers, "FIRST_PAUSE_SECONDS", 0.001)
    tries, pauses = [], []

    def flaky(step):
        tries.append(step.cursor)
        if step.cursor == 2 and len(tries) < 5:
            pauses.append((consumer._pause, type(consumer.error)))
            raise trouble

    consumer = bell.engine.consume("mail", flaky)
    ring(bell)
    assert consumer.wait(PATIENCE)
    assert (tries, consumer.error) == ([1, 2, 2, 2, 2, 3], None)
    assert pauses == [(0.001, type(None)), (0.002, trouble), (0.004, trouble)]


def test_a_consumer_that_asks_for_time_has_its_cursor_stored_and_is_not_stuck(bell):
    offered = queue.Queue()

    def read(step):
        if step.outputs:
            offered.put((step.cursor, bell.engine.consumers()))
            raise consumers.NotYetError(0.01)

    ring(bell)
    consumer = bell.engine.consume("patient", read)
    offered.get(timeout=PATIENCE)
    assert offered.get(timeout=PATIENCE) == (3, {"patient": 2})
    assert consumer.error is None


def test_pruning_keeps_what_a_consumer_has_not_read_and_says_so(bell):
    consumer = bell.engine.consume("mail", lambda step: None)
    assert consumer.wait(PATIENCE)
    consumer.stop()
    ring(bell)
    assert (bell.engine.prune(2**33), len(bell.engine.steps())) == (1, 2)
    assert [str(error) for error in bell.errors] == [
        "pruning kept the steps that the consumer 'mail' has not read; run it, or remove it"
    ]
    consumer.remove()
    assert bell.engine.prune(2**33) == 2


def test_the_outputs_of_a_removed_agent_still_reach_a_consumer(bell):
    engine, heard = bell.engine, []
    engine.consume("mail", heard.append).stop()
    engine.send("a", "wind", id="x")
    bell.wait(60)
    steps = engine.steps()
    engine.remove("a")
    assert engine.feed() == []
    assert not engine.send("a", "wind", id="x").duplicate
    assert [snapshot.seq for snapshot in engine.history("a")] == [1, 2]
    consumer = engine.consume("mail", heard.append)
    assert consumer.wait(PATIENCE)
    consumer.stop()
    assert heard[:3] == steps
    engine.prune(0)
    assert len(engine.steps()) == 2


def test_one_worker_at_a_time_holds_a_name(durable):
    bell, heard = Agent(BELL, store=durable), queue.Queue()
    with bell.engine, Engine(bell.engine.definition, clock=bell.clock, store=durable) as other:
        first = bell.engine.consume("mail", lambda step: heard.put(("first", step.cursor)))
        assert first.wait(PATIENCE)
        second = other.consume("mail", lambda step: heard.put(("second", step.cursor)))
        other.send("a", "wind")
        assert second.wait(PATIENCE)
        first.stop()
        bell.wait(60)
        assert second.wait(PATIENCE)
    assert list(heard.queue) == [("first", 1), ("first", 2), ("second", 3)]


def test_a_stuck_consumer_holds_up_no_sender_and_no_other_consumer(bell):
    release, heard = threading.Event(), []
    stuck = bell.engine.consume("stuck", lambda step: release.wait(PATIENCE))
    other = bell.engine.consume("other", heard.append)
    ring(bell)
    assert (other.wait(PATIENCE), stuck.wait(0), len(heard)) == (True, False, 3)
    release.set()


def test_bad_arguments_are_named():
    engine = Agent(BELL, store=":memory:").engine
    with pytest.raises(InputError, match="a cursor must be an integer"):
        engine.steps("3")
    with pytest.raises(InputError, match="a consumer's name"):
        engine.consume("", print)
    with pytest.raises(InputError, match="needs a function"):
        engine.consume("mail", None)
    with pytest.raises(StoreError, match="keeps no history"):
        Agent(BELL).engine.consume("mail", print)
