from tests.fuzz.delegation_targets import boards, envelopes, hook_logs
from tests.fuzz.outer_targets import http_api, scxml, xstate
from tests.fuzz.targets import definitions, event_files, expressions, gateway_frames

_ALL = (
    definitions, expressions, scxml, xstate, gateway_frames, envelopes, http_api, event_files,
    hook_logs, boards,
)  # fmt: skip
TARGETS = {target.__name__: target for target in _ALL}
