"""A scripted office with no backend. It sends ordinary events, and the machine does the rest."""

import asyncio
from collections.abc import Iterator
from itertools import count
from typing import Any

from statemachine.integrations.host import Host
from statemachine.integrations.live import Source
from statemachine.runtime.clocks import real_time
from statemachine.runtime.events import Incoming

ROUND_MS = 180_000
# The demo opens part-way through a round, so that the office is busy from the first moment.
_HEAD_START_MS = ROUND_MS + 62_000

# The second of the round, the event and its data.
Cue = tuple[int, str, dict[str, Any]]


def _run(start: int, end: int, note: str, ending: str = "run.finished", **data: Any) -> list[Cue]:
    run = {"run": f"run-{start}"}
    last_words = {"note": data.pop("why")} if "why" in data else {}
    return [(start, "run.started", run | data | {"note": note}), (end, ending, run | last_words)]


def _span(start: int, end: int, events: str, note: str, **data: Any) -> list[Cue]:
    opening, closing = events.split()
    return [(start, opening, data | {"note": note}), (end, closing, data)]


def _meeting(start: int, end: int, note: str) -> list[Cue]:
    seat = _span(start, end, "meeting.joined meeting.left", note, meeting=note)
    return [*seat, (start + 6, "meeting.started", {"meeting": note})]


_APPROVAL = "approval.requested approval.resolved"
_STANDUP = _meeting(100, 125, "Standup")
_SCRIPT: dict[str, list[Cue]] = {
    "alice": _run(5, 150, "Rewriting the billing retries", focus=True) + _STANDUP,
    "bob": _run(20, 95, "Cutting release 2.4")
    + _run(35, 90, "Writing the changelog")
    + _run(44, 86, "Bumping dependencies")
    + _run(50, 80, "Answering a support ticket"),
    "carol": _run(10, 140, "Migrating the orders table")
    + _span(48, 84, _APPROVAL, "running the migration on staging", approval="migration"),
    "dave": _run(2, 165, "Wiring up the payment sandbox")
    + _span(30, 112, "blocker.raised blocker.cleared", "the sandbox key expired", blocker="key"),
    "erin": [
        *_run(12, 55, "Running the nightly suite", "run.failed", why="The test database is down"),
        (88, "error.cleared", {}),
        *_run(152, 176, "Rerunning the failed tests"),
    ],
    "frank": _run(8, 70, "Summarising yesterday's tickets")
    + _span(40, 96, "provider.degraded provider.recovered", "Using the fallback model")
    + _run(128, 170, "Tagging new tickets"),
    "grace": _run(15, 110, "Sketching the settings page") + _meeting(52, 78, "Design review"),
    "heidi": _run(25, 45, "Reviewing a pull request")
    + _run(68, 98, "Checking the release notes")
    + _STANDUP,
    "ivan": [
        *_run(3, 22, "Rebuilding the search index", "run.failed", why="Out of disk space"),
        (34, "error.cleared", {}),
        *_run(130, 172, "Rebuilding the search index"),
        *_STANDUP,
    ],
    "judy": _run(57, 74, "Drafting the weekly report")
    + _run(92, 160, "Comparing vendor quotes")
    + _span(135, 150, "dependency.awaited dependency.resolved", "a quote", dependency="quote"),
    "niaj": _run(82, 118, "Updating the onboarding guide") + _run(145, 178, "Fixing broken links"),
    "olivia": _run(38, 66, "Triaging alerts") + _run(76, 132, "Tuning a slow query") + _STANDUP,
}


def demo_events(start: int) -> Iterator[Incoming]:
    """Endless events in order of time, from `start` in epoch milliseconds."""
    for agent in _SCRIPT:
        yield Incoming(agent, "agent.configured", {"name": agent.title()}, start)
    cues = [(cue, agent) for agent, script in _SCRIPT.items() for cue in script]
    cues.sort(key=lambda item: item[0][0])
    for began in count(start, ROUND_MS):
        for (second, event, data), agent in cues:
            # The office ignores news of a run that has ended, so each round has its own ids.
            run = {"run": f"{data['run']}-{began // 1000}"} if "run" in data else {}
            yield Incoming(agent, event, data | run, began + second * 1000)


class Demo(Source):
    name = "demo"

    async def run(self, host: Host) -> None:
        self.connected, self.detail = True, "Scripted agents"
        for event in demo_events(real_time() - _HEAD_START_MS):
            if (wait := (event.at or 0) - real_time()) > 0:
                await asyncio.sleep(wait / 1000)
            host.send([event])
