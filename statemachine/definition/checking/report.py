"""Collects a definition's problems, so that all are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from statemachine.definition.expressions.syntax import ExpressionError
from statemachine.definition.yaml.document import Node
from statemachine.errors import Place, Problem


class Report:
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems

    def add(self, place: Place, message: str) -> None:
        # A value that YAML already faulted, such as a tagged one, gets no second message.
        if all(problem.place != place for problem in self.problems[-200:]):
            self.problems.append(Problem(place, message))

    def lacks(self, node: Node, message: str) -> None:
        """Reports something absent, unless a misspelt or faulty key already explains that."""
        if not node.damaged:
            self.problems.append(Problem(node.heading, message))

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Turns a fault in the block into a problem at `node`, and carries on after the block."""
        try:
            yield
        except ExpressionError as error:
            self.add(error.place, str(error))
        except ValueError as error:
            self.add(node.place, str(error))
