"""Which state of an edited machine stands for each state of the earlier version."""

from statemachine.definition.model import ROOT, Definition, State


class Successors:
    def __init__(self, old: Definition, new: Definition) -> None:
        self._old, self._new = old, new
        self._by_label = {new.label(path): path for path in new.states}
        # By old path. A state with no successor is absent, or None if `removed` says so.
        self.paths: dict[str, str | None] = {ROOT: ROOT}
        # The old states that were removed. Their successor is only where their agents go.
        self.displaced: set[str] = set()
        for state in list(old.states.values())[1:]:
            self._add(state)

    def _add(self, state: State) -> None:
        """Its parent has been added. A state is found by its place, by `renamed`, or by name."""
        path, states, edits = state.path, self._new.states, self._new.edits
        parent = self.paths.get(state.parent or ROOT)
        beside = f"{parent}.{state.name}".lstrip(".")
        declared = next((key for key in edits.states if f".{path}".endswith(f".{key}")), None)
        if state.parent in self.displaced and declared is None:
            # It went with its parent, unless it lives on elsewhere under its own name.
            self.paths[path] = self._by_label.get(state.name, parent)
            if state.name not in self._by_label:
                self.displaced.add(path)
        elif declared is None and parent is not None and beside in states:
            self.paths[path] = beside
        elif declared is not None and path not in states:
            self.paths[path] = edits.states[declared]
            if declared in edits.removed:
                self.displaced.add(path)
        elif path in states:
            self.paths[path] = path
        elif self._old.label(path) == state.name and state.name in self._by_label:
            self.paths[path] = self._by_label[state.name]
