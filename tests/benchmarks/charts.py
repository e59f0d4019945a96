"""The two charts that every engine runs, in no engine's own terms.

A state is {"name", "children", "parallel", "counts", "on": [[event, target, guarded]]}. Entering
one that `counts` adds 1 to a counter, and a guard checks that the counter is not negative.
"""

CYCLE = ["connect", "assign", "act", "check", "hold", "escalate", "fail", "reset"]


def state(name, *children, on=(), counts=True, parallel=False):
    return {"name": name, "children": children, "on": on, "counts": counts, "parallel": parallel}


def toggle(name, first, second, there, back):
    one = state(first, on=[(there, second, False)], counts=False)
    other = state(second, on=[(back, first, False)], counts=False)
    return state(name, one, other, counts=False)


_MAIN = (
    state("offline", on=[("connect", "online", False)], counts=False),
    state(
        "online",
        state("idle", on=[("assign", "busy", True)]),
        state(
            "busy",
            state("planning", on=[("act", "acting", False)]),
            state("acting", on=[("check", "checking", True)]),
            state("checking"),
            on=[("hold", "paused", False)],
        ),
        state("paused", state("waiting", on=[("escalate", "blocked", True)]), state("blocked")),
        on=[("fail", "fault", False)],
    ),
    state("fault", state("cooling"), on=[("reset", "offline", False)]),
)
_REGIONS = (
    state("work", *_MAIN, counts=False),
    toggle("link", "down", "up", "connect", "fail"),
    toggle("mood", "calm", "alert", "assign", "hold"),
)
CHARTS = {
    "nested": state("chart", *_MAIN, counts=False),
    "parallel": state("chart", state("all", *_REGIONS, counts=False, parallel=True), counts=False),
}

_LEAVES = ["idle", "planning", "acting", "checking", "waiting", "blocked", "cooling", "offline"]
_LINK = ["up"] * 6 + ["down"] * 2
_MOOD = ["calm"] + ["alert"] * 3 + ["calm"] * 4
# The leaves after each event of the cycle, and the counter after all of it.
EXPECTED = {
    "nested": {"leaves": [[leaf] for leaf in _LEAVES], "count": 11},
    "parallel": {
        "leaves": [sorted(three) for three in zip(_LEAVES, _LINK, _MOOD, strict=True)],
        "count": 11,
    },
}
