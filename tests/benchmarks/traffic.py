"""Office traffic: agents that work, wait for approval, meet and now and then fail."""

import itertools
import time


def day(agent):
    """One agent's events, without end."""
    for number in itertools.count():
        run = {"run": f"run-{number}"}
        yield "run.started", run
        yield "run.progressed", run
        if number % 3 == agent % 3:
            yield "approval.requested", {"approval": f"approval-{number}"}
            yield "approval.resolved", {"approval": f"approval-{number}"}
        yield "load.reported", {"context": 0.4}
        yield "run.progressed", run
        yield ("run.failed" if (number + agent) % 20 == 0 else "run.finished"), run
        if (number + agent) % 10 == 0:
            yield "meeting.joined", {"meeting": "standup"}
            yield "meeting.left", {"meeting": "standup"}


def rounds(agents):
    """Lists that hold each agent's next event."""
    days = {f"agent-{number}": day(number) for number in range(agents)}
    while True:
        yield [(agent, *next(events)) for agent, events in days.items()]


def send_singly(engine, events):
    for agent, event, data in events:
        for snapshot in engine.send(agent, event, data).snapshots:
            snapshot.state  # noqa: B018


def send_together(engine, events):
    written = ({"agent": agent, "event": event, "data": data} for agent, event, data in events)
    for result in engine.send_all(written):
        for snapshot in result.snapshots:
            snapshot.state  # noqa: B018


def rate(engine, clock, agents, events, *, send=send_singly, at_once=1, timer=time.process_time):
    """Events a second. Ten seconds pass for each round, and the timers' cost is counted in."""
    traffic, spent, sent = rounds(agents), 0.0, 0
    for agent, event, data in next(traffic):
        engine.send(agent, event, data)
    while sent < events:
        batch = [event for _ in range(at_once) for event in next(traffic)]
        started = timer()
        send(engine, batch)
        clock.advance(10 * at_once)
        spent += timer() - started
        sent += len(batch)
    return sent / spent
