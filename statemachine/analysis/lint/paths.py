"""States that nothing leads to or out of."""

from collections.abc import Collection, Iterator
from functools import cache

from statemachine.analysis.lint.finding import Finding
from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.kernel.semantics.microstep import Resolver
from statemachine.kernel.semantics.tree import Tree


def _can_finish(definition: Definition, state: State) -> bool:
    children = [definition.states[path] for path in state.children]
    if state.kind == "parallel":
        return all(_can_finish(definition, child) for child in children if not child.is_history)
    return any(child.kind == "final" for child in children)


class Paths:
    def __init__(self, definition: Definition, dead: Collection[object]) -> None:
        self._definition, self._resolver = definition, Resolver(Tree(definition))
        self.entered_by = cache(self._entered_by)
        done = {
            state.done_event
            for state in definition.states.values()
            if _can_finish(definition, state)
        }

        def can_fire(item: Transition) -> bool:
            never = (
                on.startswith("done.state.") and on[-1] != "*" and on not in done for on in item.on
            )
            return item.moves and item not in dead and not (item.on and all(never))

        self._live = {
            path: list(filter(can_fire, state.transitions))
            for path, state in definition.states.items()
        }
        self.reached = self._reach()

    def findings(self) -> Iterator[Finding]:
        for state in self._definition.states.values():
            name = self._definition.label(state.path)
            if state.path not in self.reached:
                if state.parent is None or state.parent in self.reached:
                    message = (
                        f"nothing {'leads to' if state.parent is not None else 'opens'} '{name}'"
                    )
                    yield Finding(state.place, "unreachable", message, name, (state,))
            elif message := self._dead_end(state, name):
                yield Finding(state.place, "dead_end", message, name, (state,))

    def _entered_by(self, targets: tuple[str, ...]) -> set[str]:
        """The targets, the states around them, and all that is entered by default as a result."""
        step = self._resolver.default_entry(targets)
        # History states are never active, so they are found among the targets.
        followed = (path for _, default in step.defaults for path in default.targets)
        return {*targets, *followed, *(node.state.path for node in step.entries)}

    def _reach(self) -> set[str]:
        definition, reached = self._definition, set[str]()
        waiting: list[tuple[str, ...]] = [(ROOT,)]
        waiting += [
            item.targets
            for overlay in definition.overlays
            for item in self._live[overlay.path]
            if item.kind == "open"
        ]
        recalled = {s.parent or ROOT for s in definition.states.values() if s.kind == "history"}
        while waiting:
            fresh = self.entered_by(waiting.pop()) - reached
            reached |= fresh
            for state in map(definition.states.__getitem__, fresh):
                waiting += [item.targets for item in self._live[state.path] if item.kind == "move"]
                # Shallow history enters a child by default, however it was entered at first.
                if state.parent in recalled:
                    family = [p for p in definition.states[state.parent].children if p in reached]
                    if any(definition.states[path].kind == "history" for path in family):
                        waiting += [(path,) for path in family if definition.states[path].children]
        return reached

    def _dead_end(self, state: State, name: str) -> str:
        if state.kind == "overlay":
            closes = any(item.kind == "close" for item in self._live[state.path])
            return "" if closes else f"nothing closes '{name}'"
        lineage = self._definition.lineage(state.path)
        if state.children or state.kind != "state" or lineage[-1].path != ROOT:
            return ""
        # The only state of a machine or a region is not a place to be stuck in.
        around = next((item for item in lineage[1:] if len(item.children) > 1), None)
        if around is None or around.kind == "parallel":
            return ""
        if any(self._is_way_out(item, lineage) for item in self._in_force(lineage)):
            return ""
        return f"nothing leads out of '{name}'; if it is an end, give it 'type: final'"

    def _in_force(self, lineage: list[State]) -> Iterator[Transition]:
        """The transitions of the states that can be active together with this one."""
        for index, state in enumerate(lineage):
            yield from self._live[state.path]
            if state.kind == "parallel":
                beside = [path for path in state.children if path != lineage[index - 1].path]
                while beside:
                    path = beside.pop()
                    beside += self._definition.states[path].children
                    yield from self._live[path] if path in self.reached else ()

    def _is_way_out(self, transition: Transition, lineage: list[State]) -> bool:
        leaf, paths = lineage[0].path, {state.path for state in lineage}
        for target in transition.targets:
            fork = next(item for item in self._definition.lineage(target) if item.path in paths)
            inside_region = f"{transition.source}.".startswith(f"{fork.path}.")
            if fork.kind == "parallel" and fork.path != target and inside_region:
                continue
            if leaf not in self.entered_by((target,)):
                return True
        return False
