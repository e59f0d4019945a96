"""An agent's commands as an MCP server, for `statemachine mcp`. It needs the `mcp` extra."""

import asyncio
import json
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from statemachine.errors import StateMachineError
from statemachine.integrations.model_tools import DEFAULT_WAIT, STATUS, ModelTools, is_error
from statemachine.runtime import log
from statemachine.runtime.async_engine import AsyncEngine
from statemachine.runtime.engine import Engine
from statemachine.times import DurationLike

_INSTRUCTIONS = (
    "A state machine decides which of these tools may be used, and when. Call `status` first. Every"
    " answer lists the tools that are `allowed` next. A refused call changes nothing, and says why."
)
_STATUS_TOOL = types.Tool(
    name=STATUS,
    description="Read the current state, and which of the other tools are allowed now.",
    input_schema={"type": "object", "properties": {}},
)


def create_server(
    engine: Engine | AsyncEngine, agent: str, *, wait: DurationLike = DEFAULT_WAIT
) -> Server[Any]:
    """Returns the MCP SDK's server for one agent, to run on a transport of your choice.

    `wait` is the longest that an answer waits for the tasks that its command starts.
    """
    tools = ModelTools(engine, agent, wait=wait)
    # The list never changes, since many clients read it only once.
    listed = [
        types.Tool(name=name, description=description, input_schema=schema)
        for name, description, schema in tools.declared()
    ]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*listed, _STATUS_TOOL])

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name == STATUS:
                answer = await asyncio.to_thread(tools.status)
            else:
                # A request's id starts again in each session, so it cannot be the event's id.
                answer = await tools.acall(call.name, call.arguments)
        except StateMachineError as error:
            log.failure("command_failed", error, agent=agent)
            answer = {"error": "the agent cannot be reached; call status before you try again"}
        text = types.TextContent(type="text", text=json.dumps(answer, ensure_ascii=False))
        return types.CallToolResult(
            content=[text], structured_content=answer, is_error=is_error(answer)
        )

    return Server(
        engine.definition.name,
        version=version("agent-statemachine"),
        instructions=f"{engine.definition.description} {_INSTRUCTIONS}".strip(),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
