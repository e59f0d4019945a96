"""Which events are likely to bring an agent to the states that induction could not rule out.

This is a guess that only steers a random run, so no verdict rests on it.
"""

from collections.abc import Callable, Iterator

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Bdd, fewest_changes, rewriter
from statemachine.analysis.symbolic.symbols import Symbol
from statemachine.analysis.verify.induction.memory import Memory
from statemachine.definition.walks import guarded_actions

# These only take a variable back towards its first value.
_UNDOING = ("discard", "clear", "stop")


def leading_events(memory: Memory, states: Bdd, at_start: Callable[[Bdd], Bdd]) -> set[str]:
    """The `on` of each rule that changes something by which the nearest state differs."""
    symbols, definition, nodes = memory.symbols, memory.kernel.definition, memory.kernel.tree.nodes

    def starts_true(level: float) -> bool:
        return at_start(symbols.table.atom(level)) is TRUE

    changed = fewest_changes(states, starts_true)
    variables = {name for level in changed for name in _variables(symbols.atoms[level])}
    patterns = set[str]()
    for action, on, _ in guarded_actions(definition):
        if action.writes & variables and action.op not in _UNDOING:
            patterns.update(on)
    there = rewriter(lambda level: TRUE if starts_true(level) != (level in changed) else FALSE)
    for rule in definition.transitions.values():
        for target in (nodes[path] for path in rule.targets if not nodes[path].state.is_history):
            is_active = symbols.truth(memory.cases(target))
            if there(is_active) and not at_start(is_active):
                patterns.update(rule.on)
    return patterns - {"*"}


def _variables(symbol: Symbol) -> Iterator[object]:
    if symbol.op == "var":
        yield symbol.value
    for arg in symbol.args:
        yield from _variables(arg)
