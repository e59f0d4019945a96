"""OpenTelemetry's GenAI spans as office events. It needs the `otel` extra."""

import logging
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Lock

from statemachine import limits
from statemachine.errors import InputError, StateMachineError
from statemachine.integrations.tracker import ABORTED, FAILED, FINISHED, QUESTION, Run, RunTracker
from statemachine.runtime.engine import Engine

try:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
    from opentelemetry.trace import SpanContext
except ImportError as error:
    raise ImportError(
        "this needs an extra: pip install '.[otel]' in the project's folder"
    ) from error

_AGENT, _WORKFLOW = "invoke_agent", "invoke_workflow"
_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_ACTIVITY = (*_MODEL_CALLS, "execute_tool", "embeddings", "retrieval", "plan", "fetch_response")
# The exceptions that frameworks use for control flow, with how each ends a run.
_PAUSES = ("GraphInterrupt", "NodeInterrupt")
_STOPS = ("CancelledError", "GeneratorExit", "KeyboardInterrupt", "GraphDrained", *_PAUSES)
_CONTROL_FLOW = dict.fromkeys(_STOPS, ABORTED) | {"ParentCommand": FINISHED}
# What the instrumentation of OpenAI's Agents SDK says where it has no name.
_UNNAMED_AGENT, _UNNAMED_WORKFLOW = "OpenAI Agent", "Agent workflow"
_PAUSE_PREFIX, _PAUSE_LASTS = "interrupt:", "24h"
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _SpanRun(Run):
    # The run of the agent that called this one, or of the workflow that it is part of.
    outer: "_SpanRun | None" = None
    is_workflow: bool = False
    # For a workflow: whether its latest agent failed or paused, and so has told a person already.
    is_cut_short: bool = False
    # The pauses that its agent had when it began, one of which it may be resuming.
    pauses: set[str] = field(default_factory=set)


class OfficeSpanProcessor(SpanProcessor):
    """An OpenTelemetry span processor that reports agents' spans to an office engine.

    Each `invoke_agent` or `invoke_workflow` span is a run, and one nested in an agent's is a
    sub-agent's run. Events are sent on the caller's thread, and those that the engine refuses are
    logged. You remain responsible for closing the engine.
    """

    def __init__(self, engine: Engine) -> None:
        if not (isinstance(engine, Engine) and "run.started" in engine.definition.events):
            raise InputError('OfficeSpanProcessor takes an office, as in Engine(load("office"))')
        self._engine, self._tracker, self._lock = engine, RunTracker[_SpanRun](), Lock()
        # The run that each span belongs to.
        self._runs: dict[str, _SpanRun] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        run = self._runs.get(_id(span.parent))
        if _is_run(span, run):
            run = self._begin(span, run)
        elif run and _operation(span) in _ACTIVITY:
            with self._sending():
                self._progress(run)
        if run:
            self._runs[key := _id(span.context)] = run
            # Some spans never end, as on a cancellation, and some get children after their end.
            weakref.finalize(span, self._runs.pop, key, None)

    def on_end(self, span: ReadableSpan) -> None:
        operation, key = _operation(span), _id(span.context)
        run = self._runs.get(key)
        if not (run and run.id == key) and _is_run(span, run):
            # At its start, nothing marked this span as an agent's.
            run = self._begin(span, run)
        if not (run and self._is_open(run)):
            return
        failure = _failure(span)
        with self._sending():
            self._resume(run, span)
            if run.id == key:
                self._end(run, span, failure)
            elif operation in _ACTIVITY:
                self._progress(run)
                if operation in _MODEL_CALLS and not failure:
                    self._tracker.send(run.agent, "provider.recovered")
                elif operation in _MODEL_CALLS and failure not in _CONTROL_FLOW:
                    note = f"A model call failed: {failure}"
                    self._tracker.send(run.agent, "provider.degraded", note=note)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Nothing is buffered. Any other answer would stop the processors after this one."""
        return True

    def report_pause(self, agent: str, conversation: str, *, is_paused: bool) -> None:
        """Reports that an agent waits for a person, or no longer does, where no span says so."""
        with self._sending():
            if is_paused:
                self._pause(_as_name(agent), _pause_id(conversation))
            else:
                self._tracker.resolve(_as_name(agent), QUESTION, _pause_id(conversation))

    def _begin(self, span: ReadableSpan, around: _SpanRun | None) -> _SpanRun:
        name, key = _name(span), _id(span.context)
        outer = around if around and self._is_open(around) else None
        caller = outer if outer and not outer.is_workflow else None
        run = _SpanRun(caller.agent if caller else name, key, key, outer=outer)
        run.is_workflow = _is_workflow(span)
        # The store is asked, since a graph may be resumed in another process than it paused in.
        with suppress(StateMachineError):
            run.pauses = set(self._engine.variables(run.agent).get("questions", ()))
        with self._sending():
            if caller:
                self._tracker.start(run, caller.id, f"Sub-agent {name}")
            else:
                self._tracker.start(run)
            self._resume(run, span)
        return run

    def _resume(self, run: _SpanRun, span: ReadableSpan) -> None:
        """LangChain's instrumentation names the conversation only as a span ends."""
        if (pause := _pause_id(_conversation(span))) in run.pauses:
            run.pauses.remove(pause)
            self._tracker.resolve(run.agent, QUESTION, pause)

    def _pause(self, agent: str, pause: str) -> None:
        """The question is tied to no run, since the run ends while the graph waits."""
        data = {"question": pause, "expires_in": _PAUSE_LASTS, "note": "an interrupt"}
        self._tracker.send(agent, QUESTION.begins, **data)

    def _end(self, run: _SpanRun, span: ReadableSpan, failure: str) -> None:
        event = _CONTROL_FLOW.get(failure, FAILED) if failure else FINISHED
        if failure in _PAUSES:
            self._pause(run.agent, _pause_id(_conversation(span)))
        if run.outer and run.outer.is_workflow:
            run.outer.is_cut_short = event == FAILED or failure in _PAUSES
        if run.is_cut_short:
            event = ABORTED
        self._tracker.end(run, event, failure if event == FAILED else "")

    def _progress(self, run: _SpanRun | None) -> None:
        while run and self._is_open(run):
            self._tracker.progress(run)
            run = run.outer

    def _is_open(self, run: _SpanRun) -> bool:
        return self._tracker.get(run.agent, run.key) is run

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """Holds the tracker for one thread, and then sends its events with the lock released."""
        with self._lock:
            yield
            events = self._tracker.take()
        for agent, name, data, *_ in events:
            try:
                self._engine.send(agent, str(name), data)
            except StateMachineError as error:
                # The SDK would pass it on into the agent's own code.
                _log.warning("The office missed %s of %r: %s", name, agent, error)


