"""The sizes past which the service refuses. docs/http.md states them for users."""

BODY_BYTES = 1_000_000
HOOK_BYTES = 32_000_000  # A hook may carry a whole file, or a whole conversation.
BATCH_EVENTS = 1_000
AGENTS = 10_000
HISTORY_SNAPSHOTS = 10_000

READERS = 200
READER_BACKLOG_BYTES = 4_000_000
WAITING_EVENTS = 100_000  # From sources, while the store cannot be written.

WORKBENCH_STEPS = 500
WORKBENCH_SECONDS = 5.0
