"""Recorded spans of real frameworks, played through the real SDK, and some made here."""

import itertools
import json

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import StatusCode, set_span_in_context

from statemachine import Engine, InputError, ManualClock, load
from statemachine.integrations.otel import OfficeSpanProcessor
from tests.integrations.span_cases import CASES, changes
from tests.support import FIXTURES, START

IDLE, WORKING, DELEGATING = "idle", "working", "working: Sub-agent researcher"
ERRORS = {"pydantic-ai": "ModelServerError", "strands": "InternalServerError"}


class Traced:
    def __init__(self, office):
        self.clock = ManualClock(START)
        self.engine = Engine(office, clock=self.clock, store=":memory:")
        self.processor = OfficeSpanProcessor(self.engine)
        self.provider = TracerProvider(
            resource=Resource({"service.name": "billing"}), shutdown_on_exit=False
        )
        self.provider.add_span_processor(self.processor)
        self.tracer = self.provider.get_tracer("test")
        self.span = self.tracer.start_as_current_span

    @property
    def shown(self):
        (now,) = self.engine.snapshots()
        return f"{now.state}: {now.note}" if now.note else now.state

    def play(self, framework, case):
        """What shows after each start and end, without repeats."""
        spans, shown = {}, []
        lines = (FIXTURES / "otel" / f"{framework}.jsonl").read_text().splitlines()
        for row in (row for row in map(json.loads, lines) if row["case"] == case):
            if "start" in row:
                context = set_span_in_context(spans[row["parent"]]) if "parent" in row else None
                spans[row["start"]] = self.tracer.start_span(
                    row["name"], context, attributes=row.get("attributes")
                )
            else:
                span = spans[row["end"]]
                span.set_attributes(row.get("attributes", {}))
                span.set_status(StatusCode[row["status"]], row.get("description"))
                for kind in row.get("exceptions", ()):
                    span.add_event("exception", {"exception.type": kind})
                span.end()
            shown.append(self.shown if len(self.engine.snapshots()) == 1 else None)
        return [item for item, _ in itertools.groupby(shown)]


@pytest.fixture
def traced(office):
    return Traced(office)


@pytest.mark.parametrize("framework", ERRORS)
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("turn", [WORKING, IDLE]),
        ("tool fails", [WORKING, IDLE]),
        ("cancelled", [WORKING, IDLE]),
        ("approval", [WORKING, IDLE]),
        ("sub-agent", [WORKING, DELEGATING, WORKING, IDLE]),
        ("provider fails", [WORKING, "degraded: A model call failed: {}", "error: {}"]),
        (
            "sub-agent fails",
            [
                WORKING,
                DELEGATING,
                "degraded: A model call failed: {}",
                "working: A sub-agent failed: {}",
                IDLE,
            ],
        ),
    ],
)
def test_a_recorded_run_shows_truly(traced, framework, case, expected):
    assert traced.play(framework, case) == [item.format(ERRORS[framework]) for item in expected]
    assert traced.engine.snapshots()[0].agent == "planner"
    assert traced.processor._runs == {}


@pytest.mark.parametrize(("framework", "case"), CASES)
def test_pauses_handoffs_and_failures_show_truly(traced, framework, case):
    traced.play(framework, case)
    assert changes(traced.engine) == CASES[framework, case]


def test_only_its_own_conversation_ends_a_pause_even_in_another_process(traced):
    def run(conversation, error=None):
        with traced.span("invoke_agent planner") as span:
            span.set_attribute("gen_ai.conversation.id", conversation)
            if error:
                span.set_attribute("error.type", error)
                span.set_status(StatusCode.ERROR)
        return traced.shown

    assert run("a", "langgraph.errors.GraphInterrupt") == "waiting: Needs an answer: an interrupt"
    assert run("b") == "waiting: Needs an answer: an interrupt"
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(OfficeSpanProcessor(traced.engine))
    traced.span = provider.get_tracer("test").start_as_current_span
    assert run("a") == IDLE


