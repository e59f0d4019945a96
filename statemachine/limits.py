"""The sizes past which input is refused. docs/limits.md states them for users."""

DEFINITION_BYTES = 1_000_000
DEFINITION_VALUES = 200_000  # Counted with aliases expanded, which is what stops an alias bomb.
NESTING = 64
VARIANT_DEPTH = 8

EXPRESSION_LENGTH = 1_000
EXPRESSION_NESTING = 40
EXPRESSION_TERMS = 2_000  # Counted with every `let` expanded.
LOOP_NESTING = 8

EVENT_LINE_BYTES = 1_000_000
EVENT_DATA_BYTES = EVENT_LINE_BYTES - 4_000  # The rest of a line is a time and three names.
GATEWAY_LINE_BYTES = 32_000_000  # OpenClaw allows frames of 25 MiB.
NAME_LENGTH = 256
TEXT_LENGTH = 100_000
ERROR_LENGTH = 1_000  # A task's or a child's error is cut to this.
COLLECTION_SIZE = 10_000
JSON_NESTING = 200
LARGEST_NUMBER = 2**53  # Beyond it a JavaScript reader of our JSON loses digits.
LONGEST_DURATION_MS = 100 * 365 * 86_400_000

INVOKE_DEPTH = 8
INVOKED_MACHINES = 100
CHILDREN = 1_000
MESSAGE_CHAIN = 1_000
MESSAGES = 10_000
DEFERRED = 250  # Well under MICROSTEPS, since they may all be offered at one instant.

MICROSTEPS = 1_000
LOOP_WORK = 2_000_000  # In one step: the terms that loops work out, and the members that they copy.
CATCH_UP = 100_000  # Timers that one call may have to fire to get from one time to another.
LOST_ATTEMPTS = 20  # Of one task, before each further one counts as a failure.
AHEAD_MS = 60_000  # How far in the future an event may be dated, on a real clock.
LAYOUT_SECONDS = 60