def _id(context: SpanContext | None) -> str:
    return f"{context.span_id:016x}" if context else ""


def _operation(span: ReadableSpan) -> object:
    """Some frameworks set no attribute until the span has started. Its name begins the same."""
    return (span.attributes or {}).get("gen_ai.operation.name") or span.name.partition(" ")[0]


def _is_workflow(span: ReadableSpan) -> bool:
    """One instrumentation marks a whole trace as `invoke_agent`, and names no agent on it."""
    is_named = span.name.startswith(_AGENT) or any(_agent_names(span))
    return _operation(span) == _WORKFLOW or (_operation(span) == _AGENT and not is_named)


def _is_run(span: ReadableSpan, around: _SpanRun | None) -> bool:
    """A workflow within a run is part of that run, and a nameless one only groups its agents."""
    if _is_workflow(span):
        return around is None and not span.name.endswith(_UNNAMED_WORKFLOW)
    return _operation(span) == _AGENT


def _agent_names(span: ReadableSpan) -> list[object]:
    attributes, (operation, _, rest) = span.attributes or {}, span.name.partition(" ")
    names = (
        attributes.get("gen_ai.agent.name"),
        rest if operation in (_AGENT, _WORKFLOW) else None,
        attributes.get("gen_ai.workflow.name"),
        attributes.get("gen_ai.agent.id"),
    )
    return [name for name in names if name != _UNNAMED_AGENT]


def _name(span: ReadableSpan) -> str:
    names = (*_agent_names(span), span.resource.attributes.get("service.name"))
    return next(filter(None, map(_as_name, names)), "agent")


def _conversation(span: ReadableSpan) -> object:
    return (span.attributes or {}).get("gen_ai.conversation.id")


def _pause_id(conversation: object) -> str:
    return _as_name(f"{_PAUSE_PREFIX}{conversation or ''}")


def _failure(span: ReadableSpan) -> str:
    """The error's type alone, since its message may quote a prompt."""
    if span.status.is_ok:
        return ""
    # OpenTelemetry's GenAI utilities say this of a stream that its caller left, with no type.
    if span.status.description == "abandoned stream":
        return "GeneratorExit"
    raised = ((event.attributes or {}).get("exception.type") for event in reversed(span.events))
    kinds = ((span.attributes or {}).get("error.type"), *raised)
    kind = next((kind for kind in kinds if kind and kind != "_OTHER"), None)
    return _as_name(kind).rpartition(".")[2] or "Error"


def _as_name(value: object) -> str:
    text = "".join(char if char.isprintable() else " " for char in str(value or ""))
    return text.strip()[: limits.NAME_LENGTH].rstrip()
