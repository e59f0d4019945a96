"""OpenTelemetry's GenAI spans as office events. It needs the `otel` extra."""

import logging
import weakref
from dataclasses import dataclass

from statemachine import limits
from statemachine.errors import InputError, StateMachineError
from statemachine.integrations.office_events import fitted
from statemachine.runtime.engine import Engine
from statemachine.runtime.events import Incoming

try:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
    from opentelemetry.trace import SpanContext
except ImportError as error:
    raise ImportError(
        "this needs an extra: pip install '.[otel]' in the project's folder"
    ) from error

_AGENT = "invoke_agent"
_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_SIGNS_OF_LIFE = (*_MODEL_CALLS, "execute_tool", "embeddings", "retrieval", "plan")
_INTERRUPTIONS = ("CancelledError", "GeneratorExit", "KeyboardInterrupt")
_log = logging.getLogger(__name__)


@dataclass
class _Run:
    agent: str
    id: str
    parent: "_Run | None"
    is_open: bool = True


class OfficeSpanProcessor(SpanProcessor):
    """An OpenTelemetry span processor that reports agents' spans to an office engine.

    Each `invoke_agent` span is a run, and one nested in another is a sub-agent's run. Events are
    sent on the caller's thread, and those that the engine refuses are logged. You remain
    responsible for closing the engine.
    """

    def __init__(self, engine: Engine) -> None:
        if not (isinstance(engine, Engine) and "run.started" in engine.definition.events):
            raise InputError('OfficeSpanProcessor takes an office, as in Engine(load("office"))')
        self._engine = engine
        # The run that each span belongs to.
        self._runs: dict[str, _Run] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        operation, run = _operation(span), self._runs.get(_id(span.parent))
        if operation == _AGENT:
            run = self._begin(span, run)
        elif operation in _SIGNS_OF_LIFE:
            self._progress(run)
        if run:
            self._runs[key := _id(span.context)] = run
            # Some spans never end, as on a cancellation, and some get children after their end.
            weakref.finalize(span, self._runs.pop, key, None)

    def on_end(self, span: ReadableSpan) -> None:
        operation, key = _operation(span), _id(span.context)
        run = self._runs.get(key)
        if operation == _AGENT and not (run and run.id == key):
            # At its start, nothing marked this span as an agent's.
            run = self._begin(span, run)
        if not (run and run.is_open):
            return
        failure = _failure(span)
        if run.id == key:
            run.is_open = False
            if failure in _INTERRUPTIONS:
                self._send(run, "run.aborted", run=key)
            else:
                self._send(run, "run.failed" if failure else "run.finished", run=key, note=failure)
        elif operation in _SIGNS_OF_LIFE:
            self._progress(run)
            if operation in _MODEL_CALLS and not failure:
                self._send(run, "provider.recovered")
            elif operation in _MODEL_CALLS and failure not in _INTERRUPTIONS:
                self._send(run, "provider.degraded", note=f"A model call failed: {failure}")

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Nothing is buffered. Any other answer would stop the processors after this one."""
        return True

    def _begin(self, span: ReadableSpan, around: _Run | None) -> _Run:
        name, parent = _agent_name(span), around if around and around.is_open else None
        run = _Run(parent.agent if parent else name, _id(span.context), parent)
        more = {"parent": parent.id, "note": f"Sub-agent {name}"} if parent else {}
        self._send(run, "run.started", run=run.id, **more)
        return run

    def _progress(self, run: _Run | None) -> None:
        while run and run.is_open:
            self._send(run, "run.progressed", run=run.id)
            run = run.parent

    def _send(self, about: _Run, name: str, **data: str | None) -> None:
        event = fitted(Incoming(about.agent, name, data), self._engine.definition)
        try:
            self._engine.send(about.agent, name, event.data)
        except StateMachineError as error:
            # The SDK would pass it on into the agent's own code.
            _log.warning("The office missed %s of %r: %s", name, about.agent, error)


def _id(context: SpanContext | None) -> str:
    return f"{context.span_id:016x}" if context else ""


def _operation(span: ReadableSpan) -> object:
    """Some frameworks set no attribute until the span has started. Its name begins the same."""
    return (span.attributes or {}).get("gen_ai.operation.name") or span.name.partition(" ")[0]


def _agent_name(span: ReadableSpan) -> str:
    attributes = span.attributes or {}
    names = (
        attributes.get("gen_ai.agent.name"),
        span.name.removeprefix(_AGENT) if span.name.startswith(f"{_AGENT} ") else None,
        attributes.get("gen_ai.agent.id"),
        span.resource.attributes.get("service.name"),
    )
    return next(filter(None, map(_as_name, names)), "agent")


def _failure(span: ReadableSpan) -> str | None:
    """The error's type alone, since its message may quote a prompt."""
    if span.status.is_ok:
        return None
    raised = ((event.attributes or {}).get("exception.type") for event in reversed(span.events))
    kind = (span.attributes or {}).get("error.type") or next(filter(None, raised), None)
    return _as_name(kind).rpartition(".")[2] or "Error"


def _as_name(value: object) -> str:
    text = "".join(char if char.isprintable() else " " for char in str(value or ""))
    return text.strip()[: limits.NAME_LENGTH].rstrip()
