"""An agent's `by: model` commands, as tools for a model.

This module decides what is offered, what is accepted and what the model is told. `mcp.py`,
`pydantic_ai.py` and `langchain.py` only fit it to their frameworks.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Collection, Generator, Mapping
from typing import Any, NamedTuple

from statemachine.definition.json_schema import object_schema
from statemachine.definition.model import Event
from statemachine.errors import (
    REFUSALS,
    InputError,
    RefusedError,
    StepError,
    UnknownAgentError,
    quoted,
    suggestion,
)
from statemachine.integrations.fields import digest
from statemachine.kernel.names import check_name
from statemachine.kernel.state import AgentState
from statemachine.kernel.tasks import invocations
from statemachine.records import Snapshot
from statemachine.runtime import log
from statemachine.runtime.async_engine import AsyncEngine
from statemachine.runtime.engine import Engine
from statemachine.times import DurationLike, parse_duration, to_datetime

Answer = dict[str, Any]
STATUS = "status"
DEFAULT_WAIT = "30s"
REPEAT = "an earlier call with this id was accepted, so this one was not applied"
# Providers allow 64 characters, but an MCP client puts the server's name in front.
_NAME_LENGTH = 48
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.2


class Tool(NamedTuple):
    """A command as a model sees it. `schema` is the JSON Schema of its arguments."""

    name: str
    description: str
    schema: dict[str, Any]


class ModelTools:
    """The tools of one agent, for a framework that has no adapter.

    `wait` is the longest that an answer waits, in real time, for the tasks that its command starts.
    Only `acall` may be used on an event loop, since the other methods read the store.
    """

    def __init__(
        self, engine: Engine | AsyncEngine, agent: str, *, wait: DurationLike = DEFAULT_WAIT
    ) -> None:
        if not isinstance(engine, Engine | AsyncEngine):
            raise InputError(f"tools need an Engine or an AsyncEngine, not {quoted(engine)}")
        self._engine = engine.engine if isinstance(engine, AsyncEngine) else engine
        self._agent = check_name("an agent's id", agent)
        self._wait_seconds = parse_duration(wait) / 1000

    def declared(self) -> list[Tool]:
        """Returns a tool for each command that a model may ever give. It does not block."""
        return [
            Tool(name, it.description or f"Give the command {it.name}.", object_schema(it))
            for name, it in self._commands().items()
        ]

    def allowed(self) -> list[Tool]:
        """Returns the tools whose commands are legal now."""
        names = self._allowed_names()
        return [tool for tool in self.declared() if tool.name in names]

    def status(self) -> Answer:
        """Returns the agent's `state`, `reason` and `note`, and the tools that are `allowed`."""
        state = self._state()
        snapshot = Snapshot(self._agent, state)
        answer: Answer = {"state": snapshot.state, "reason": snapshot.reason, "note": snapshot.note}
        answer["allowed"] = self._allowed_names()
        if state.configuration.finished:
            answer["finished"] = True
        if tasks := self._engine.tasks(self._agent):
            answer["tasks"] = [
                f"{it.task} has not ended yet"
                if it.handled
                else f"{it.task} cannot start, as no worker handles it"
                for it in tasks
            ]
        return answer

    def call(self, name: str, args: object, *, id: str | None = None) -> Answer:  # noqa: A002
        """Gives a tool's command, and returns the answer for the model, as JSON data.

        A model's mistake is never an exception. A second call with the same `id` is not applied.
        """
        steps = self._call(name, args, id)
        while isinstance(step := next(steps), float):
            time.sleep(step)
        return step

    async def acall(self, name: str, args: object, *, id: str | None = None) -> Answer:  # noqa: A002
        """Works like `call`, without blocking the event loop."""
        steps = self._call(name, args, id)
        # No thread is held during a pause, since the task's handler may need one.
        while isinstance(step := await asyncio.to_thread(steps.__next__), float):
            await asyncio.sleep(step)
        return step

    def _call(self, name: str, args: object, id_: str | None) -> Generator[float | Answer]:
        """Yields the seconds to pause for while tasks run, and at last the answer."""
        # This read also brings in another worker's edit, which may have changed who may do what.
        earlier = self._invocations()
        try:
            command, data = self._checked(name, args)
            is_repeat = self._engine.send(self._agent, command, data, id=id_).duplicate
        except REFUSALS as error:
            yield self._rejection(error) | self.status()
            return
        answer: Answer = {"outcome": "accepted"}
        if is_repeat:
            # The first call may have died while it waited, and its tasks are among `earlier`.
            answer["repeat"], earlier = REPEAT, set()
        deadline, pause = time.monotonic() + self._wait_seconds, _FIRST_PAUSE_SECONDS
        while self._is_working(earlier) and (left := deadline - time.monotonic()) > 0:
            yield min(pause, left)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield answer | self.status()

    def _checked(self, name: str, args: object) -> tuple[str, Mapping[str, Any]]:
        commands = self._commands()
        if name not in commands:
            raise InputError(f"there is no tool {quoted(name)}{suggestion(str(name), commands)}")
        args = {} if args is None else args
        if not isinstance(args, Mapping):
            raise InputError(f"the arguments of {name} must be a JSON object, not {quoted(args)}")
        # The engine would take a derived field as given, as it must for a replay.
        known = object_schema(commands[name])["properties"]
        for key in args:
            if key not in known:
                hint = suggestion(str(key), known) if known else "; it takes none"
                raise InputError(f"{name} has no argument {quoted(key)}{hint}")
        return commands[name].name, {key: _as_typed(it, known[key]) for key, it in args.items()}

    def _rejection(self, error: RefusedError | InputError | StepError) -> Answer:
        if isinstance(error, InputError):
            return {"outcome": "invalid", "error": str(error)}
        if isinstance(error, StepError):
            # Its message may hold the host's paths and errors, so only the log gets it.
            log.failure("command_failed", error, agent=self._agent)
            return {"outcome": "failed", "error": "the machine failed on this, and is unchanged"}
        refused = {key: value for key, value in error.to_dict().items() if key != "allowed"}
        if error.retry_at:
            # A model has no clock.
            wait = error.retry_at - to_datetime(self._engine._now())
            refused["retry_in_seconds"] = max(0.0, wait.total_seconds())
        return {"outcome": "refused", "refused": refused}

    def _commands(self) -> dict[str, Event]:
        commands = self._engine.definition_of(self._agent).commands
        names = tool_names([name for name, command in commands.items() if "model" in command.by])
        return {tool: commands[command] for command, tool in names.items()}

    def _allowed_names(self) -> list[str]:
        legal = {command.name for command in self._engine.allowed(self._agent)}
        return [name for name, command in self._commands().items() if command.name in legal]

    def _state(self) -> AgentState:
        try:
            return self._engine._state(self._agent)
        except UnknownAgentError:
            self._engine.start(self._agent)
            return self._engine._state(self._agent)

    def _invocations(self) -> set[tuple[str, str]]:
        return {(it.invoke, it.serial) for it in invocations(self._state())}

    def _is_working(self, earlier: set[tuple[str, str]]) -> bool:
        """Whether a task that began after `earlier` can still end. One may lead to the next."""
        if not (started := {invoke for invoke, _ in self._invocations() - earlier}):
            return False
        # A task that has ended between the two reads may have started another.
        unhandled = {it.id for it in self._engine.tasks(self._agent) if not it.handled}
        return bool(started - unhandled)


