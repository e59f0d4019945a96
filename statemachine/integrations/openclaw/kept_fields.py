"""The parts of a frame that the translator reads, which are all that a recording keeps."""

from statemachine import limits
from statemachine.integrations.fields import Json, first_line, texts
from statemachine.integrations.openclaw.background import HEARTBEAT_PREVIEW
from statemachine.integrations.openclaw.waits import program_of

# Kept where they hold objects. Under the same names, text is people's or a model's words.
_BRANCHES = frozenset(
    """__openclaw agents auth content data execution identity job message payload questions
    request session sessions task""".split()  # noqa: SIM905
)
_LEAVES = frozenset(
    """aborted abortedLastRun action activeModel activeProvider adapterType agentId approvalId
    childSessionKey completed contextTokens createdAtMs decision defaultId event executionSettled
    expiresAtMs fallbackStepFinalOutcome fallbackStepToModel hasActiveRun hasMore id isHeartbeat
    jobId key kind label method name ok phase reason resolvedBy role runId runtime seq sessionKey
    spawnedBy state status stream toolName totalTokens totalTokensFresh type""".split()  # noqa: SIM905
)
_ERRORS = frozenset(("error", "errorMessage", "lastRunError", "deliveryError"))


def kept(fields: Json, depth: int = 0) -> Json:
    found: Json = {}
    if depth >= limits.NESTING:
        return found
    for key, value in fields.items():
        if key in _LEAVES and isinstance(value, str | int | float):
            found[key] = value
        elif key in _BRANCHES and isinstance(value, dict):
            found[key] = kept(value, depth + 1)
        elif key in _BRANCHES and isinstance(value, list):
            found[key] = [kept(item, depth + 1) for item in value if isinstance(item, dict)]
        elif key == "params" and isinstance(value, dict):
            # That a list was filtered matters, but not by what.
            found[key] = dict.fromkeys(value) | kept(value, depth + 1)
        elif part := _part(key, value, fields):
            found[key] = part
    return found


def _part(key: str, value: object, fields: Json) -> object:
    if key in ("activeRunIds", "scopes"):
        return texts(value)
    if key == "command":
        return program_of(value)
    if key == "lastMessagePreview":
        return value == HEARTBEAT_PREVIEW and value
    # A tool's error may quote what the tool was given.
    return key in _ERRORS and "toolCallId" not in fields and first_line(value)
