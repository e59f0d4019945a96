"""Which session and which agent a payload is about."""

from statemachine.integrations.fields import Json, agent_id, text


def session_of(payload: Json) -> str:
    """A cron run has a key of its own, but the session list shows only its job's."""
    key = text(payload.get("sessionKey") or payload.get("key"))
    return key.partition(":run:")[0] if ":cron:" in key else key


def agent_of(payload: Json) -> str:
    """Protocol 4 mostly names the agent. Otherwise it is in the key, as in `agent:alice:main`."""
    prefix, _, rest = session_of(payload).partition(":")
    return agent_id(payload.get("agentId")) or agent_id(
        prefix == "agent" and rest.partition(":")[0]
    )
