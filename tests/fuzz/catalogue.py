from tests.fuzz.delegation_targets import boards, envelopes, hook_logs
from tests.fuzz.feature_targets import new_features
from tests.fuzz.hook_targets import coding_agent_logs, hook_routes, hook_spools
from tests.fuzz.language_targets import governed_machines
from tests.fuzz.model_targets import tool_calls
from tests.fuzz.outer_targets import http_api, scxml, xstate
from tests.fuzz.page_targets import reading_routes, workbench
from tests.fuzz.review_targets import governed_edits
from tests.fuzz.targets import definitions, event_files, expressions, gateway_frames
from tests.fuzz.tool_targets import editor, hook_settings, scenario_files, spans

_ALL = (
    definitions, expressions, scxml, xstate, gateway_frames, envelopes, http_api, event_files,
    hook_logs, boards, governed_machines, governed_edits, tool_calls,
)  # fmt: skip
# The test suite has time for only a few seeds of these.
SLOW = (
    new_features, coding_agent_logs, hook_routes, reading_routes, workbench, editor,
    scenario_files, hook_settings, spans, hook_spools,
)  # fmt: skip
TARGETS = {target.__name__: target for target in (*_ALL, *SLOW)}
