"""Agents in a SQL database: what SQLite and PostgreSQL share."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from msgspec.json import decode as from_json
from msgspec.json import encode as to_json

from statemachine.definition.loader import bind, family_functions, load_data
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import DamagedAgentError, DefinitionError, StoreError
from statemachine.kernel.agents import AgentStep
from statemachine.kernel.codec import dump_state
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime import log
from statemachine.runtime.stores import formats
from statemachine.runtime.stores.base import (
    EventKey,
    Row,
    Store,
    UnstorableError,
    Writer,
    task_marks,
)
from statemachine.runtime.stores.formats import DAMAGE, FORMAT, SETTINGS_KEY

# Later than any time, cursor or count.
LATEST = 2**62
READ_BY_ALL = f"(SELECT coalesce(min(cursor), {LATEST}) FROM statemachine_consumers)"
UPSERT = (
    "ON CONFLICT (id) DO UPDATE"
    " SET deadline = excluded.deadline, state = excluded.state, tasks = excluded.tasks"
)
# Under what either database takes in one value.
LONGEST_STATE = 200_000_000
CACHED_STATES = 10_000
_DOCUMENT = "SELECT document FROM statemachine_definitions WHERE digest = ?"
_IS_BELOW = "substr(id || '/', 1, ?) = ?"
_NEXT_DEADLINE = "SELECT min(deadline) FROM statemachine_agents WHERE deadline IS NOT NULL"
# The index of ids is by agent first, so this goes through it from one agent to the next.
_RECEIVER = """
WITH RECURSIVE known (name) AS (
    SELECT min(agent) FROM statemachine_steps WHERE id IS NOT NULL
    UNION ALL SELECT (
        SELECT min(agent) FROM statemachine_steps WHERE id IS NOT NULL AND agent > name)
    FROM known WHERE name IS NOT NULL)
