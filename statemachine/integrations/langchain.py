"""An agent's commands as the tools of a LangChain agent. It needs the `langchain` extra."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain.tools import BaseTool, ToolException
from langchain.tools.tool_node import ToolCallRequest

from statemachine.errors import InputError
from statemachine.integrations.model_tools import (
    DEFAULT_WAIT,
    Answer,
    ModelTools,
    Tool,
    event_id,
    is_error,
)
from statemachine.runtime.async_engine import AsyncEngine
from statemachine.runtime.engine import Engine
from statemachine.times import DurationLike

_Reply = TypeVar("_Reply")


class _CommandTool(BaseTool):
    machine: ModelTools
    event_id: str | None = None
    handle_tool_error: bool = True

    def _run(self, /, **args: Any) -> str:
        return _content(self.machine.call(self.name, args, id=self.event_id))

    async def _arun(self, /, **args: Any) -> str:
        return _content(await self.machine.acall(self.name, args, id=self.event_id))


def _content(answer: Answer) -> str:
    text = json.dumps(answer, ensure_ascii=False)
    if is_error(answer):
        raise ToolException(text)
    return text


class MachineMiddleware(AgentMiddleware[Any, Any]):
    """Offers a model, at each turn, those of the agent's `by: model` commands that are legal.

    `wait` is the longest that an answer waits for the tasks that its command starts.
    """

    def __init__(
        self, engine: Engine | AsyncEngine, agent: str, *, wait: DurationLike = DEFAULT_WAIT
    ) -> None:
        self._machine = ModelTools(engine, agent, wait=wait)
        self.tools = [self._tool(tool) for tool in self._machine.declared()]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], _Reply]
    ) -> _Reply:
        return handler(self._offering(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[_Reply]]
    ) -> _Reply:
        return await handler(await asyncio.to_thread(self._offering, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]
    ) -> _Reply:
        return handler(self._routed(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        return await handler(self._routed(request))

    def _tool(self, tool: Tool, id_: str | None = None) -> _CommandTool:
        name, about, schema = tool
        return _CommandTool(
            name=name, description=about, args_schema=schema, machine=self._machine, event_id=id_
        )

    def _offering(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        allowed = [self._tool(tool) for tool in self._machine.allowed()]
        others = [tool for tool in request.tools if not isinstance(tool, _CommandTool)]
        names = {tool.name for tool in others if isinstance(tool, BaseTool)}
        for tool in self._machine.declared():
            if tool.name in names:
                raise InputError(f"a tool and a command are both named {tool.name!r}; rename one")
        return request.override(tools=[*others, *allowed])

    def _routed(self, request: ToolCallRequest) -> ToolCallRequest:
        """Gives a command's tool its event id. An edit may have added it since the start."""
        call = request.tool_call
        # It names the graph's task, and so is the same after a retry or a resumed checkpoint.
        turn = request.runtime.config.get("metadata", {}).get("langgraph_checkpoint_ns")
        for tool in self._machine.declared():
            if tool.name == call["name"]:
                return replace(request, tool=self._tool(tool, event_id(call["id"], turn)))
        return request