def test_a_failure_that_ends_a_workflow_too_needs_one_person(traced):
    with (
        pytest.raises(TimeoutError),
        traced.span("invoke_workflow team"),
        traced.span("invoke_agent planner"),
    ):
        raise TimeoutError
    shown = {each.agent: each.state for each in traced.engine.snapshots()}
    assert shown == {"planner": "error", "team": IDLE}


def test_a_workflow_that_an_agent_calls_is_part_of_its_run(traced):
    with traced.span("invoke_agent a"), traced.span("invoke_workflow w"):
        assert traced.shown == WORKING
        with traced.span("invoke_agent researcher"):
            assert traced.shown == DELEGATING


def test_a_throttled_call_is_degraded_until_its_retry_succeeds(traced):
    throttled = "degraded: A model call failed: ModelThrottledException"
    assert traced.play("strands", "throttled") == [WORKING, throttled, WORKING, IDLE]


@pytest.mark.parametrize(
    ("name", "attributes", "agent"),
    [
        ("invoke_agent x", {"gen_ai.agent.name": "Ada", "gen_ai.agent.id": "7"}, "Ada"),
        ("invoke_agent Strands Agents", {}, "Strands Agents"),
        ("invoke_agent", {"gen_ai.agent.id": 7}, "7"),
        ("agent run", {"gen_ai.operation.name": "invoke_agent"}, "billing"),
        ("invoke_agent  a\nb" + "c" * 300, {}, "a b" + "c" * 253),
    ],
)
def test_how_an_agent_is_named(traced, name, attributes, agent):
    with traced.span(name, attributes=attributes):
        assert traced.engine.snapshot(agent).state == WORKING


def test_other_spans_make_no_agent_and_no_step(traced):
    with traced.span("GET /"), traced.span("chat mock"):
        assert traced.engine.steps() == []
    with traced.span("invoke_agent a"):
        cursor = traced.engine.cursor()
        with traced.span("SELECT"):
            pass
        assert traced.engine.cursor() == cursor


def test_a_sub_agents_work_keeps_its_parents_run_alive(traced):
    with traced.span("invoke_agent a"):
        with traced.span("invoke_agent b"):
            for _ in range(10):
                with traced.span("execute_tool slow"):
                    traced.clock.advance("9m")
        assert traced.shown == "focused"


def test_a_span_that_outlives_its_run_does_not_open_it_again(traced):
    with traced.span("invoke_agent a"):
        late = traced.tracer.start_span("chat mock")
    traced.clock.advance("1h")
    late.end()
    assert traced.shown == IDLE


def test_a_span_that_says_only_later_what_it_is_counts_at_its_end(traced):
    with traced.span("work") as span:
        span.set_attributes({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"})
        span.set_status(StatusCode.ERROR)
    assert traced.shown == "error: Error"


def test_an_interruption_is_no_error(traced):
    with traced.span("invoke_agent a") as span:
        span.record_exception(KeyboardInterrupt())
        span.set_status(StatusCode.ERROR)
    assert (traced.shown, traced.engine.steps()[-1].event) == (IDLE, "run.aborted")


def test_no_prompt_and_no_message_is_stored(traced):
    prompt = {"gen_ai.input.messages": "hunter2"}
    with pytest.raises(OSError, match="hunter2"), traced.span("invoke_agent a", attributes=prompt):
        raise OSError("hunter2")
    assert traced.shown == "error: OSError"
    assert [step for step in traced.engine.steps() if "hunter2" in step.to_json()] == []


def test_a_closed_engine_is_logged_and_the_agent_goes_on(traced, caplog):
    traced.engine.close()
    with traced.span("invoke_agent a"):
        pass
    assert caplog.messages[0] == "The office missed run.started of 'a': the engine is closed"
    assert traced.provider.force_flush()


def test_another_machine_is_refused():
    with pytest.raises(InputError, match="takes an office"):
        OfficeSpanProcessor(Engine(load("role")))
