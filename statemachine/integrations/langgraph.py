"""Reports a LangGraph graph's own interrupts, of which its spans say nothing."""

from typing import Any
from uuid import UUID

from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent

from statemachine.integrations.otel import OfficeSpanProcessor
from statemachine.integrations.recent import Recent


class OfficeInterrupts(GraphCallbackHandler):
    """A callback that makes a graph need a person from an interrupt until its thread runs again."""

    def __init__(self, processor: OfficeSpanProcessor) -> None:
        self._processor = processor
        # The graph's name and thread, for each recent run of an outermost graph.
        self._graphs: Recent[UUID | None, tuple[str, str]] = Recent()

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        if run.get("parent_run_id") is None:
            metadata = run.get("metadata") or {}
            graph = metadata.get("workflow_name") or run["name"], str(metadata.get("thread_id", ""))
            self._graphs[run["run_id"]] = graph
            self._processor.report_pause(*graph, is_paused=False)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if graph := self._graphs.get(event.run_id):
            self._processor.report_pause(*graph, is_paused=True)
