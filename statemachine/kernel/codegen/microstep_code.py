"""What a microstep does, in order: exits, the transitions' actions, entries, then the moves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from statemachine.definition.model import ROOT, Action, State, Term, Transition
from statemachine.definition.ops import Op
from statemachine.kernel.codegen.compiler import Compiler, Line
from statemachine.kernel.codegen.views import Views, ViewSources
from statemachine.kernel.semantics.microstep import Microstep
from statemachine.kernel.semantics.tree import StateNode, Tree
from statemachine.kernel.state import Move


def after_timers(state: State) -> dict[str, Transition]:
    """A state's `after` transitions, under names that survive edits elsewhere in the file.

    They cannot meet the id of a sent event by accident, since they start with a space.
    """
    timed = [transition for transition in state.transitions if transition.after]
    return {f" {state.path} {index}": transition for index, transition in enumerate(timed)}


@dataclass
class _Outcome:
    """Code for a microstep's moves, and for its causes by layer. All are stored in one go."""

    moves: list[Move | str] = field(default_factory=list)
    causes: dict[int, str] = field(default_factory=dict)
    sources: dict[int, ViewSources] = field(default_factory=dict)


class Effects:
    def __init__(self, tree: Tree, compiler: Compiler, views: Views) -> None:
        self._tree, self._compiler, self._views = tree, compiler, views
        # Most states do nothing as they are left or entered, and a wide move passes many.
        self._acting = sum(node.bit for node in tree.nodes.values() if _acts(node.state))

    def of(self, step: Microstep, before: int) -> Iterator[Line]:
        statements, place = self._compiler.statements, step.taken[0].place
        if step.records:
            slots = range(len(self._tree.history_slots))
            records = (
                hex(step.records[n]) if n in step.records else f"s.history[{n}]" for n in slots
            )
            yield f"s.history = ({', '.join(records)},)", place, "history"
        exited = [node for node in step.exits if node.bit & self._acting]
        yield from self._cancels(*exited)
        for node in exited:
            active = before & ~(step.exited & ~_up_to(node))
            yield from self._seeing(active, statements(node.state.exit))
        active = kept = before & ~step.exited
        for transition in step.taken:
            source = self._tree.nodes[transition.source]
            if transition.do:
                yield from self._seeing(active, statements(transition.do))
            # The start sets the machine's own timers; opening again restarts an overlay's.
            if transition.kind in ("initial", "open") and source.bit & active:
                yield from self._seeing(active, self._cancels(source), self._schedules(source))
        defaults: dict[StateNode, list[Action]] = defaultdict(list)
        for owner, default in step.defaults:
            defaults[owner] += default.do
        acting = self._acting | sum(owner.bit for owner in defaults)
        for node in (node for node in step.entries if node.bit & acting):
            active = kept | step.entered & _up_to(node)
            entry = statements((*node.state.entry, *defaults[node]))
            yield from self._seeing(
                active, entry, self._schedules(node), self._finishes(node, active)
            )
        active = kept | step.entered
        yield f"s.active = {active:#x}", place, ""
        outcome = _Outcome()
        for transition in step.taken:
            if transition.moves:
                yield from self._move(transition, step, before, active, outcome)
        for code in self._stores(outcome):
            yield code, place, ""

    def schedules(self, timers: dict[str, Transition]) -> list[Line]:
        code = self._compiler.code
        return [
            (f"schedule(s, {key!r}, {code(item.after)}, None, None)", item.place, item.after.text)
            for key, item in timers.items()
            if item.after
        ]

    def _seeing(self, active: int, *parts: Iterable[Line]) -> Iterator[Line]:
        """The lines, with `active()` giving the states as they are at that point."""
        lines = [line for part in parts for line in part]
        if any("s.active" in code for code, _, _ in lines):
            yield f"s.active = {active:#x}", lines[0][1], ""
        yield from lines

    def _cancels(self, *nodes: StateNode) -> Iterator[Line]:
        if keys := [key for node in nodes for key in after_timers(node.state)]:
            yield f"cancel_all(s, {{{', '.join(map(repr, keys))}}})", nodes[0].state.place, "after"

    def _schedules(self, node: StateNode) -> list[Line]:
        return self.schedules(after_timers(node.state))

    def _finishes(self, node: StateNode, active: int) -> Iterator[Line]:
        for event in done_events(node, active):
            yield f"raise_event(s, {event!r}, {{}})", node.state.place, "final"

    def _move(
        self, transition: Transition, step: Microstep, before: int, active: int, outcome: _Outcome
    ) -> Iterator[Line]:
        """Records the move, and makes it the cause of its layer's view if it entered what shows."""
        source, label = self._tree.nodes[transition.source], self._compiler.definition.label
        if transition.kind == "close":
            # With no reason of its own, the snapshot gives it that of the state which shows again.
            name = source.state.name
            yield from self._recorded(transition, name, None, transition.reason, outcome)
            return
        entered = step.arrivals[transition] & active
        if not entered:
            return
        target = self._tree.nodes[transition.targets[0]]
        if restores := target.state.is_history:
            assert target.parent is not None
            target = self._tree.first_leaf(entered & target.parent.below)
        origin = None
        if transition.kind == "move":
            origin = label(self._tree.first_leaf(before & (source.bit | source.below)).state.path)
        if source.layer not in outcome.sources:
            outcome.sources[source.layer] = self._views.sources(active, source.layer)
        sources = outcome.sources[source.layer]
        reason = transition.reason or self._reason_of(target) or self._reason_of(sources.lineage[0])
        yield from self._recorded(transition, origin, label(target.state.path), reason, outcome)
        if entered & sources.heard:
            # The state's own reason shows if history restored it, or if the move gives none.
            can_supply = bool(sources.innermost("reason")) and target in sources.lineage
            defers = can_supply and (restores or transition.reason is None)
            yield from self._caused(transition, source.layer, None if defers else reason, outcome)

    def _reason_of(self, node: StateNode) -> Term | None:
        reasons = (item.state.view.reason for item in (*node.lineage(), self._tree.root))
        return next(filter(None, reasons), None)

    def _recorded(
        self,
        transition: Transition,
        source: str | None,
        target: str | None,
        reason: Term | None,
        outcome: _Outcome,
    ) -> Iterator[Line]:
        if reason is None or reason.op == Op.CONST:
            text = reason.value if reason else ""
            outcome.moves.append(Move(source, target, text, transition.id))
            return
        compiler, name = self._compiler, f"move{transition.id}"
        fields = f"{source!r}, {target!r}, {compiler.code(reason)}, {transition.id}"
        outcome.moves.append(name)
        yield f"{name} = {compiler.share(Move, Move)}({fields})", transition.place, reason.text

    def _caused(
        self, transition: Transition, layer: int, reason: Term | None, outcome: _Outcome
    ) -> Iterator[Line]:
        code, note = self._compiler.code, transition.note
        cause = f"({code(reason) if reason else None}, {f'{code(note)} or None' if note else None})"
        if not (reason or note):
            outcome.causes[layer] = cause
            return
        outcome.causes[layer] = name = f"cause{layer}"
        yield f"{name} = {cause}", transition.place, note.text if note else "reason"

    def _stores(self, outcome: _Outcome) -> Iterator[str]:
        """One statement for each tuple, since rebuilding it for every move would be quadratic."""
        share, moves = self._compiler.share, tuple(outcome.moves)
        if len(moves) == 1 and isinstance(moves[0], Move):
            yield f"s.moves += {share(moves, moves)}"
        elif moves:
            names = (move if isinstance(move, str) else share(move, move) for move in moves)
            yield f"s.moves += ({', '.join(names)},)"
        if outcome.causes:
            layers = range(len(self._tree.overlays) + 1)
            causes = (outcome.causes.get(layer, f"s.causes[{layer}]") for layer in layers)
            yield f"s.causes = ({', '.join(causes)},)"


def _acts(state: State) -> bool:
    return bool(state.entry or state.exit or state.kind == "final" or after_timers(state))


def _up_to(node: StateNode) -> int:
    """The node and every state before it in the file."""
    return 2 * node.bit - 1


def done_events(node: StateNode, active: int) -> Iterator[str]:
    """What entering a state raises. A final state at the top raises nothing."""
    parent = node.parent if node.state.kind == "final" else None
    while parent and parent.state.path != ROOT:
        yield str(parent.state.done_event)
        parent = parent.parent
        if not (parent and parent.is_parallel and _is_done(parent, active)):
            break


def _is_done(node: StateNode, active: int) -> bool:
    if node.is_parallel:
        return all(_is_done(child, active) for child in node.children)
    return any(child.state.kind == "final" and child.bit & active for child in node.children)
