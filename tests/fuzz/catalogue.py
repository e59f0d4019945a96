from tests.fuzz.outer_targets import http_api, scxml
from tests.fuzz.targets import definitions, event_files, expressions, gateway_frames

TARGETS = {
    target.__name__: target
    for target in (definitions, expressions, scxml, gateway_frames, event_files, http_api)
}
