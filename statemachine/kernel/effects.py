"""What a microstep does, in order: exits, the transitions' actions, entries, then the moves."""

from collections.abc import Iterable, Iterator
from typing import Any

from statemachine.definition.model import Action, Definition, State, Term, Transition
from statemachine.kernel.compiler import Compiler, Line
from statemachine.kernel.microstep import Microstep
from statemachine.kernel.state import NO_CAUSE, AgentState, Cause, Compiled, Data, Move
from statemachine.kernel.tree import StateNode, Tree
from statemachine.kernel.views import Views


def after_timers(state: State) -> dict[str, Transition]:
    """A state's `after` transitions, under names that survive edits elsewhere in the file.

    They cannot meet the id of a sent event by accident, since they start with a space.
    """
    timed = [transition for transition in state.transitions if transition.after]
    return {f" {state.path} {index}": transition for index, transition in enumerate(timed)}


class Effects:
    def __init__(
        self, definition: Definition, tree: Tree, compiler: Compiler, views: Views
    ) -> None:
        self._definition, self._tree, self._compiler, self._views = (
            definition,
            tree,
            compiler,
            views,
        )

    def of(self, step: Microstep, before: int) -> Iterator[tuple[int, Compiled]]:
        active = before
        if step.records:
            yield active, _recorder(step.records)
        for node in reversed(self._tree.each(step.exited)):
            yield from self._run(active, self._statements(node.state.exit), self._cancels(node))
            active &= ~node.bit
        for transition in step.taken:
            source = self._tree.nodes[transition.source]
            yield from self._run(active, self._statements(transition.do))
            # The start sets the machine's own timers; opening again restarts an overlay's.
            if transition.kind in ("initial", "open") and source.bit & active:
                yield from self._run(active, self._cancels(source), self._schedules(source))
        for node in self._tree.each(step.entered):
            active |= node.bit
            defaults = [
                item for owner, default in step.defaults if owner is node for item in default.do
            ]
            entry = self._statements((*node.state.entry, *defaults))
            yield from self._run(active, entry, self._schedules(node), self._finishes(node, active))
        for transition in step.taken:
            if transition.moves:
                yield active, self._mover(transition, step, before, active)

    def _run(self, active: int, *parts: Iterable[Line]) -> Iterator[tuple[int, Compiled]]:
        if lines := [line for part in parts for line in part]:
            yield active, self._compiler.function(lines)

    def _statements(self, actions: Iterable[Action]) -> Iterator[Line]:
        return self._compiler.statements(actions)

    def _cancels(self, node: StateNode) -> Iterator[Line]:
        for key, transition in after_timers(node.state).items():
            yield f"cancel(s, {key!r})", transition.place, "after"

    def _schedules(self, node: StateNode) -> list[Line]:
        return self.schedules(after_timers(node.state))

    def schedules(self, timers: dict[str, Transition]) -> list[Line]:
        code = self._compiler.code
        return [
            (f"schedule(s, {key!r}, {code(item.after)}, None, None)", item.place, item.after.text)
            for key, item in timers.items()
            if item.after
        ]

    def _finishes(self, node: StateNode, active: int) -> Iterator[Line]:
        parent = node.parent if node.state.kind == "final" else None
        while parent and parent is not self._tree.root:
            yield (
                f"raise_event(s, {f'done.state.{parent.state.name}'!r}, {{}})",
                node.state.place,
                "final",
            )
            parent = parent.parent
            if not (parent and parent.is_parallel and _is_done(parent, active)):
                break

    def _mover(self, transition: Transition, step: Microstep, before: int, active: int) -> Compiled:
        """Records the move, and makes it the cause of its layer's view if it entered what shows."""
        source, label = self._tree.nodes[transition.source], self._definition.label
        reason = transition.reason
        if transition.kind == "close":
            # With no reason of its own, the snapshot gives it that of the state which shows again.
            move = Move(source.state.name, None, "", transition.id)
            return self._recorded(move, transition, reason, None, keeps_reason=False)
        entered = step.arrivals[transition] & active
        if transition.kind == "open" and not entered:
            return _nothing
        target = self._tree.nodes[transition.targets[0]]
        restores = target.state.is_history
        if restores:
            assert target.parent is not None
            target = self._tree.leaves(entered & target.parent.below)[0]
        left = self._tree.leaves(before & (source.bit | source.below))[:1]
        origin = label(left[0].state.path) if transition.kind == "move" else None
        move = Move(origin, label(target.state.path), "", transition.id)
        speakers = self._views.speakers(active, source.layer)
        inherited = self._reason_of(target) or self._reason_of(speakers.lineage[0])
        # A restored state speaks for itself; so does one entered by a move that gives no reason.
        defers = bool(speakers.innermost("reason")) and target in speakers.lineage
        keeps_reason = not defers or (reason is not None and not restores)
        layer = source.layer if entered & speakers.heard else None
        return self._recorded(
            move, transition, reason or inherited, layer, keeps_reason=keeps_reason
        )

    def _reason_of(self, node: StateNode) -> Term | None:
        reasons = (item.state.view.reason for item in (*node.lineage(), self._tree.root))
        return next(filter(None, reasons), None)

    def _recorded(
        self,
        move: Move,
        transition: Transition,
        reason: Term | None,
        layer: int | None,
        *,
        keeps_reason: bool,
    ) -> Compiled:
        if transition.note is None and (reason is None or reason.op == "const"):
            move = move._replace(reason=reason.value if reason else "")
            return _fixed_mover(move, layer, (move.reason, None) if keeps_reason else NO_CAUSE)
        reason_of, note_of = (
            self._compiler.evaluator(term, transition.place) if term else _nothing
            for term in (reason, transition.note)
        )

        def record(values: list[Any], data: Data, state: AgentState) -> None:
            given = reason_of(values, data, state) or ""
            cause = (given if keeps_reason else None, note_of(values, data, state) or None)
            state.moves += (Move(move.source, move.target, given, move.transition),)
            if layer is not None:
                state.causes = (*state.causes[:layer], cause, *state.causes[layer + 1 :])

        return record


def _nothing(values: list[Any], data: Data, state: AgentState) -> None:
    return None


def _fixed_mover(move: Move, layer: int | None, cause: Cause) -> Compiled:
    moves, causes = (move,), (cause,)

    def record(values: list[Any], data: Data, state: AgentState) -> None:
        state.moves += moves
        if layer is not None and state.causes[layer] != cause:
            state.causes = state.causes[:layer] + causes + state.causes[layer + 1 :]

    return record


def _recorder(records: dict[int, int]) -> Compiled:
    def remember(values: list[Any], data: Data, state: AgentState) -> None:
        state.history = tuple(records.get(slot, old) for slot, old in enumerate(state.history))

    return remember


def _is_done(node: StateNode, active: int) -> bool:
    if node.is_parallel:
        return all(_is_done(child, active) for child in node.children)
    return any(child.state.kind == "final" and child.bit & active for child in node.children)
