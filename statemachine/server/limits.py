"""The sizes past which the service refuses. docs/http.md states them for users."""

BODY_BYTES = 1_000_000
BATCH_EVENTS = 1_000
AGENTS = 10_000
HISTORY_SNAPSHOTS = 10_000

READERS = 200
READER_BACKLOG_BYTES = 4_000_000
WAITING_EVENTS = 100_000  # From sources, while the store cannot be written.

WORKBENCH_STEPS = 500
WORKBENCH_SECONDS = 5.0
