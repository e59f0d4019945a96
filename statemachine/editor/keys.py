"""Which keys may stand at a point in a file, by the JSON Schema of definitions."""

from collections.abc import Iterable, Iterator
from functools import cache

from statemachine.analysis.schema import Schema, json_schema
from statemachine.definition.yaml.document import Node

# The keys and indexes that lead from the top of a file to a value.
Route = tuple[str | int, ...]


def steps(node: Node) -> Iterable[tuple[str | int, Node]]:
    """Each child, with its key or index."""
    return enumerate(node.value) if isinstance(node.value, list) else node.entries.items()


def routes(node: Node, route: Route = ()) -> Iterator[tuple[Route, Node]]:
    """The node and all that is in it."""
    yield route, node
    for step, child in steps(node):
        yield from routes(child, (*route, step))


def keys_at(root: Node, route: Route) -> dict[str, str]:
    """The keys of the mapping there, with what each is for."""
    may_extend = "extends" in root.entries or "machine" not in root.entries
    return {
        key: value.get("description", "")
        for shape in _shapes("VariantMachine" if may_extend else "Machine", route)
        for key, value in shape.get("properties", {}).items()
    }


def supply_required(root: Node, route: Route) -> None:
    """Gives each mapping on the route the keys that it lacks, or the checker would pass it over."""
    node = root
    for depth, step in enumerate(route):
        shapes = _shapes("Machine", route[:depth]) if node.entries else []
        for shape in shapes:
            for key in shape.get("required", ()):
                takes_list = any("items" in item for item in _choices(shape["properties"][key]))
                node.entries.setdefault(key, Node([] if takes_list else "", node.place))
        node = node[step]


def _shapes(top: str, route: Route) -> list[Schema]:
    shapes = [_definitions()[top]]
    for step in route:
        shapes = [choice for shape in shapes for choice in _choices(_inside(shape, step))]
    return shapes


def _inside(shape: Schema, step: str | int) -> object:
    if isinstance(step, int):
        return shape.get("items")
    return shape.get("properties", {}).get(step, shape.get("additionalProperties"))


def _choices(schema: object) -> Iterator[Schema]:
    match schema:
        case {"$ref": str(reference)}:
            yield _definitions()[reference.rpartition("/")[2]]
        case {"anyOf": list(options)}:
            yield from (choice for option in options for choice in _choices(option))
        case dict():
            yield schema


@cache
def _definitions() -> Schema:
    definitions: Schema = json_schema()["definitions"]
    return definitions
