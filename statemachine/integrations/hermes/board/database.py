"""Finds and reads a Kanban board's SQLite file, and never writes to it."""

import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from statemachine import limits
from statemachine.errors import InputError, StoreError, quoted
from statemachine.integrations.fields import Json

SQLITE_HEADER = b"SQLite format 3\0"
_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_NEEDED = {"tasks": {"id", "status"}, "task_events": {"id", "task_id", "kind"}}
_TASK_COLUMNS = (
    "id", "title", "assignee", "status", "created_at", "started_at", "completed_at",
    "current_run_id", "last_failure_error",
)  # fmt: skip
_NOT_A_BOARD = "it is not a Hermes board; give the SQLite file, such as ~/.hermes/kanban.db"
_ADVICE = {
    "SQLITE_NOTADB": _NOT_A_BOARD,
    "SQLITE_BUSY": "another program has held it locked for too long",
    "SQLITE_CANTOPEN": "it cannot be opened; SQLite must be able to write beside a live board",
}


def hermes_root() -> Path:
    """The folder that all profiles share. Hermes is asked, if it is in this environment."""
    if find_spec("hermes_constants"):
        return Path(import_module("hermes_constants").get_default_hermes_root()).expanduser()
    home = Path(os.environ.get("HERMES_HOME", "").strip() or _usual_home()).expanduser()
    return home.parent.parent if home.parent.name == "profiles" else home


def _usual_home() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", "").strip() or "~/AppData/Local", "hermes")
    return Path("~/.hermes")


def board_path(board: str | None = None) -> Path:
    """The file that Hermes itself would use. As there, HERMES_KANBAN_DB overrides any name."""
    if pinned := os.environ.get("HERMES_KANBAN_DB", "").strip():
        return Path(pinned).expanduser()
    root = Path(os.environ.get("HERMES_KANBAN_HOME", "").strip() or hermes_root()).expanduser()

    def path(name: str) -> Path:
        folder = root if name == "default" else root / "kanban" / "boards" / name
        return folder / "kanban.db"

    if board:
        if not _SLUG.fullmatch(board.strip().lower()):
            raise InputError(f"{quoted(board)} is not a board's name")
        return path(board.strip().lower())
    current = root / "kanban" / "current"
    chosen = os.environ.get("HERMES_KANBAN_BOARD", ""), current.is_file() and current.read_text()
    names = (name.strip().lower() for name in chosen if name)
    found = (path(name) for name in names if _SLUG.fullmatch(name) and path(name).parent.is_dir())
    return next(found, path("default"))


def is_on_no_board(task: str, beside: Path) -> bool:
    """Looks on every board of the Hermes that owns `beside`. False if one cannot be read."""
    beside = beside.resolve()
    root = beside.parents[3] if beside.match("kanban/boards/*/*") else beside.parent
    try:
        for path in {beside, *root.glob("kanban.db"), *root.glob("kanban/boards/*/kanban.db")}:
            with open_board(path) as board:
                if board.rows("tasks", "id = ?", task, columns="id"):
                    return False
    except StoreError:
        return False
    return True


class Board:
    """One consistent view of a board. Columns differ between releases, so rows are mappings."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def columns(self, table: str) -> set[str]:
        return {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}

    def rows(self, table: str, where: str = "1", *args: object, columns: str = "*") -> list[Json]:
        """A table that this release lacks is empty."""
        if not self.columns(table):
            return []
        found = self._connection.execute(f"SELECT {columns} FROM {table} WHERE {where}", args)
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found]


@contextmanager
def open_board(path: Path, *, timeout: float = 5.0) -> Iterator[Board]:
    """Raises StoreError while the board cannot be read."""
    if not path.is_file():
        raise StoreError(f"{path}: there is no such board; `hermes kanban init` makes one")
    try:
        address = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout, uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute("BEGIN")
            board = Board(connection)
            if not all(needed <= board.columns(table) for table, needed in _NEEDED.items()):
                raise StoreError(f"{path}: {_NOT_A_BOARD}")
            yield board
    except sqlite3.Error as error:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise StoreError(f"{path}: {_ADVICE.get(code, error)}") from error


class News(NamedTuple):
    """Every task and link, and the events past a cursor with the runs and comments for them."""

    tasks: list[Json]
    links: list[Json]
    events: list[Json]
    runs: list[Json]
    comments: list[Json]
    cursor: int


def read_news(board: Board, after: int, statuses: dict[str, str]) -> News:
    """`statuses` is what the reader believes. A task that differs gets its runs too."""
    cursor = board.rows("task_events", columns="max(id) AS id")[0]["id"]
    cursor = cursor if isinstance(cursor, int) else 0
    # Ids only go back if the last events were deleted, or the file was replaced.
    after = after if after <= cursor else 0
    present = board.columns("tasks")
    tasks = board.rows("tasks", columns=", ".join(filter(present.__contains__, _TASK_COLUMNS)))
    events = board.rows("task_events", "id > ? ORDER BY id", after)
    touched = {event["task_id"] for event in events}
    touched |= {task["id"] for task in tasks if statuses.get(task["id"]) != task["status"]}
    if not touched:
        return News(tasks, [], [], [], [], cursor)
    ids = json.dumps([task for task in touched if isinstance(task, str)])
    of_those = "task_id IN (SELECT value FROM json_each(?)) ORDER BY id", ids
    runs, comments = board.rows("task_runs", *of_those), board.rows("task_comments", *of_those)
    return News(tasks, board.rows("task_links"), events, runs, comments, cursor)


def decoded(value: object) -> object:
    """A JSON column. Text that is not JSON, or is too much for an envelope, stays as text."""
    if not isinstance(value, str):
        return None
    try:
        data = json.loads(value[: limits.EVENT_LINE_BYTES], parse_constant=str, parse_int=_whole)
        # This raises for what an engine would refuse: infinity, half a character, deep nesting.
        from_json(json.dumps(data, allow_nan=False))
    except (ValueError, RecursionError):
        return value[: limits.EVENT_LINE_BYTES]
    return data


def _whole(digits: str) -> int | str:
    return int(digits) if abs(float(digits)) <= limits.LARGEST_NUMBER else digits
