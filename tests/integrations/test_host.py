"""What a live source is given of the service."""

import asyncio

import pytest

from statemachine import Engine
from statemachine.integrations.host import Host
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming


@pytest.fixture
def host(office):
    with Engine(office, store=":memory:") as engine:
        yield Host(engine, engine.send_all, print)


def needs_after_a_return(host, *events):
    host.send(events)
    asyncio.run(host.restore_waits())
    host.engine.remove("a", keep_history=True)
    asyncio.run(host.restore_waits())
    assert host.engine.snapshots() == []
    host.engine.start("a")
    asyncio.run(host.restore_waits())
    return host.engine.snapshot("a").meta["needs"]


def test_a_deleted_agent_returns_with_only_the_waits_that_still_stand(host):
    hour_ago = real_time() - 3_600_000
    assert needs_after_a_return(
        host,
        Incoming("a", "approval.requested", {"approval": "lapsed"}, hour_ago),
        Incoming("a", "approval.requested", {"approval": "long", "expires_in": "2h"}, hour_ago),
        Incoming("a", "blocker.raised", {"blocker": "key"}, hour_ago, "an id"),
        Incoming("a", "question.asked", {"question": "answered"}),
        Incoming("a", "question.answered", {"question": "answered"}),
    ) == ["Blocked by: key", "Needs approval: long"]


def test_a_wait_that_its_runs_end_withdrew_does_not_return(host):
    assert needs_after_a_return(
        host,
        Incoming("a", "approval.requested", {"approval": "withdrawn", "run": "r1"}),
        Incoming("a", "approval.requested", {"approval": "open", "run": "r2"}),
        Incoming("a", "run.aborted", {"run": "r1"}),
    ) == ["Needs approval: open"]


def test_a_new_agent_gets_its_first_wait_only_once(host):
    asyncio.run(host.restore_waits())
    host.send([Incoming("a", "blocker.raised", {"blocker": "key"})])
    host.engine.send("a", "blocker.cleared", {"blocker": "key"})
    asyncio.run(host.restore_waits())
    assert host.engine.snapshot("a").meta["needs"] == []


def test_a_wait_that_a_person_has_ended_in_the_office_stays_ended(host):
    host.send([Incoming("a", "blocker.raised", {"blocker": "key"})])
    asyncio.run(host.restore_waits())
    host.engine.send("a", "blocker.cleared", {"blocker": "key"})
    asyncio.run(host.restore_waits())
    assert host.engine.snapshot("a").meta["needs"] == []


def test_an_agent_that_has_been_removed_is_left_out_of_those_stored(host):
    host.engine.start("a")
    assert list(asyncio.run(host.stored(["gone", "a"]))) == ["a"]
