"""Runs of OpenAI's Agents SDK, on the mock model that the coding agents use."""

from contextlib import suppress

from agents import Agent, OpenAIResponsesModel, Runner, set_trace_processors
from openai import AsyncOpenAI, BadRequestError

from tests.real_coding_agents.model import Model

# The default processor would upload each trace.
set_trace_processors([])


def _run(prompt, refusal=None):
    server = Model()
    server.refusal = refusal
    client = AsyncOpenAI(base_url=server.url, api_key="mock", max_retries=0)
    try:
        with suppress(BadRequestError):
            Runner.run_sync(Agent("planner", model=OpenAIResponsesModel("mock", client)), prompt)
    finally:
        server.shutdown()


def turn():
    _run("SECRET")


def provider_fails():
    _run("SECRET", refusal=400)
