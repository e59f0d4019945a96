"""What the office must show for each case of tests/real_frameworks, live or from its recording."""

from itertools import groupby

_RUN, _PAUSED = "idle working idle", "idle working waiting working idle"
CASES = {
    ("langgraph", "hand_built_handoff"): {"team": _RUN},
    ("langgraph", "hand_built_failure"): {"team": "idle working error"},
    # No span tells of an interrupt in a plain node. `OfficeInterrupts` does.
    ("langgraph", "hand_built_interrupt"): {"team": f"{_RUN} working idle"},
    ("langgraph", "tool_interrupt"): {"team": f"{_RUN} working idle", "planner": _PAUSED},
    ("langgraph", "agent_approval"): {"team": f"{_RUN} working idle", "planner": _PAUSED},
    ("langgraph", "agent_handoff"): {"team": _RUN, "planner": _RUN, "writer": _RUN},
    ("langgraph", "stream_left_early"): {"planner": _RUN},
    ("openai-agents", "turn"): {"planner": _RUN},
    ("openai-agents", "provider_fails"): {"planner": "idle working error"},
    ("openai-agents-v2", "turn"): {"planner": _RUN},
    ("openai-agents-v2", "provider_fails"): {"planner": "idle working degraded error"},
}


def changes(engine):
    """Each agent's states, in order and without repeats."""
    agents = (each.agent for each in engine.snapshots())
    states = {agent: (each.state for each in engine.history(agent)) for agent in agents}
    return {agent: " ".join(state for state, _ in groupby(seen)) for agent, seen in states.items()}
