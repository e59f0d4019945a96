"""Each framework, through its real instrumentation, and what the office shows."""

import json
import os
from collections import defaultdict
from contextlib import contextmanager

import pytest
from opentelemetry.instrumentation import openai_agents as openai_agents_v2
from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor
from opentelemetry.instrumentation.genai.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from statemachine import Engine
from statemachine.integrations.langgraph import OfficeInterrupts
from statemachine.integrations.otel import OfficeSpanProcessor
from tests.integrations.span_cases import CASES, changes
from tests.real_frameworks import graphs, openai_agents
from tests.support import FIXTURES

FRAMEWORKS = {
    "langgraph": (LangChainInstrumentor, graphs),
    "openai-agents": (OpenAIAgentsInstrumentor, openai_agents),
    "openai-agents-v2": (openai_agents_v2.OpenAIAgentsInstrumentor, openai_agents),
}
KEPT = ("operation.name", "agent.name", "workflow.name", "conversation.id", "error.type")


class Recorder(SpanProcessor):
    def __init__(self, case):
        self.case, self.rows, self._numbers = case, [], {}

    def on_start(self, span, parent_context=None):
        number = self._numbers[span.context.span_id] = len(self._numbers) + 1
        parent = {"parent": self._numbers[span.parent.span_id]} if span.parent else {}
        self._add(span, start=number, name=span.name, **parent)

    def on_end(self, span):
        row = {"end": self._numbers[span.context.span_id], "status": span.status.status_code.name}
        if span.status.description == "abandoned stream":
            row["description"] = span.status.description
        self._add(span, **row)

    def _add(self, span, **row):
        attributes = {key: value for key, value in span.attributes.items() if key.endswith(KEPT)}
        self.rows.append({"case": self.case, **row, "attributes": attributes})


@pytest.fixture(scope="module")
def recorded():
    rows = defaultdict(list)
    yield rows
    if os.environ.get("RECORD"):
        for framework, lines in rows.items():
            text = "".join(json.dumps(line) + "\n" for line in lines)
            (FIXTURES / "otel" / f"{framework}.jsonl").write_text(text)


@contextmanager
def instrumented(framework, *processors):
    provider, instrumentor = TracerProvider(), FRAMEWORKS[framework][0]()
    for processor in processors:
        provider.add_span_processor(processor)
    instrumentor.instrument(tracer_provider=provider)
    try:
        yield
    finally:
        instrumentor.uninstrument()


@pytest.fixture
def engine(office):
    with Engine(office, store=":memory:") as engine:
        yield engine
        assert "SECRET" not in str([step.to_dict() for step in engine.steps()])


@pytest.mark.parametrize(("framework", "case"), CASES)
def test_the_office_shows_each_case_truly(engine, recorded, framework, case):
    with instrumented(framework, OfficeSpanProcessor(engine), recorder := Recorder(case)):
        getattr(FRAMEWORKS[framework][1], case)()
    recorded[framework] += recorder.rows
    assert changes(engine) == CASES[framework, case]


def test_with_the_callback_a_hand_built_graph_waits_at_its_interrupt(engine):
    with instrumented("langgraph", processor := OfficeSpanProcessor(engine)):
        graphs.hand_built_interrupt([OfficeInterrupts(processor)])
    assert changes(engine) == {"team": "idle working waiting idle working idle"}
    outputs = [output.data for step in engine.steps() for output in step.outputs]
    assert [each.get("outcome", each["kind"]) for each in outputs] == ["answer", "answered"]
