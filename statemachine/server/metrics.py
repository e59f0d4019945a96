"""`GET /metrics`, for Prometheus. All is read at each scrape, so no event pays for it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse

from statemachine.runtime.consumers import steps_between
from statemachine.server.service import Service

if TYPE_CHECKING:
    from prometheus_client import Metric

# So that a scrape after a long pause still answers in time.
_STEPS_A_SCRAPE = 100_000


def metrics_routes(service: Service) -> APIRouter:
    router, collector, lock = APIRouter(tags=["Health"]), _Collector(service), Lock()

    @router.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """Counts of agents, steps and outputs, and the health of sources and receivers."""
        if not find_spec("prometheus_client"):
            advice = "pip install '.[server]' in the project's folder"
            raise HTTPException(501, f"/metrics needs prometheus-client: {advice}")
        from prometheus_client import generate_latest

        with lock:
            return Response(generate_latest(collector), media_type="text/plain; version=0.0.4")

    return router


class _Collector:
    """Keeps its cursor in memory, since a stored consumer would hold back pruning."""

    def __init__(self, service: Service) -> None:
        self._service, self._engine = service, service.engine
        self._cursor: int | None = None
        self._entries, self._outputs = Counter[str](), Counter[str]()
        self._refusals = Counter[str]()

    def collect(self) -> "Iterator[Metric]":
        service, engine = self._service, self._engine
        snapshots, consumers, end = engine.snapshots(), engine.consumers(), engine.cursor()
        self._count(end)
        states = dict.fromkeys(engine.definition.public, 0)
        outputs = dict.fromkeys(engine.definition.outputs, 0)
        showing = Counter(snapshot.state for snapshot in snapshots)
        needs = Counter(str(kind) for item in snapshots if (kind := item.meta.get("needs_person")))
        sources = {source.name: source.connected for source in service.sources}
        receivers = {receiver.name: receiver.problem is None for receiver in service.receivers}
        unread = {name: end - cursor for name, cursor in consumers.items()}
        yield _metric("agents", "Agents that show each state.", "state", states | showing)
        yield _metric("agents_needing_person", "Agents that need a person.", "kind", needs)
        yield _metric(
            "steps_total", "Steps in the store's life.", "machine", {engine.definition.name: end}
        )
        yield _metric(
            "state_entries_total", "Moves into each state.", "state", states | self._entries
        )
        yield _metric("outputs_total", "Outputs emitted.", "output", outputs | self._outputs)
        commands = dict.fromkeys(engine.definition.commands, 0)
        yield _metric("refusals_total", "Commands refused.", "command", commands | self._refusals)
        phases = Counter(task.phase if task.handled else "unhandled" for task in engine.tasks())
        yield _metric("tasks", "Tasks that have not ended.", "phase", phases)
        yield _metric("source_up", "1 if the source is connected.", "source", sources)
        yield _metric("receiver_up", "0 if the last notice failed.", "receiver", receivers)
        yield _metric("consumer_unread_steps", "Steps not yet read.", "consumer", unread)

    def _count(self, end: int) -> None:
        """Counting begins at the first scrape, as Prometheus heeds only the increases."""
        after = end if self._cursor is None else max(self._cursor, end - _STEPS_A_SCRAPE)
        for step in steps_between(self._engine.steps, after, end):
            if step.snapshot and step.snapshot.state != step.snapshot.previous:
                self._entries[step.snapshot.state] += 1
            self._outputs.update(output.output for output in step.outputs)
            if step.refused and step.event:
                self._refusals[step.event] += 1
            self._cursor = step.cursor
        self._cursor = end


def _metric(name: str, about: str, label: str, values: Mapping[str, int]) -> "Metric":
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"statemachine_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
