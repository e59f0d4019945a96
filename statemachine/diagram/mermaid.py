"""A definition as a Mermaid state diagram, for pages that draw those by themselves."""

import re
import textwrap
from collections.abc import Iterator

from statemachine.definition.model import ROOT, Definition, State, Transition
from statemachine.diagram import labels
from statemachine.simulation.wording import plain

_MARKS = {"history": "H", "deep_history": "H*", "parallel": "all at once", "final": "final"}
_HEADING = (
    "stateDiagram-v2\n"
    "  %% Not shown: actions, record, refuse and ignore rules, notes, descriptions and the public"
    " view.\n"
)


def to_mermaid(definition: Definition) -> str:
    drawing, root = _Drawing(definition), definition.states[ROOT]
    # The machine's own transitions need a box to start from.
    lines = [*(drawing.state(root) if root.transitions else drawing.inside(root))]
    for overlay in definition.overlays:
        lines += drawing.state(overlay)
    for state in definition.states.values():
        lines += drawing.edges(state)
    return _HEADING + "".join(f"  {line}\n" for line in lines)


class _Drawing:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        # Numbered, since a name may be one of Mermaid's words, or belong to several states.
        self._ids = {
            path: f"s{index}_{re.sub(r'[^A-Za-z0-9]', '_', state.name)}_"
            for index, (path, state) in enumerate(definition.states.items())
        }

    def state(self, state: State) -> Iterator[str]:
        mark, key = _MARKS.get(state.kind), self._ids[state.path]
        if state.kind == "overlay":
            mark = f"overlay, {labels.coverage(self._definition, state)}"
        title = _text(f"{state.name} ({mark})" if mark else state.name, 200)
        rules = [_text(rule, 40) for rule in self._rules(state)]
        if not state.children:
            yield f'state "{"<br>".join([title, *rules])}" as {key}'
            return
        yield f'state "{title}" as {key} {{'
        if rules:
            # A box has room for one line of title, so the rest goes inside it.
            yield f'  state "{"<br>".join(["<i>rules of this box</i>", *rules])}" as {key}rules'
        yield from (f"  {line}" for line in self.inside(state))
        yield "}"

    def inside(self, parent: State) -> Iterator[str]:
        for path in parent.children:
            yield from self.state(self._definition.states[path])
        if parent.initial:
            for target in parent.initial.targets:
                # Naming a deeper state here would pull it out of its own box.
                child = next(s for s in self._definition.lineage(target) if s.parent == parent.path)
                label = _text(self._definition.label(target), 40)
                deeper = "" if child.path == target else f": at {label}"
                yield f"[*] --> {self._ids[child.path]}{deeper}"

    def edges(self, state: State) -> Iterator[str]:
        key = self._ids[state.path]
        if state.initial and state.is_history:
            for target in state.initial.targets:
                yield f"{key} --> {self._ids[target]}: default"
        for transition in filter(self._is_drawn, state.transitions):
            for target in transition.targets:
                yield f"{key} --> {self._ids[target]}: {_text(self._label(transition), 24)}"

    def _is_drawn(self, transition: Transition) -> bool:
        """Mermaid cannot route a line between a box and what is inside it."""
        source, lineage = self._definition.states[transition.source], self._definition.lineage
        if transition.kind != "move" or not transition.targets:
            return False
        return not any(
            (source in lineage(path) or lineage(path)[0] in lineage(source.path))
            and (path != source.path or source.children)
            for path in transition.targets
        )

    def _rules(self, state: State) -> Iterator[str]:
        """In words, each transition that has no line."""
        yield from labels.messages(state.entry + state.exit)
        if state.defer:
            yield f"defers {', '.join(state.defer)}"
        if guard := labels.holding_guard(state):
            yield f"open while {guard.text}"
        for transition in state.transitions:
            if transition.kind != "move" and not guard:
                yield f"{transition.kind}: {self._label(transition)}"
            elif transition.kind == "move" and not self._is_drawn(transition):
                to = ", ".join(map(self._definition.label, transition.targets))
                yield f"{self._label(transition)} → {to}" if to else f"↻ {self._label(transition)}"

    def _label(self, transition: Transition) -> str:
        reason = labels.choices(self._definition, transition.reason)
        outputs = labels.emitted(transition.do)
        label = labels.condition(transition) + (f" ({reason})" if reason else "")
        label = ", ".join([label, *labels.messages(transition.do)])
        return f"{label}, emits {outputs}" if outputs else label


def _text(text: str, width: int) -> str:
    """Wrapped, with a character code for whatever Mermaid, Markdown or HTML might act on."""
    lines = textwrap.wrap(plain(text), width, break_long_words=False)
    special = r"[^\w .,()'=→↻]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=^\d)[.)]"
    return "<br>".join(re.sub(special, lambda found: f"#{ord(found[0])};", line) for line in lines)