def tool_names(commands: Collection[str]) -> dict[str, str]:
    """A name for each command that all providers take: a letter, then letters, digits and `_`."""
    plain = {it: re.sub(r"^(?![A-Za-z])", "do_", _word(it)) for it in commands}
    # A command that needs no new name keeps its own, whatever others would be called.
    taken = {it for it in commands if plain[it] == it and len(it) <= _NAME_LENGTH} - {STATUS}
    names, uses = {it: it for it in taken}, Counter([STATUS, *plain.values()])
    for command in sorted(plain.keys() - taken):
        name, is_shared = plain[command], uses[plain[command]] > 1
        while is_shared or len(name) > _NAME_LENGTH or name in taken:
            name, is_shared = f"{name[: _NAME_LENGTH - 7]}_{digest(command, name)[:6]}", False
        taken.add(names.setdefault(command, name))
    return {command: names[command] for command in commands}


def event_id(call_id: str | None, turn: object) -> str | None:
    """An id that is the same only when a framework runs the very same tool call again.

    Some providers number their calls from zero in every response, so a call's id alone would make
    a new command pass for a repeat. `turn` tells one response from another.
    """
    return f"{_word(call_id)[:100]}@{digest(call_id, turn)[:16]}" if call_id and turn else None


def is_error(answer: Answer) -> bool:
    """A refusal is none: some clients end a run at an error, and the model should go on."""
    return "error" in answer


def _as_typed(value: object, schema: Mapping[str, Any]) -> object:
    """To JSON Schema 5.0 is an integer, and some providers write every number that way."""
    if isinstance(value, float) and value.is_integer() and schema.get("type") == "integer":
        return int(value)
    return value


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)
