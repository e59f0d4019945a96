"""A `Machine` or `HierarchicalMachine` of the `transitions` library as a definition."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from transitions import Machine

from statemachine.definition.loader import bind, load_text
from statemachine.errors import InputError, quoted
from statemachine.exchange.conversion import plain
from statemachine.exchange.writing import (
    REASONS,
    Imported,
    Names,
    event_name,
    expression_name,
    filled,
    state_name,
    to_yaml,
)

Path = tuple[str, ...]
_HOOKS = (
    "prepare_event", "before_state_change", "after_state_change", "finalize_event", "on_exception",
    "on_final",
)  # fmt: skip


class _Rule(NamedTuple):
    """One of the library's transitions. Its states are named from `scope` down."""

    scope: Path
    trigger: str
    source: Path
    transition: Any


def from_transitions(machine: Machine, name: str = "imported") -> Imported:
    """Converts a machine of the `transitions` library to a definition with the same initial state.

    Conditions become host functions, bound to the machine's first model. Callbacks become
    `callback` outputs, for the host to act on.
    """
    if not isinstance(machine, Machine):
        raise InputError(f"expected a Machine of the transitions library, not {quoted(machine)}")
    reader = _Reader(machine)
    text = to_yaml(reader.document(name))
    definition = bind(load_text(text, f"{name}.yaml"), reader.bindings)
    return Imported(definition, text, list(dict.fromkeys(reader.losses)))


def _name_of(callback: object) -> str:
    return callback if isinstance(callback, str) else getattr(callback, "__name__", "callable")


