"""An agent's commands as a Pydantic AI toolset. It needs the `pydantic-ai` extra."""

import asyncio
from typing import Any

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.messages import ModelResponse
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from statemachine.integrations.model_tools import DEFAULT_WAIT, Answer, ModelTools, event_id
from statemachine.runtime.async_engine import AsyncEngine
from statemachine.runtime.engine import Engine
from statemachine.times import DurationLike

# The machine checks the arguments, so that a mistake is an answer and uses up no retry.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


class MachineToolset(AbstractToolset[Any]):
    """Offers a model, at each turn, those of the agent's `by: model` commands that are legal.

    `wait` is the longest that an answer waits for the tasks that its command starts.
    """

    def __init__(
        self, engine: Engine | AsyncEngine, agent: str, *, wait: DurationLike = DEFAULT_WAIT
    ) -> None:
        self._tools, self._agent = ModelTools(engine, agent, wait=wait), agent

    @property
    def id(self) -> str:
        return f"statemachine:{self._agent}"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: ToolsetTool(
                toolset=self,
                # The commands of one response apply in the order in which the model wrote them.
                tool_def=ToolDefinition(
                    name=name, description=about, parameters_json_schema=schema, sequential=True
                ),
                max_retries=ctx.max_retries,
                args_validator=_ANY_ARGUMENTS,
            )
            for name, about, schema in await asyncio.to_thread(self._tools.allowed)
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Answer:
        # Unlike the run's id, this is the same when a saved history is resumed.
        responses = (it for it in reversed(ctx.messages) if isinstance(it, ModelResponse))
        turn = next(((it.timestamp.timestamp(), it.provider_response_id) for it in responses), None)
        return await self._tools.acall(name, tool_args, id=event_id(ctx.tool_call_id, turn))
