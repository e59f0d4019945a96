"""Restates the old definition in the new one's names, so that the two can be compared directly."""

from dataclasses import replace
from typing import TypeVar

from statemachine.definition.model import (
    ROOT,
    Action,
    Definition,
    Property,
    Record,
    State,
    Term,
    Transition,
    View,
)
from statemachine.definition.ops import SIGNALS
from statemachine.definition.successors import Successors

Rule = TypeVar("Rule", Transition, Record)


class Renaming:
    """A state with no successor gets a path that the new definition does not use."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._old, self._new = old, new
        self._variables = {
            before: after
            for before, after in new.edits.variables.items()
            if after and before not in new.variables and after not in old.variables
        }
        self._first_free_id = max(new.transitions, default=0) + 1
        self._paths = {ROOT: ROOT}
        self._claimed = {ROOT}
        self._terms: dict[int, Term] = {}
        successors = Successors(old, new)
        for state in list(old.states.values())[1:]:
            # The agents of a removed state go somewhere too, but that is not the same state.
            path = None if state.path in successors.displaced else successors.paths.get(state.path)
            is_same = path and path not in self._claimed and self._is_alike(state, new.states[path])
            self._paths[state.path] = path if path and is_same else self._spare_path(state)
            self._claimed.add(self._paths[state.path])

    def restated(self) -> Definition:
        """States and variables keep their own `name`, and no transition has a new one's id."""
        old = self._old
        return replace(
            old,
            states={self._paths[path]: self._state(state) for path, state in old.states.items()},
            variables={self._variables.get(name, name): v for name, v in old.variables.items()},
            lets={name: self._term(body) for name, body in old.lets.items()},
            refuse=tuple(map(self._rule, old.refuse)),
            ignore=tuple(map(self._rule, old.ignore)),
            record=tuple(map(self._rule, old.record)),
            public={
                name: replace(item, meta={key: self._term(t) for key, t in item.meta.items()})
                for name, item in old.public.items()
            },
            events={self._event(name): event for name, event in old.events.items()},
            properties={name: self._property(item) for name, item in old.properties.items()},
        )

    def _is_alike(self, state: State, other: State) -> bool:
        if state.is_history != other.is_history or (state.parent is None) != (other.parent is None):
            return False
        top = self._old.lineage(state.path)[-1].path
        return state.parent is None or self._paths[top] == self._new.lineage(other.path)[-1].path

    def _spare_path(self, state: State) -> str:
        path = f"{self._paths[state.parent or ROOT]}.{state.name}".lstrip(".")
        while path in self._new.states or path in self._claimed:
            path += "′"
        return path

    def _state(self, state: State) -> State:
        view, paths = state.view, self._paths
        return replace(
            state,
            path=paths[state.path],
            parent=None if state.parent is None else paths[state.parent],
            children=tuple(paths[child] for child in state.children),
            initial=state.initial and self._transition(state.initial),
            entry=self._actions(state.entry),
            exit=self._actions(state.exit),
            transitions=tuple(map(self._transition, state.transitions)),
            view=View(
                self._optional(view.shows),
                self._optional(view.reason),
                self._optional(view.note),
                self._optional(view.confidence),
                {key: self._term(term) for key, term in view.meta.items()},
            ),
            covers=tuple(paths[path] for path in state.covers),
        )

    def _transition(self, transition: Transition) -> Transition:
        return replace(
            self._rule(transition),
            id=transition.id + self._first_free_id,
            source=self._paths[transition.source],
            targets=tuple(self._paths[target] for target in transition.targets),
            after=self._optional(transition.after),
        )

    def _rule(self, rule: Rule) -> Rule:
        return replace(
            rule,
            on=tuple(map(self._event, rule.on)),
            when=self._optional(rule.when),
            do=self._actions(rule.do),
            reason=self._optional(rule.reason),
            note=self._optional(rule.note),
        )

    def _property(self, item: Property) -> Property:
        return replace(
            item,
            conditions=tuple(map(self._term, item.conditions)),
            when=self._optional(item.when),
            on=tuple(map(self._event, item.on)),
            except_on=tuple(map(self._event, item.except_on)),
        )

    def _event(self, name: str) -> str:
        variable, _, ending = name.rpartition(".")
        is_renamed = ending == "expired" and variable in self._variables
        return f"{self._variables[variable]}.expired" if is_renamed else name

    def _actions(self, actions: tuple[Action, ...]) -> tuple[Action, ...]:
        return tuple(
            replace(
                action,
                name=action.name
                if action.op in SIGNALS
                else self._variables.get(action.name, action.name),
                args=tuple(map(self._term, action.args)),
                then=self._actions(action.then),
                otherwise=self._actions(action.otherwise),
            )
            for action in actions
        )

    def _optional(self, term: Term | None) -> Term | None:
        return term and self._term(term)

    def _term(self, term: Term) -> Term:
        value = term.value
        if term.op == "var":
            value = self._variables.get(value, value)
        elif term.op == "active":
            value = self._paths[value]
        elif term.op == "moved":
            value = tuple(path and self._paths[path] for path in value)
        # A shared term stays shared, which is how a diagram knows an overlay's `while`.
        if id(term) not in self._terms:
            args = tuple(map(self._term, term.args))
            self._terms[id(term)] = replace(term, value=value, args=args)
        return self._terms[id(term)]
