"""The stored form: the tables of each format, and the rows that go in them.

A new store is made as format 1 and then upgraded, so that there is one way to reach each format.
"""

from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder
from msgspec.json import encode as to_json

from statemachine.kernel.agents import AgentStep
from statemachine.kernel.codec import restore_state
from statemachine.kernel.state import AgentState, Cause, Data, LastSnapshot, Pending, PublicView
from statemachine.kernel.step import Kernel
from statemachine.records import (
    Output,
    SnapshotData,
    Step,
    StoredSnapshot,
    dump_snapshot,
    outputs_of,
)
from statemachine.runtime.result import why_ignored
from statemachine.runtime.stores.base import Row

FORMAT = 3
# The key of a stored definition's parameter values. No definition can have it.
SETTINGS_KEY = "$settings"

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
# The column's new name stops a worker of the older release, which holds no lease.
TO_FORMAT_3 = """
ALTER TABLE statemachine_store RENAME COLUMN definition TO version;
ALTER TABLE statemachine_steps ADD COLUMN details TEXT;
CREATE INDEX statemachine_removed ON statemachine_steps (position) WHERE removed IS NOT NULL;
ALTER TABLE statemachine_agents ADD COLUMN tasks TEXT;
CREATE INDEX statemachine_tasks ON statemachine_agents (tasks) WHERE tasks IS NOT NULL;
CREATE TABLE statemachine_leases (
    name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires BIGINT NOT NULL);
CREATE TABLE statemachine_checkpoints (name TEXT PRIMARY KEY, value TEXT NOT NULL);
UPDATE statemachine_store SET format = 3
"""
# What a query reads the steps from, so that an older format can be read without an upgrade.
STEPS_OF_FORMAT = {
    1: "(SELECT *, NULL AS outputs, NULL AS removed, NULL AS details FROM statemachine_journal)",
    2: "(SELECT *, NULL AS details FROM statemachine_steps)",
    3: "statemachine_steps",
}

# The first three are never NULL. `details` is a JSON object with those of `ignored`, `refused` and
# `error` that the step has, or else REMOVAL.
STEP_COLUMNS = "at, agent, seq, event, data, id, snapshot, outputs, details"
STEP_WIDTH = len(STEP_COLUMNS.split(","))
_JSON_COLUMNS = ("data", "snapshot", "outputs", "details")
REMOVAL = '{"removed":true}'

# The key of a step's sender among its data. No field can have this name.
_SENDER = "$sender"

# Reading by type finds damage in the row that has it, and not later in whoever uses the row.
_Paths = list[str]
_STATE = Decoder(
    tuple[
        _Paths, list[Any], list[_Paths], list[Pending], list[Cause],
        int, int, PublicView, LastSnapshot,
    ]
)  # fmt: skip
_SNAPSHOT = Decoder(SnapshotData)
_DATA, _OUTPUTS = Decoder(Data), Decoder(list[tuple[str, Data]])
DAMAGE = (DecodeError, ValueError, LookupError, TypeError)


def read_state(kernel: Kernel, text: str) -> AgentState:
    return restore_state(kernel, _STATE.decode(text))


def step_row(step: AgentStep) -> Row:
    """In the order of STEP_COLUMNS, with '' for NULL, which drivers are slower to pass."""
    agent, state, id_ = step.agent, step.state, step.id or ""
    data = step.written_data() if step.data else {}
    if step.sender:
        data[_SENDER] = step.sender
    written = to_json(data).decode() if data else ""
    snapshot = to_json(dump_snapshot(state)).decode() if step.has_snapshot else ""
    outputs = details = ""
    if state.outputs:
        outputs = to_json([(item.output, item.data) for item in outputs_of(agent, state)]).decode()
    if state.refusal:
        # The id is not used up, so it stays out of the column that is searched for repeats.
        details, id_ = to_json({"refused": step.refused(), "id": step.id}).decode(), ""
    elif step.error:
        details = to_json({"error": str(step.error).encode(errors="replace").decode()}).decode()
    elif state.is_ignored:
        details = to_json({"ignored": why_ignored(step)}).decode()
    return state.now, agent, state.seq, step.event or "", written, id_, snapshot, outputs, details


def removal_row(agent: str, at: int) -> Row:
    return at, agent, 0, "", "", "", "", "", REMOVAL


def without_json(row: Row) -> Row:
    """What can be read of a damaged step. `row` is as for `read_step`."""
    named = zip(("cursor", *STEP_COLUMNS.split(", ")), row, strict=True)
    return ["" if column in _JSON_COLUMNS else value for column, value in named]


def read_details(text: str | None) -> Data:
    return _DATA.decode(text) if text else {}


def read_step(machine: str, row: Row) -> Step:
    """`row` is the cursor and then STEP_COLUMNS."""
    cursor, at, agent, seq, event, data, id_, snapshot, outputs, details = row
    given, more = _DATA.decode(data) if data else {}, read_details(details)
    return Step(
        cursor, agent, machine, at, event, given, id_ or more.get("id"),
        StoredSnapshot(agent, seq, _SNAPSHOT.decode(snapshot)) if snapshot else None,
        [Output(agent, name, at, fields) for name, fields in _OUTPUTS.decode(outputs or "[]")],
        given.pop(_SENDER, None), more.get("ignored"), more.get("refused"), more.get("error"),
        details == REMOVAL,
    )  # fmt: skip
