"""An event's `ignore` and `record` entries, compiled to one function."""

from collections.abc import Callable, Iterator

from statemachine import limits
from statemachine.definition.model import Record, matches
from statemachine.kernel.codegen.compiler import Compiler, Line
from statemachine.kernel.state import Compiled


class Recording(dict[str, Compiled | None]):
    """By event: a function that runs its records, or answers True if it is to be ignored.

    A command's `ignore` entries are left to `Refusals`, which says why it is refused.
    """

    def __init__(self, compiler: Compiler, guard_code: Callable[[Record], str]) -> None:
        self._definition = compiler.definition
        self._compiler, self._guard_code = compiler, guard_code

    def __missing__(self, event: str) -> Compiled | None:
        lines = list(self._lines(event))
        function = self._compiler.function(lines) if lines else None
        # A host may send any number of undeclared names, so the table is bounded.
        if event in self._definition.events or len(self) < limits.COLLECTION_SIZE:
            self[event] = function
        return function

    def _lines(self, event: str) -> Iterator[Line]:
        for entry in self._definition.ignore:
            if matches(entry.on, event) and event not in self._definition.commands:
                yield self._test(entry, "return True")
        for entry in self._definition.record:
            if matches(entry.on, event) and entry.do:
                yield self._test(entry, "")
                yield from self._compiler.statements(entry.do, " ")

    def _test(self, entry: Record, then: str) -> Line:
        text = entry.when.text if entry.when else ""
        return f"if {self._guard_code(entry)}: {then}", entry.place, text
