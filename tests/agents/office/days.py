"""Random days in the office."""

import random

STATES = "idle working focused overloaded waiting blocked recovering degraded meeting error".split()  # noqa: SIM905
# Round gaps make deadlines coincide with events and with each other.
GAPS = [0, 0, 1, 5, 30, 59, 60, 60, 120, 300, 600, 600, 1800, 3600]


def random_day(seed, length):
    """Seconds to wait, an event and its data. Each day favours its own few kinds of event."""
    chance = random.Random(seed)

    def some(key, *values):
        return lambda: {key: chance.choice(values)}

    def maybe(key, *values):
        return lambda: {key: chance.choice(values)} if chance.random() < 0.5 else {}

    run, lasting = some("run", *"abcdef"), maybe("expires_in", 1, 60, 600, 4000)
    owner = maybe("run", *"abcdef")
    kinds = [
        (6, "run.started", run, maybe("focus", False, False, False, True)),
        (2, "run.started", run, some("parent", "a")),
        (4, "run.progressed", run),
        (8, "run.finished", run),
        (2, "run.aborted", run),
        (0.5, "run.failed", run),
        (2, "error.cleared"),
        (1, "approval.requested", some("approval", *"pq"), lasting, owner),
        (1, "question.asked", some("question", *"pq"), lasting, owner),
        (3, "question.answered", some("question", *"pq")),
        (3, "approval.resolved", some("approval", *"pq")),
        (0.5, "dependency.awaited", some("dependency", *"de")),
        (3, "dependency.resolved", some("dependency", *"de")),
        (0.3, "blocker.raised", some("blocker", "b")),
        (3, "blocker.cleared", some("blocker", "b")),
        (
            2,
            "load.reported",
            maybe("queued", 0, 0, 10, 11),
            maybe("context", 0.1, 0.79, 0.8, 0.85, 0.9),
        ),
        (
            1,
            "agent.configured",
            maybe("tier", "intern", "probation", "contractor", "employee", "senior", "lead"),
        ),
        (0.5, "provider.degraded"),
        (1, "provider.recovered"),
        (2, "qa.failed"),
        (0.5, "qa.passed"),
        (0.5, "meeting.joined", some("meeting", *"mn")),
        (0.5, "meeting.started", some("meeting", *"mn")),
        (2, "meeting.left", some("meeting", *"mn")),
        (
            0.5,
            "override.set",
            some("state", "focused", "blocked", "recovering", "degraded"),
            lasting,
        ),
        (1, "override.cleared"),
        (0.7, "signal.reported", some("state", *STATES), maybe("confidence", 0.2, 0.7), lasting),
        (0.5, "link.lost"),
        (1, "link.restored"),
    ]
    weights = [kind[0] * chance.choice([0.1, 1, 1, 3]) for kind in kinds]
    gaps = GAPS[: chance.choice([7, 10, len(GAPS)])]
    for _, event, *parts in chance.choices(kinds, weights, k=length):
        yield (
            chance.choice(gaps),
            event,
            {key: value for part in parts for key, value in part().items()},
        )
