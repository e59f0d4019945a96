"""Runs a scripted model through each adapter, on the real framework or the real MCP client.

A script is called at each turn with the names of the tools on offer and the latest answers. It
returns its calls as (name, arguments), or none to stop. Like some providers, every model here
numbers its calls from zero in each response. The frameworks are slow to import, so each is
imported where it is used.
"""

import asyncio
import json


def parsed(content):
    """An adapter's answer is JSON, and a framework's own is text."""
    return json.loads(content) if content.startswith("{") else {"framework": content}


def pydantic_ai_agent(engine, agent, script):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from statemachine.integrations.pydantic_ai import MachineToolset

    def respond(messages, info):
        answers = [
            part.content if isinstance(part.content, dict) else {"framework": part.content}
            for part in messages[-1].parts
            if hasattr(part, "tool_call_id")
        ]
        calls = script([tool.name for tool in info.function_tools], answers)
        parts = [ToolCallPart(*call, tool_call_id=f"call_{n}") for n, call in enumerate(calls)]
        return ModelResponse(parts or [TextPart("Done.")])

    return Agent(FunctionModel(respond), toolsets=[MachineToolset(engine, agent)], retries=1000)


def pydantic_ai(engine, agent, script):
    from pydantic_ai import UsageLimits

    limits = UsageLimits(request_limit=None)
    asyncio.run(pydantic_ai_agent(engine, agent, script).run("Go.", usage_limits=limits))


def langchain_agent(engine, agent, script, middleware=(), **options):
    from itertools import takewhile

    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from statemachine.integrations.langchain import MachineMiddleware

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **options):
            return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

        def _generate(self, messages, stop=None, run_manager=None, tools=()):
            latest = list(takewhile(lambda it: it.type == "tool", reversed(messages)))[::-1]
            calls = script([it["name"] for it in tools], [parsed(it.content) for it in latest])
            made = [{"name": a, "args": b, "id": f"call_{n}"} for n, (a, b) in enumerate(calls)]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=made))])

    middleware = [*middleware, MachineMiddleware(engine, agent)]
    return create_agent(Scripted(), middleware=middleware, **options)


PROMPT = {"messages": [{"role": "user", "content": "Go."}]}


def langchain(engine, agent, script):
    langchain_agent(engine, agent, script).invoke(PROMPT, {"recursion_limit": 1000})


def langchain_async(engine, agent, script):
    asyncio.run(langchain_agent(engine, agent, script).ainvoke(PROMPT, {"recursion_limit": 1000}))


async def talk_mcp(server, script):
    from mcp import Client

    async with Client(server) as client:
        offered, answers = [tool.name for tool in (await client.list_tools()).tools], []
        while calls := await asyncio.to_thread(script, offered, answers):
            results = [await client.call_tool(*call) for call in calls]
            answers = [parsed(result.content[0].text) for result in results]
            assert answers == [result.structured_content for result in results]
            assert [it.is_error for it in results] == ["error" in it for it in answers]


def mcp(engine, agent, script):
    from statemachine.integrations.mcp import create_server

    asyncio.run(talk_mcp(create_server(engine, agent), script))


def playing(*turns):
    """A script that makes these calls, one a turn, and keeps what it was offered and told."""

    def script(offered, answers):
        script.offered.append(offered)
        script.answers += answers
        return [turns[len(script.offered) - 1]] if len(script.offered) <= len(turns) else []

    script.offered, script.answers = [], []
    return script
