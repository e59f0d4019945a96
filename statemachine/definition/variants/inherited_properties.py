"""Keeps a variant that drops events loading when its original gains a property that sends them."""

from dataclasses import replace

from statemachine.definition.model import matches
from statemachine.definition.yaml.document import Node


def without_dropped_events(base: Node, original: Node) -> Node:
    """Takes out of each `over` and `samples` what named only events that are gone."""
    events, events_before = _sendable(base), _sendable(original)
    if "properties" not in base.entries or events.keys() == events_before.keys():
        return base

    def sends(pattern: Node, declared: dict[str, Node]) -> bool:
        return any(matches((str(pattern.value),), name) for name in declared)

    def over(listed: Node) -> Node:
        if not isinstance(listed.value, list):
            return listed
        kept = [p for p in listed.items if sends(p, events) or not sends(p, events_before)]
        # An empty list would mean every event, so that one is left for the loader to report.
        return replace(listed, value=list(map(over, kept))) if kept else listed

    def samples(given: Node) -> Node:
        gone = _fields(events_before) - _fields(events)
        kept = {key: values for key, values in given.entries.items() if key not in gone}
        return replace(given, value=kept) if given.entries else given

    def narrowed(claim: Node) -> Node:
        edits = {"over": over, "samples": samples}
        parts = {key: edits[key](claim[key]) for key in edits if key in claim.entries}
        return replace(claim, value=claim.entries | parts) if parts else claim

    claims = {name: narrowed(claim) for name, claim in base["properties"].entries.items()}
    properties = replace(base["properties"], value=claims or base["properties"].value)
    return replace(base, value=base.entries | {"properties": properties})


def _sendable(machine: Node) -> dict[str, Node]:
    """The fields of each event and command."""
    none = Node(None, machine.place)
    commands = machine.entries.get("commands", none).entries
    fields = {name: command.entries.get("fields", none) for name, command in commands.items()}
    return machine.entries.get("events", none).entries | fields


def _fields(events: dict[str, Node]) -> set[str]:
    pairs = [(name, field) for name, event in events.items() for field in event.entries]
    return {field for _, field in pairs} | {f"{name}.{field}" for name, field in pairs}
