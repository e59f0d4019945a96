"""When a refused command would be accepted, if nothing but time happens to its agent."""

from statemachine.errors import BusyError, DamagedAgentError, StepError
from statemachine.kernel.advance import CatchUpError, advance
from statemachine.kernel.agents import Agents, AgentStep, Sent
from statemachine.kernel.commands import accepted_at
from statemachine.kernel.state import NEVER, NO_DATA

# How far ahead to look, since calendars and periodic timers never run out.
_TIMERS_AHEAD = 200
_END_OF_TIME = 2**62


def first_acceptance(agents: Agents, refused: AgentStep) -> int | None:
    """Lets the family's timers run on a copy of `agents`, until the command is accepted."""
    copy, now = Agents(agents.kernel, None, agents), refused.state.now
    agent, event, data = refused.agent, refused.event or "", refused.data or NO_DATA
    root = agents.kernel.locate(agent).root
    try:
        for _ in range(_TIMERS_AHEAD):
            family = copy.due_in_family(root, _END_OF_TIME) if agents.kernel.children else ()
            states = {name: state for name in (agent, *family) if (state := copy.get(name))}
            due = min(state.deadline for state in states.values())
            found = accepted_at(states[agent], event, data, now, due)
            if found is not None or due == NEVER:
                return found
            now = max(now, int(due))
            copy.update(advance(copy, Sent(agent), now).states)
    except (StepError, CatchUpError, BusyError, DamagedAgentError):
        return None
    return None
