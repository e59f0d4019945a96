"""The stored form: the tables of each format, and the rows that go in them.

A new store is made as format 1 and then upgraded, so that there is one way to reach each format.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder
from msgspec.json import encode as to_json
from msgspec.structs import astuple

from statemachine import limits
from statemachine.errors import InputError
from statemachine.kernel.codec import restore_state
from statemachine.kernel.state import AgentState, Data, Shown
from statemachine.kernel.step import Kernel
from statemachine.records import Output, Step, StoredSnapshot, dump_snapshot, outputs_of
from statemachine.runtime.batch import Change

FORMAT = 2
Row = Sequence[Any]

FORMAT_1 = """
CREATE TABLE statemachine_store (
    format INTEGER NOT NULL, definition TEXT, numbered BIGINT NOT NULL);
CREATE TABLE statemachine_definitions (digest TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE statemachine_agents (id TEXT PRIMARY KEY, deadline BIGINT, state TEXT);
CREATE INDEX statemachine_due ON statemachine_agents (deadline, id) WHERE deadline IS NOT NULL;
CREATE TABLE statemachine_journal (
    position {serial}, at BIGINT NOT NULL, agent TEXT NOT NULL, seq BIGINT NOT NULL,
    event TEXT, data TEXT, id TEXT, snapshot TEXT);
CREATE INDEX statemachine_past ON statemachine_journal ({past});
CREATE UNIQUE INDEX statemachine_ids ON statemachine_journal (agent, id) WHERE id IS NOT NULL;
INSERT INTO statemachine_store VALUES (1, NULL, 0)
"""
# The new name stops a worker of the older release, which would commit steps without their outputs.
# `removed` is set for a removed agent's step, to its event's id or '', and so frees that id.
TO_FORMAT_2 = """
ALTER TABLE statemachine_journal RENAME TO statemachine_steps;
ALTER TABLE statemachine_steps ADD COLUMN outputs TEXT;
ALTER TABLE statemachine_steps ADD COLUMN removed TEXT;
ALTER TABLE statemachine_store ADD COLUMN pruned BIGINT NOT NULL DEFAULT 0;
ALTER TABLE statemachine_store ADD COLUMN pruned_snapshot BIGINT NOT NULL DEFAULT 0;
CREATE TABLE statemachine_consumers (name TEXT PRIMARY KEY, cursor BIGINT NOT NULL);
UPDATE statemachine_store SET format = 2, pruned = ({pruned}), pruned_snapshot = ({pruned})
"""
# Put before a query, this lets it read format 1 without an upgrade.
AS_FORMAT_2 = (
    "WITH statemachine_steps AS NOT MATERIALIZED"
    " (SELECT *, NULL AS outputs, NULL AS removed FROM statemachine_journal) "
)

STEP_COLUMNS = "at, agent, seq, event, data, id, snapshot, outputs"
# The rest of a line in an event file is a time and three names.
_DATA_BYTES = limits.EVENT_LINE_BYTES - 4_000

# The key of a step's sender among its data. No field can have this name.
_SENDER = "$sender"

# Reading by type finds damage in the row that has it, and not later in whoever uses the row.
_Latest = tuple[int, str | None, str | None, list[tuple[str | None, str | None, str, int]]]
_Pending = tuple[int, str, str | None, Data | None]
_Cause = tuple[str | None, str | None]
_Paths = list[str]
_STATE = Decoder(
    tuple[_Paths, list[Any], list[_Paths], list[_Pending], list[_Cause], int, int, Shown, _Latest]
)
_SNAPSHOT = Decoder(
    tuple[str, str, Shown, _Latest, _Paths, _Paths, list[tuple[int, str, int | None]]]
)
_DATA, _OUTPUTS = Decoder(Data), Decoder(list[tuple[str, Data]])
DAMAGE = (DecodeError, ValueError, LookupError, TypeError)


def read_state(kernel: Kernel, text: str) -> AgentState:
    return restore_state(kernel, _STATE.decode(text))


def step_row(change: Change) -> Row:
    """In the order of STEP_COLUMNS, with '' for NULL, which drivers are slower to pass."""
    agent, state, has_snapshot, event, data, id_, _, sender = astuple(change)
    written = to_json(data) if data and (data := change.written_data()) else b""
    if sender:
        written = to_json({**(data or {}), _SENDER: sender})
    if len(written) > _DATA_BYTES:
        raise InputError(f"{event}: a store takes at most {_DATA_BYTES:,} bytes of data, as JSON")
    snapshot = to_json(dump_snapshot(state)).decode() if has_snapshot else ""
    outputs = ""
    if state.outputs:
        outputs = to_json([(item.output, item.data) for item in outputs_of(agent, state)]).decode()
    return state.now, agent, state.seq, event or "", written.decode(), id_ or "", snapshot, outputs


def read_step(machine: str, row: Row) -> Step:
    """`row` is the cursor and then STEP_COLUMNS."""
    cursor, at, agent, seq, event, data, id_, snapshot, outputs = row
    given = _DATA.decode(data) if data else {}
    return Step(
        cursor, agent, machine, at, event, given, id_,
        StoredSnapshot(agent, seq, _SNAPSHOT.decode(snapshot)) if snapshot else None,
        [Output(agent, name, at, fields) for name, fields in _OUTPUTS.decode(outputs or "[]")],
        given.pop(_SENDER, None),
    )  # fmt: skip