SELECT name FROM known
WHERE (SELECT 1 FROM statemachine_steps WHERE agent = name AND id = ? LIMIT 1) = 1 LIMIT 1
"""
_PAGE = 2_000


class AgentRow(NamedTuple):
    id: str
    deadline: int | None
    state: str
    tasks: str | None


class Table(NamedTuple):
    """Rows for a new store."""

    name: str
    columns: str
    rows: Iterable[Row]


Read = Callable[[str], Iterator[Row]]


class SqlStore(Store):
    shared = True
    # SQL that differs between databases. The first is the time in milliseconds.
    now_sql: str
    # The steps' column that holds their cursors.
    cursor_sql = "position"
    # How to find one agent's steps, and to read them backwards, through its index.
    of_agent_sql, newest_sql = "agent = ?", "position DESC"
    skip_locked_sql = ""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self._format = FORMAT
        self._is_closed = False
        # By version, since a read that began before an edit may end after it.
        self.kernels: dict[str, Kernel] = {}
        # Each agent's row as this process last wrote it, so that the same text is not decoded.
        self.cache: dict[str, tuple[str, AgentState]] = {}

    @abstractmethod
    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager["SqlWriter"]: ...

    @abstractmethod
    def query(self, query: str, args: Row = ()) -> list[Row]:
        """Runs a query on a connection of its own, so that it never waits for a write."""

    @abstractmethod
    def stream(self, query: str, args: Row = ()) -> Iterator[Row]:
        """Like `query`, for more rows than fit in memory."""

    @abstractmethod
    def one_moment(self) -> AbstractContextManager[Read]:
        """Gives a way to stream queries that all see the same commits. No writer waits for it."""

    def steps_sql(self, *, numbered: bool) -> str:
        """What to read the steps from. With `numbered`, each committed step has its cursor."""
        return formats.STEPS_OF_FORMAT[self.format()]

    def format(self) -> int:
        """Another process may upgrade the store while this one only reads it."""
        return self._format if self._format == FORMAT else self._read_format()

    def _read_format(self) -> int:
        self._format = int(self.query("SELECT format FROM statemachine_store")[0][0])
        self.refuse_newer(self._format)
        return self._format

    def refuse_newer(self, found: int) -> None:
        """Each transaction asks too, since a newer worker may upgrade the store at any time."""
        if found > FORMAT:
            raise StoreError(
                f"{self.name} has format {found}, from a newer release;"
                f" this one reads {FORMAT}, so upgrade agent-statemachine"
            )

    def _check_writable(self) -> None:
        if self.is_read_only:
            raise StoreError(f"{self.name}: it is read-only; nothing was changed")

    def _check_open(self) -> None:
        if self._is_closed:
            raise StoreError(f"{self.name}: the store is closed")

    def _version_sql(self) -> str:
        return f"SELECT {'version' if self.format() >= 3 else 'definition'} FROM statemachine_store"

    def version(self) -> str | None:
        """The version of the definition in force, or None if no machine has run here."""
        version: str | None = self.query(self._version_sql())[0][0]
        return version

    def version_in_force(self) -> str:
        if (version := self.version()) is None:
            raise StoreError(f"{self.name}: the store is empty, since no machine has run on it")
        return version

    def refresh(self) -> None:
        self.kernel_for(self.version_in_force())

    def kernel_for(self, version: str, writer: "SqlWriter | None" = None) -> Kernel:
        """Compiles a stored definition, and takes it to be the one in force."""
        if (kernel := self.kernels.get(version)) is None:
            document = (writer.run if writer else self.query)(_DOCUMENT, (version,))
            kernel = Kernel(self._definition(version, document))
            if self.kernels:
                old = self.kernel.definition
                log.definition_changed(old, kernel.definition, by_another_worker=True)
            self.kernels = {version: kernel}
        self.kernel = kernel
        return kernel

    def _definition(self, version: str, rows: list[Row]) -> Definition:
        try:
            document = dict(from_json(rows[0][0]))
        except DAMAGE as error:
            raise StoreError(f"{self.name}: its definition is damaged ({error!r})") from None
        settings = document.pop(SETTINGS_KEY, {})
        try:
            definition = load_data(document, f"<stored definition {version[:12]}>")
        except DefinitionError as error:
            raise StoreError(
                f"the store's definition cannot be read by this release:\n{error}"
            ) from None
        declared = self.bindings.keys() & family_functions(definition)
        return with_params(
            bind(definition, {key: self.bindings[key] for key in declared}), settings
        )

    def decode(self, kernel: Kernel, agent: str, text: str) -> AgentState:
        try:
            kernel = kernel.locate(agent).kernel if kernel.children else kernel
            cached = self.cache.get(agent)
            if cached and cached[0] == text and cached[1].configuration.kernel is kernel:
                return cached[1]
            return formats.read_state(kernel, text)
        except DAMAGE as error:
            damage = DamagedAgentError(
                f"{self.name}: the agent {agent!r} is damaged ({error!r});"
                " restore it from a backup, or remove it with 'statemachine prune --agent'"
            )
            self.report(damage)
            raise damage from None

    def decode_sound(self, kernel: Kernel, rows: Iterable[Row]) -> dict[str, AgentState]:
        states = {}
        for agent, text, *_ in rows:
            try:
                states[agent] = self.decode(kernel, agent, text)
            except DamagedAgentError:
                continue
        return states

    def read(self, agent: str | None = None) -> dict[str, AgentState]:
        query = f"SELECT id, state, ({self._version_sql()}) FROM statemachine_agents"
        rows = self.query(query) if agent is None else self.query(f"{query} WHERE id = ?", (agent,))
        if not rows:
            return {}
        kernel = self.kernel_for(rows[0][2])
        if agent is None:
            return self.decode_sound(kernel, sorted(map(tuple, rows)))
        return {agent: self.decode(kernel, agent, rows[0][1])}

    def existing(self, agents: Collection[str]) -> set[str]:
        query = f"SELECT id FROM statemachine_agents WHERE id IN ({', '.join('?' * len(agents))})"
        return {row[0] for row in self.query(query, [*agents])} if agents else set()

    def next_deadline(self) -> float:
        [(deadline,)] = self.query(_NEXT_DEADLINE)
        return NEVER if deadline is None else float(deadline)

    def with_tasks(self, mark: str, most: int) -> dict[str, str]:
        query = (
            "SELECT id, tasks FROM statemachine_agents WHERE tasks IS NOT NULL"
            " AND replace(tasks, ?, '') != tasks ORDER BY tasks LIMIT ?"
        )
        rows = self.query(query, (mark, most)) if self.format() >= 3 else []
        return {row[0]: row[1] for row in rows}

    def checkpoints(self, prefix: str) -> dict[str, str]:
        query = "SELECT name, value FROM statemachine_checkpoints WHERE substr(name, 1, ?) = ?"
        rows = self.query(query, (len(prefix), prefix)) if self.format() >= 3 else []
        return dict(sorted((name, value) for name, value in rows))

    def close(self) -> None:
        with self.reading.plain:
            self._is_closed = True
            self.disconnect()


class SqlWriter(Writer):
    def __init__(self, store: SqlStore) -> None:
        self.store = store
        # The rows that are known to match the database. None stands for no such agent.
        self._rows: dict[str, AgentRow | None] = {}

    @abstractmethod
    def run(self, query: str, args: Row = ()) -> list[Row]: ...

    @abstractmethod
    def _load(self, agent: str) -> AgentRow | None:
        """Locks the agent's family, and reads its row."""

    @abstractmethod
    def _write(self, agents: list[AgentRow], steps: list[Row]) -> None: ...

    def delete_steps(self, where: str, args: Row = (), returning: str = "") -> list[Row]:
        return self.run(f"DELETE FROM statemachine_steps WHERE {where} {returning}", args)

    def upgrade(self, scripts: Mapping[int, str]) -> None:
        """Runs the script that leads to each format after the store's own."""
        found = self.run("SELECT format FROM statemachine_store")[0][0]
        for number in range(found + 1, FORMAT + 1):
            self.run_script(scripts[number])

    def run_script(self, script: str) -> None:
        self.run(script)

    def follow(self, version: str | None) -> None:
        self.kernel = None if version is None else self.store.kernel_for(version, self)

    def get(self, agent: str) -> AgentState | None:
        if agent not in self._rows:
            self._rows[agent] = self._load(agent)
        row = self._rows[agent]
        return self.store.decode(self.kernel, agent, row.state) if row and self.kernel else None

    def due_in_family(self, root: str, by: int) -> Iterable[str]:
        query = f"SELECT id FROM statemachine_agents WHERE deadline <= ? AND {_IS_BELOW}"
        return [row[0] for row in self.run(query, (by, len(root) + 1, f"{root}/"))]

    def due(self, by: int, most: int, *, latest_first: bool = False) -> list[tuple[int, str]]:
        order = "deadline DESC, id DESC" if latest_first else "deadline, id"
        query = f"SELECT deadline, id FROM statemachine_agents WHERE deadline <= ? ORDER BY {order}"
        return [(deadline, agent) for deadline, agent in self.run(f"{query} LIMIT ?", (by, most))]

    def descendants(self, agent: str) -> list[str]:
        query = f"SELECT id FROM statemachine_agents WHERE {_IS_BELOW} AND id != ?"
        return [row[0] for row in self.run(query, (len(agent) + 1, f"{agent}/", agent))]

    def everyone(self) -> Iterator[dict[str, AgentState]]:
        query = f"SELECT id, state FROM statemachine_agents WHERE id > ? ORDER BY id LIMIT {_PAGE}"
        kernel, last = self.kernel, ""
        while kernel and (rows := self.run(query, (last,))):
            last = rows[-1][0]
            yield self.store.decode_sound(kernel, rows)

    def find_event(self, key: EventKey) -> str | None:
        rows = self.run("SELECT details FROM statemachine_steps WHERE agent = ? AND id = ?", key)
        return why_it_was_ignored(rows[0][0]) if rows else None

    def receiver_of(self, id_: str) -> str | None:
        rows = self.run(_RECEIVER, (id_,))
        return str(rows[0][0]) if rows else None

    def write(self, states: Mapping[str, AgentState], steps: Sequence[AgentStep]) -> None:
        cache, agents = self.store.cache, []
        if len(cache) > CACHED_STATES:
            cache.clear()
        try:
            for agent, state in states.items():
                text = to_json(dump_state(state)).decode()
                if len(text) > LONGEST_STATE:
                    raise ValueError(f"the state of {agent!r} is over {LONGEST_STATE:,} bytes")
                cache[agent] = text, state
                deadline = None if state.deadline == NEVER else int(state.deadline)
                agents.append(AgentRow(agent, deadline, text, task_marks(state)))
            rows = [*map(formats.step_row, steps)]
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise UnstorableError(f"the step cannot be stored: {error}") from None
        self._write(agents, rows)
        for row in agents:
            self._rows[row.id] = row

    def remove(self, agent: str, *, keep_history: bool) -> None:
        """A step that a consumer has yet to read is only marked, and goes once it has been read."""
        self._rows[agent] = None
        self.run("DELETE FROM statemachine_agents WHERE id = ?", (agent,))
        if keep_history:
            return
        of_agent = self.store.of_agent_sql
        is_read = f"coalesce({self.store.cursor_sql}, {LATEST}) <= {READ_BY_ALL}"
        self.delete_steps(f"{of_agent} AND {is_read}", (agent,))
        self.run(
            "UPDATE statemachine_steps SET removed = coalesce(removed, id, ''), id = NULL"
            f" WHERE {of_agent}",
            (agent,),
        )

    def logged(self, agent: str) -> list[str]:
        """If the agent has steps in the log: its id, and any that may be its children's."""
        kept = "FROM statemachine_steps WHERE removed IS NULL"
        # An index answers this, and the other query reads the whole log.
        if not self.run(f"SELECT 1 {kept} AND {self.store.of_agent_sql} LIMIT 1", (agent,)):
            return []
        if not (self.kernel and self.kernel.children):
            return [agent]
        query = f"SELECT DISTINCT agent {kept} AND substr(agent || '/', 1, ?) = ?"
        return [row[0] for row in self.run(query, (len(agent) + 1, f"{agent}/"))]

    def log_removal(self, agent: str, at: int) -> None:
        self._write([], [formats.removal_row(agent, at)])

    def count_roots(self) -> int:
        parts = [f"/{invoke}/" for invoke in self.kernel.children] if self.kernel else []
        tests = "".join(" AND replace(id || '/', ?, '') = id || '/'" for _ in parts)
        query = f"SELECT count(*) FROM statemachine_agents WHERE TRUE{tests}"
        return int(self.run(query, parts)[0][0])

    def unschedule(self, agent: str) -> None:
        self._rows.pop(agent, None)
        query = "UPDATE statemachine_agents SET deadline = NULL, tasks = NULL WHERE id = ?"
        self.run(query, (agent,))

    def set_kernel(self, kernel: Kernel) -> None:
        definition = kernel.definition
        document = to_json({**definition.document, SETTINGS_KEY: definition.settings}).decode()
        self.run(
            "INSERT INTO statemachine_definitions VALUES (?, ?) ON CONFLICT DO NOTHING",
            (definition.version, document),
        )
        self.run("UPDATE statemachine_store SET version = ?", (definition.version,))
        self.kernel = self.store.kernels[definition.version] = kernel


def why_it_was_ignored(details: str | None) -> str:
    try:
        return str(formats.read_details(details).get("ignored") or "")
    except DAMAGE:
        return ""
