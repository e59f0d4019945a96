"""An XState or Stately machine, in JSON, to a definition that behaves as XState 5 does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from statemachine import limits
from statemachine.definition.model import matches
from statemachine.definition.yaml.document import Node
from statemachine.errors import quoted
from statemachine.exchange.conversion import Conversion, Part, plain
from statemachine.exchange.writing import Imported, Names, event_name, filled, one_or_all
from statemachine.exchange.xstate_content import Actions, Content
from statemachine.exchange.xstate_tree import (
    State,
    Tree,
    parse_json,
    part,
    shared_ancestor,
    text,
    typed,
)

_STATE_KEYS = """
    id key type initial states on always after onDone invoke entry exit onEntry onExit history
    parallel target description
"""
_MOVE_KEYS = (
    "target guard cond in actions reenter internal description event eventType delay source"
)
_INVOKE_KEYS = "id src input data onDone onError onSnapshot"
_VERSION_4_KEYS = {
    "cond", "in", "internal", "onEntry", "onExit", "activities", "predictableActionArguments",
    "tsTypes",
}  # fmt: skip
_ACTOR_EVENTS = {
    "xstate.done.actor.": "done.invoke.",
    "xstate.error.actor.": "error.invoke.",
    "error.platform.": "error.invoke.",
}


def import_xstate(source: bytes, file: str) -> Imported:
    """Raises DefinitionError, with each fault placed in the JSON file."""
    root, conversion = parse_json(source, file), Conversion()
    chart = _Chart(root, conversion)
    body = chart.machine()
    return conversion.finish(
        root,
        text(root, "id", "key") or Path(file).stem,
        description=text(root, "description"),
        **chart.content.sections(),
        **body,
    )


@dataclass
class _Behaviour:
    entry: Actions
    exit: Actions
    moves: list[Part] = field(default_factory=list)


class _Chart:
    def __init__(self, root: Node, conversion: Conversion) -> None:
        self._conversion, self._lose = conversion, conversion.lose
        self._tree = Tree(root, conversion)
        states = list(self._tree.root.walk())
        self._is_old = any(_is_version_4(state.node) for state in states)
        for state in states:
            if part(state.node, "onDone").value and not (state.can_finish and state.parent):
                unused = state.node.entries.pop("onDone")
                self._lose(unused, "this is left out, as it can never be taken")
        self.content = Content(root, conversion)
        written = {key for state in states for key in part(state.node, "on").entries}
        conversion.reserve_events(written)
        self._ids = Names(name.removeprefix("after.") for name in written)
        self._behaviours = {state: self._behaviour(state) for state in states}
        for state in states:
            self._yield_to_regions(state)
        if self._is_old:
            self._lose(root, "this is read as XState 4, which may run actions in another order")
        has_timers = any(part(state.node, "after").value for state in states)
        if has_timers and "*" in written:
            self._lose(root, "'*' may differ in which timers' events it takes")
        moves = [move for own in self._behaviours.values() for move in own.moves]
        unrecorded = {
            "a timer": has_timers,
            "a raised event": self.content.raises,
            "a state's end": any(move.get("on", "").startswith("done.state.") for move in moves),
            "'always'": self._is_old and any(not {"on", "after"} & move.keys() for move in moves),
        }
        if conversion.functions and (causes := " or ".join(filled(**unrecorded))):
            self._lose(root, f"after {causes}, 'payload' may still be that of the last event")

    def machine(self) -> dict[str, Any]:
        root = self._tree.root
        own = self._behaviours[root]
        if root.kind == "parallel":
            states = {root.name: self._state(root)}
            if root.can_finish:
                end = Names(state.name for state in root.walk()).fresh("done")
                self._lose(root.node, f"when all regions are done, the state is '{end}'")
                move = {"on": f"done.state.{root.name}", "to": end}
                states[root.name].setdefault("transitions", []).insert(0, move)
                states[end] = {"type": "final"}
            return {"states": states}
        for final in (child for child in root.regions if child.kind == "final"):
            # XState leaves every state as it stops, and an agent stays in its last.
            last = self._behaviours[final]
            self._behaviours[final] = _Behaviour(last.entry + last.exit + own.exit, [])
        first, do = self._initial(root)
        return {
            "initial": {"to": first.name, "do": own.entry + do} if own.entry + do else first.name,
            "transitions": own.moves,
            "states": {child.name: self._state(child) for child in root.children.values()},
        }

    def _check_keys(self, node: Node, known: str) -> None:
        for key, value in node.entries.items():
            if key not in known.split() and value.value:
                self._conversion.unknown(value, key, known.split())

    def _state(self, state: State) -> dict[str, Any]:
        node, own = state.node, self._behaviours[state]
        head = Part(node, description=state.parent and text(node, "description"))
        if state.kind == "history":
            is_deep = part(node, "history").value == "deep"
            default = one_or_all(map(self._tree.reference, self._targets(state, node)))
            default_move = {"to": default} if isinstance(default, list) and default else default
            head |= filled(type="deep_history" if is_deep else "history", default=default_move)
            return head
        initial: Any = None
        if state.regions and state.kind != "parallel":
            first, do = self._initial(state)
            initial = {"to": first.name, "do": do} if do else first.name
        # Nothing leaves a final state here, so its parent takes its transitions.
        inherited = [
            _narrowed(move, f"active({self._tree.reference(child)!r})")
            for child in state.regions
            if child.kind == "final"
            for move in self._behaviours[child].moves
        ]
        head |= filled(
            type=state.kind in ("parallel", "final") and state.kind,
            initial=initial,
            entry=own.entry,
            exit=own.exit,
            transitions=state.kind != "final" and inherited + own.moves,
            states={child.name: self._state(child) for child in state.children.values()},
        )
        if state.kind == "final" and state.parent and state.parent.kind == "parallel":
            self._lose(node, "this final state gets a region of its own around it")
            return {"states": {f"{state.name}_done": head}}
        return head

    def _initial(self, state: State) -> tuple[State, Actions]:
        node = part(state.node, "initial")
        target = next(iter(part(node, "target").items), node) if node.entries else node
        if not (key := text(target)):
            self._lose(
                state.node, f"it has no 'initial', so it starts in '{state.regions[0].name}'"
            )
            return state.regions[0], []
        first = state.regions[0]
        with self._conversion.at(node):
            first = state.children.get(key) or self._tree.find(
                state, key if "#" in key else f".{key}"
            )
        if state.parent and part(node, "actions").value:
            self._lose(node, "these actions run on every entry by default; XState skips some")
        return first, self.content.actions(part(node, "actions"))

    def _behaviour(self, state: State) -> _Behaviour:
        node, actions = state.node, self.content.actions
        self._check_keys(node, _STATE_KEYS if state.parent else f"{_STATE_KEYS} context")
        own = _Behaviour(
            actions(part(node, "entry", "onEntry")), actions(part(node, "exit", "onExit"))
        )
        for invoke in part(node, "invoke").items:
            self._invoke(state, invoke, own)
        own.moves += self._moves(state, part(node, "onDone"), on=f"done.state.{state.name}")
        for delay, moves in self._keyed(part(node, "after"), "delay"):
            with self._conversion.at(moves):
                self._after(state, self.content.delay(delay), moves, own)
        # XState tries an exact name first, and then the longest wildcard.
        for key, moves in sorted(self._keyed(part(node, "on"), "event"), key=_specificity):
            # An event that leads nowhere is one that the state keeps from its ancestors.
            moves = Node({}, moves.heading) if moves.value is None else moves
            own.moves += self._moves(state, moves, on=self._pattern(key))
        own.moves += self._moves(state, part(node, "always"))
        return own

    def _keyed(self, node: Node, key: str) -> list[tuple[Node, Node]]:
        """Transitions by event or delay. In the list that XState 4 takes, each names its own."""
        if isinstance(node.value, list):
            return [(part(item, key), item) for item in node.items]
        entries = typed(node, dict, f"transitions by {key}")
        return [(Node(name, moves.heading), moves) for name, moves in entries.items()]

    def _pattern(self, node: Node) -> str:
        name = text(node)
        for theirs, ours in _ACTOR_EVENTS.items():
            if name.startswith(theirs):
                name = ours + name.removeprefix(theirs)
                self._lose(node, f"this event is named '{name}' here")
        if finished := re.fullmatch(r"(?:xstate\.)?done\.state\.([^*]+)", name):
            with self._conversion.at(node):
                return f"done.state.{self._tree.find(self._tree.root, f'#{finished[1]}').name}"
        if name.endswith("*"):
            message = "an event that is not listed under 'events' loses its payload"
            self._lose(node, message, once=True)
        if name in ("", "*"):
            return name
        event = self.content.event(node, name.removesuffix(".*"))
        return f"{event}.*" if name.endswith(".*") else event

    def _invoke(self, state: State, node: Node, own: _Behaviour) -> None:
        self._check_keys(node, _INVOKE_KEYS)
        source = part(node, "src") if isinstance(node.value, dict) else node
        name = text(source, "type", "id") if isinstance(source.value, dict) else text(source)
        if len(source.entries) > 1:
            self._lose(source, "all of this but its name is left out")
        key = event_name(text(node, "id")) if text(node, "id") else ""
        key = key or self._ids.fresh(event_name(name or state.name))
        given = part(node, "input", "data").plain()
        data = given not in (None, {}) and f"{{{self.content.constant(f'{key}_input', given)}}}"
        start, stop = self._conversion.invocation(node, key, src=plain(name), data=data)
        if not self._is_old:
            message = "an actor's error that no transition takes is ignored; XState would stop"
            self._lose(node, message, once=True)
        own.entry.append(start)
        own.exit.append(stop)
        for hook, word in (("onDone", "done"), ("onError", "error"), ("onSnapshot", "snapshot")):
            if part(node, hook).value or word == "done":
                event = self.content.event(node, f"{word}.invoke.{key}")
                own.moves += self._moves(state, part(node, hook), on=event)

    def _after(self, state: State, delay: str, node: Node, own: _Behaviour) -> None:
        if len(node.items) == 1 and state.kind != "final":
            own.moves += self._moves(state, node, after=delay)
            return
        # Each `after` is a timer of its own here, so those that are alternatives share an event.
        event = f"after.{self._ids.fresh(state.name)}"
        own.entry.append({"send": event, "after": delay})
        own.exit.append({"cancel": event})
        own.moves += self._moves(state, node, on=event)

    def _moves(self, state: State, written: Node, **trigger: str) -> Iterator[Part]:
        for node in written.items:
            with self._conversion.at(node):
                yield self._move(state, node, filled(**trigger))

    def _move(self, state: State, node: Node, trigger: dict[str, str]) -> Part:
        if not isinstance(node.value, dict):
            node = Node({"target": node}, node.heading)
        self._check_keys(node, _MOVE_KEYS)
        targets, reenters = self._targets(state, node), self._reenters(state, node)
        is_region = state.parent is not None and state.parent.kind == "parallel"
        if self._is_old and reenters and is_region and all(state in t.lineage() for t in targets):
            # To re-enter a region here would restart the others too, which XState 4 leaves alone.
            reenters = False
            if targets and _reentry_shows(state):
                self._lose(node, f"this does not leave and re-enter '{state.name}' itself")
        to, do = self._entered(state, node, targets, reenters), part(node, "actions")
        tests = [self.content.guard(part(node, "guard", "cond"))]
        if inside := text(node, "in"):
            found = self._tree.find(state.parent or state, inside)
            tests.append(f"active({self._tree.reference(found)!r})")
        if not trigger and not to:
            self._lose(node, "with no event and no target, this repeats until its guard fails")
        return Part(
            node,
            **trigger,
            when=" and ".join(filter(None, tests)) or ("" if trigger or to else "true"),
            to=one_or_all(map(self._tree.reference, to)),
            reenter=reenters and bool(state.parent) and any(state in t.lineage()[1:] for t in to),
            do=self.content.actions(do),
            description=text(node, "description"),
        )

    def _targets(self, state: State, node: Node) -> list[State]:
        targets = []
        for item in part(node, "target").items:
            with self._conversion.at(item):
                targets += [self._tree.find(state, text(item))] if text(item) else []
        return targets

    def _reenters(self, state: State, node: Node) -> bool:
        if "reenter" in node.entries or not self._is_old:
            return bool(part(node, "reenter").value)
        if "internal" in node.entries:
            return not node["internal"].value
        return not any(text(item).startswith(".") for item in part(node, "target").items)

    def _entered(
        self, state: State, node: Node, targets: list[State], reenters: bool
    ) -> list[State]:
        """The targets that make the same exits and entries here."""
        root = self._tree.root
        stays = not reenters and all(state in target.lineage() for target in targets)
        if stays and state in targets and not self._is_old and _reentry_shows(state):
            self._lose(node, "as in XState 5, this does not re-enter its state; XState 4 would")
        if stays and self._is_old and any(t is not state and _reentry_shows(t) for t in targets):
            self._lose(node, "this re-enters its target if that is active; XState 4 would not")
        around = state if stays or not targets else shared_ancestor([state, *targets])
        leaves_more = around.kind == "parallel" and not stays and around is not state
        is_region = around.parent is not None and around.parent.kind == "parallel"
        if leaves_more and (_reentry_shows(around) or is_region or self._is_old):
            self._lose(node, f"this also leaves and re-enters '{around.name}'")
        if targets and reenters and state is root and _reentry_shows(root):
            self._lose(node, "this does not leave and re-enter the machine itself")
        if any(target.kind == "history" and target.parent in state.lineage() for target in targets):
            self._lose(
                node, "XState's exits may differ in a move to history from inside its parent"
            )
        entered = []
        for target in targets:
            if target is not root and not (stays and target is state):
                entered.append(target)
            elif target.kind == "parallel":
                entered += target.regions
            elif target.regions:
                entered.append(self._initial(target)[0])
        return entered

    def _yield_to_regions(self, state: State) -> None:
        """In XState, an event that one region takes never reaches the states around the regions.

        Here it does by way of the other regions, and is dropped only if both moves leave a state.
        """
        moves = self._behaviours[state].moves
        rivals = [
            (inner, move)
            for inner in list(state.walk())[1:]
            if any(s.kind == "parallel" and state in s.lineage() for s in inner.lineage()[1:])
            for move in self._behaviours[inner].moves
            if "on" in move
        ]
        for index, move in enumerate(moves):
            tests: dict[str, None] = {}
            for inner, rival in rivals:
                if "on" not in move or ("to" in move and "to" in rival):
                    continue
                if matches((rival["on"],), move["on"]):
                    active = f"active({self._tree.reference(inner)!r})"
                    tests[f"not ({_narrowed(rival, active)['when']})"] = None
                elif matches((move["on"],), rival["on"].removesuffix(".*")):
                    message = f"this may also take {quoted(rival['on'])} when a region has taken it"
                    self._lose(move.origin, message)
            if len(" and ".join(tests)) > limits.EXPRESSION_LENGTH // 2:
                self._lose(move.origin, "this may also take an event that a region has")
            elif tests:
                moves[index] = _narrowed(move, " and ".join(tests))


def _narrowed(move: Part, test: str) -> Part:
    when = f"{test} and {move['when']}" if "when" in move else test
    return Part(move.origin, **filled(on=move.get("on")) | {"when": ""} | move | {"when": when})


def _is_version_4(state: Node) -> bool:
    invokes = part(state, "invoke").items
    lists = [*part(state, "on").children, *part(state, "after").children, part(state, "always")]
    lists += [part(owner, key) for owner in (state, *invokes) for key in ("onDone", "onError")]
    parts = [state, *(move for moves in lists for move in moves.items)]
    return "" in part(state, "on").entries or any(_VERSION_4_KEYS & p.entries.keys() for p in parts)


def _reentry_shows(state: State) -> bool:
    """Whether leaving the state and entering it again has any effect."""
    keys = ("entry", "exit", "onEntry", "onExit", "after", "invoke")
    return any(part(state.node, key).value for key in keys)


def _specificity(entry: tuple[Node, Node]) -> tuple[bool, int]:
    name = text(entry[0])
    return (True, -len(name)) if name.endswith("*") else (False, 0)
