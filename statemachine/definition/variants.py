from statemachine.definition.document import Node
from statemachine.errors import Problem


def expand_variant(root: Node, problems: list[Problem]) -> Node:
    return root