class _Reader:
    def __init__(self, machine: Any) -> None:
        self._machine = machine
        self._separator: str | None = getattr(machine.state_cls, "separator", None)
        self.losses: list[str] = []
        self.bindings: dict[str, Callable[[], bool]] = {}
        self._functions: dict[object, str] = {}
        self._function_names, self._has_callbacks = Names(), False
        self._paths: dict[Path, Path] = {(): ()}
        self._rules = list(self._survey(machine, ()))
        self._uses = Counter(path[-1] for path in self._paths.values() if path)
        wanted = {rule.trigger: event_name(rule.trigger) for rule in self._rules}
        self._events = Names().assign(wanted)

    def document(self, name: str) -> dict[str, Any]:
        machine = self._machine
        self.losses += [
            f"the machine's {key} is left out" for key in _HOOKS if getattr(machine, key)
        ]
        self.losses += [
            f"the trigger {quoted(old)} is named '{new}'"
            for old, new in self._events.items()
            if old != new
        ]
        if machine.auto_transitions:
            self.losses.append("the automatic to_STATE triggers are left out")
        if not machine.ignore_invalid_triggers:
            self.losses.append("an event that no transition takes is no longer an error")
        initial = machine.initial and self._reference(self._split(machine.initial))
        states = self._states(machine, ())
        return filled(
            machine=state_name(name),
            **REASONS,
            events={event: {} for event in self._events.values()},
            functions={function: {"returns": "bool"} for function in self._functions.values()},
            outputs=self._has_callbacks and {"callback": {"name": "str"}},
            initial=initial,
            states=states,
        )

    def _split(self, state: Any) -> Path:
        if isinstance(state, list):
            raise InputError("the machine starts in several states; put them in one parallel state")
        name = getattr(state, "name", state)
        return tuple(name.split(self._separator)) if self._separator else (name,)

    def _survey(self, owner: Any, scope: Path) -> Iterator[_Rule]:
        """Names the states, and gives the transitions as the library tries them: inner first."""
        children = getattr(owner, "states", {})
        for old, new in Names().assign({key: state_name(key) for key in children}).items():
            self._paths[*scope, old] = (*self._paths[scope], new)
            if old != new:
                self.losses.append(f"the state {quoted(old)} is named '{new}'")
            yield from self._survey(children[old], (*scope, old))
        for trigger, event in getattr(owner, "events", {}).items():
            for source, transitions in event.transitions.items():
                for transition in transitions:
                    if not self._is_automatic(trigger, transition):
                        yield _Rule(scope, trigger, scope + self._split(source), transition)

    def _is_automatic(self, trigger: str, transition: Any) -> bool:
        attribute, dest = self._machine.model_attribute, transition.dest
        is_named = trigger in (f"to_{dest}", f"to_{attribute}_{dest}")
        has_more = transition.conditions or transition.before or transition.after
        return bool(self._machine.auto_transitions and is_named and not has_more)

    def _reference(self, path: Path) -> str:
        if path not in self._paths:
            raise InputError(f"the machine leads to {quoted('.'.join(path))}, which is not a state")
        new = self._paths[path]
        return new[-1] if self._uses[new[-1]] == 1 else ".".join(new)

    def _states(self, owner: Any, scope: Path) -> dict[str, Any]:
        are_regions = isinstance(getattr(owner, "initial", None), list)
        return {
            self._paths[*scope, key][-1]: self._state(state, (*scope, key), are_regions)
            for key, state in getattr(owner, "states", {}).items()
        }

    def _state(self, state: Any, path: Path, is_region: bool) -> dict[str, Any]:
        name, children = self._reference(path), self._states(state, path)
        transitions = [self._transition(rule) for rule in self._rules if rule.source == path]
        initial = getattr(state, "initial", None) or []
        initial = initial if isinstance(initial, list) else [initial]
        first = [self._reference(path + self._split(child)) for child in initial]
        if children and len(first) not in (1, len(children)):
            entered = "all its children" if first else "its first child"
            self.losses.append(f"entering '{name}' also enters {entered}")
        if len(first) > 1:
            self.losses.append(f"'{name}' is parallel: its regions follow SCXML's rules")
        # Nothing leaves a final state here, and a region is not itself one.
        is_final = state.final and not (children or transitions or is_region)
        left_out = [
            key for key in ("timeout", "on_final", "tags", "retries") if getattr(state, key, 0)
        ]
        if state.final and not is_final:
            left_out.append("final")
        for key in left_out:
            self.losses.append(f"the '{key}' of '{name}' is left out")
        return filled(
            type="parallel" if len(first) > 1 else is_final and "final",
            initial=len(first) == 1 and first[0],
            entry=self._callbacks(state.on_enter),
            exit=self._callbacks(state.on_exit),
            transitions=transitions,
            states=children,
        )

    def _transition(self, rule: _Rule) -> dict[str, Any]:
        transition, event = rule.transition, self._events[rule.trigger]
        where = f"'{event}' from '{self._reference(rule.source)}'"
        if transition.prepare:
            self.losses.append(f"the 'prepare' callbacks of {where} are left out")
        if transition.dest and (transition.before or transition.after):
            self.losses.append(f"the callbacks of {where} come between its exits and its entries")
        if rule.scope and any(_is_outranked(other, rule) for other in self._rules):
            self.losses.append(f"{where} now yields to transitions of the states inside it")
        target = rule.scope + self._split(transition.dest) if transition.dest else ()
        if target[: len(rule.source)] == rule.source and len(target) > len(rule.source) + 1:
            self.losses.append(f"{where} re-enters the states on the way to its target")
        tests = (
            f"{'' if condition.target else 'not '}{self._function(condition.func)}()"
            for condition in transition.conditions
        )
        return filled(
            on=event,
            when=" and ".join(tests),
            to=target and self._reference(target),
            do=self._callbacks([*transition.before, *transition.after]),
        )

    def _function(self, condition: Any) -> str:
        if condition not in self._functions:
            name = self._function_names.fresh(expression_name(_name_of(condition).strip("<>")))
            self._functions[condition] = name
            models = self._machine.models
            is_at_hand = callable(condition) or (models and condition in dir(models[0]))
            if self._machine.send_event or not is_at_hand:
                self.losses.append(f"the condition '{name}' is declared, but you must bind it")
            else:
                self.bindings[name] = lambda: _ask(models, condition)
                self.losses.append(
                    f"the condition '{name}' gets no arguments and serves all agents"
                )
        return self._functions[condition]

    def _callbacks(self, callbacks: list[Any]) -> list[dict[str, Any]]:
        names = [_name_of(callback) for callback in callbacks]
        self._has_callbacks |= bool(names)
        self.losses += [
            f"{quoted(name)} is not called, but emitted as 'callback'" for name in names
        ]
        return [{"emit": "callback", "data": {"name": plain(name)}} for name in names]


def _is_outranked(other: _Rule, rule: _Rule) -> bool:
    """The library tries an inner scope first, even if an outer one has a deeper source."""
    is_deeper = other.source[: len(rule.source)] == rule.source and other.source != rule.source
    return other.trigger == rule.trigger and len(other.scope) < len(rule.scope) and is_deeper


def _ask(models: list[Any], condition: Any) -> bool:
    """As in the library, a name may be that of a method or of a plain attribute."""
    answer = getattr(models[0], condition) if isinstance(condition, str) else condition
    return bool(answer() if callable(answer) else answer)
