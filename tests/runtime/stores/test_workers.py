"""Engines that share a store: after a fork, and across an edit that one of them made."""

import subprocess
import sys

import pytest

from statemachine import Engine, ManualClock, StepError
from tests.runtime.bell import BELL
from tests.support import ROOT, Agent, machine

FORKING = """
import os, sys
from statemachine import Engine
from tests.runtime.bell import BELL
from tests.support import machine

engine = Engine(machine(BELL), store=sys.argv[1])
assert engine.consume("mail", lambda step: None).wait(20)
engine.send("first", "wind")
closed, tell = os.pipe()
children = []
for name in "xy":
    if not (child := os.fork()):
        engine.send(f"{name}-early", "wind")
        os.read(closed, 1)
        engine.send(f"{name}-late", "wind")
        os._exit(not engine.consume("mail", lambda step: None).wait(20))
    children.append(child)
engine.send("second", "wind")
engine.close()
os.write(tell, b"..")
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


def test_what_a_forked_child_acknowledges_is_stored(durable):
    subprocess.run([sys.executable, "-c", FORKING, durable], cwd=ROOT, check=True, timeout=100)
    with Engine(machine(BELL), store=durable, clock=ManualClock()) as engine:
        assert [snapshot.agent for snapshot in engine.snapshots()] == [
            "first", "second", "x-early", "x-late", "y-early", "y-late",
        ]  # fmt: skip


INHERITING = """
import os, signal, sys
from tests.runtime.bell import BELL
from tests.support import Agent

bell = Agent(BELL, store=":memory:")
consumer = bell.engine.consume("mail", lambda step: None)
# As if the consumer's thread held this lock at the fork.
consumer._woken._cond.acquire()
if not (child := os.fork()):
    signal.alarm(20)
    bell.send("wind")
    has_read = consumer.wait()
    bell.engine.close()
    os._exit(has_read)
os._exit(bool(os.waitpid(child, 0)[1]))
"""


def test_a_forked_child_never_waits_for_its_parents_consumer():
    subprocess.run([sys.executable, "-c", INHERITING], cwd=ROOT, check=True)


EXPLAINING = """
import os, signal, threading
from tests.support import Agent, machine

inside, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)
text = '''
    functions: {slow: {args: {}, returns: bool}}
    events: {go: {}}
    states: {a: {transitions: [{on: go, when: slow(), to: a}]}}
'''

def slow():
    if threading.current_thread() is not threading.main_thread():
        inside.set()
        forking.wait()
    return False

result = Agent(machine(text, slow=slow)).send("go")
threading.Thread(target=result.explain).start()
assert inside.wait(20)
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(not result.explain().attempts)
os._exit(bool(os.waitpid(child, 0)[1]))
"""


def test_a_child_forked_while_another_thread_explains_can_explain():
    subprocess.run([sys.executable, "-c", EXPLAINING], cwd=ROOT, check=True)


def test_a_worker_takes_up_anothers_definition_before_it_refuses_an_event(durable):
    bell = Agent(BELL, store=durable)
    with bell.engine, Engine(machine(BELL.replace("wind", "crank")), store=durable, swap=True):
        assert bell.send("crank").snapshots[0].state == "wound"


def job(function):
    text = """
        functions: {NAME: {args: {n: int}, returns: int}}
        vars: {cost: int}
        events: {start: {}}
        states:
          idle: {transitions: [{on: start, to: busy}]}
          busy: {transitions: [{after: 1m, do: ["cost = NAME(2)"], to: done}]}
          done: {}
    """
    return machine(text.replace("NAME", function), **{function: lambda n: len(function) * n})


def test_an_upgrade_that_renames_a_function_drops_no_due_timer(durable):
    clock = ManualClock()
    with Engine(job("old"), clock=clock, store=durable) as engine:
        engine.send("a", "start")
    clock.advance("10m")
    with Engine(job("newer"), clock=clock, store=durable) as engine:
        done = engine.snapshot("a")
        assert (done.state, done.updated_at.minute) == ("done", 1)
        assert engine.variables("a") == {"cost": 10}


def test_a_swap_fires_due_timers_with_the_functions_that_they_had(store):
    with Engine(job("old"), clock=ManualClock(600), store=store) as engine:
        engine.send("a", "start", at=0)
        engine.swap(job("newer"))
        assert engine.variables("a") == {"cost": 6}


def test_a_worker_that_lacks_a_function_leaves_the_timer_to_one_that_has_it(durable):
    old = Agent(job("old"), store=durable)
    with (
        old.engine,
        Engine(job("newer"), clock=(clock := ManualClock()), store=durable, swap=True) as new,
    ):
        old.send("start")
        old.wait("1h")
        old.wait("1h")
        [said] = old.errors
        assert "no Python function is bound to 'newer'" in str(said)
        with pytest.raises(StepError):
            old.send("start")
        clock.advance_to(old.clock.now)
        assert (new.snapshot("a").state, old.vars) == ("done", {"cost": 10})
