"""What nothing uses or handles, names that `public` lacks, and keys that change nothing."""

from collections.abc import Collection, Iterator

from statemachine.analysis.lint.finding import Finding
from statemachine.definition.datatypes import Type
from statemachine.definition.expressions.property_terms import meta_terms, shown_names
from statemachine.definition.model import (
    ROOT,
    Action,
    Definition,
    Record,
    Term,
    Transition,
    endings,
    matches,
)
from statemachine.definition.ops import SIGNALS, Op


class Uses:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._actions = definition, definition.actions
        self._terms = list(_parts(definition))
        self._read = {(term.op, term.value) for term in self._terms if isinstance(term.value, str)}
        # Another machine may be the one to take an event that this one sends.
        self._named = _patterns(definition) | {it.name for it in self._actions if it.op == "post"}
        self._wildcards = tuple(pattern for pattern in self._named if "*" in pattern)

    def findings(self) -> Iterator[Finding]:
        for section, name, message in (*self._declarations(), *self._variables()):
            yield Finding(self._definition.places[section, name], "unused", message, name)
        for action in self._actions:
            if action.op in ("raise", "send") and (complaint := self._unheard(action)):
                yield Finding(action.place, "unused", complaint, action.name)

    def _unheard(self, action: Action) -> str | None:
        name, definition = action.name, self._definition
        if not self._is_heard(name):
            # A declared event has its warning where it is declared.
            is_declared = definition.events[name].origin == "declared"
            return None if is_declared else f"no rule handles the event '{name}'"
        if action.op == "send" or any(
            matches(it.on, name) for it in definition.transitions.values()
        ):
            return None
        return (
            f"no transition takes '{name}', and a raised event never reaches 'record' or 'ignore';"
            " use 'send'"
        )

    def _declarations(self) -> Iterator[tuple[str, str, str]]:
        definition = self._definition
        named = {event for item in definition.transitions.values() for event in item.on}
        for name, event in definition.events.items():
            if event.is_command and name not in named:
                yield "commands", name, f"no transition names '{name}', so it is always refused"
            elif event.origin == "declared" and not self._is_heard(name):
                yield "events", name, f"no rule handles the event '{name}'"
        invoked = {invoke.task.name for invoke in definition.task_invokes.values()}
        for name in definition.tasks.keys() - invoked:
            yield "tasks", name, f"no state invokes the task '{name}'"
        for name, calendar in definition.calendars.items():
            is_heard = any(self._is_heard(calendar.event(opens)) for opens in (True, False))
            if ("var", calendar.variable) not in self._read and not is_heard:
                yield "calendars", name, f"nothing uses the calendar '{name}'"
        for section, op, noun, names in (
            ("params", "param", "parameter", definition.params.keys()),
            ("let", "let", "name", definition.lets.keys()),
            ("functions", "call", "function", definition.functions.keys()),
        ):
            for name in (name for name in names if (op, name) not in self._read):
                yield section, name, f"nothing uses the {noun} '{name}'"
        emitted = {action.name for action in self._actions if action.op == "emit"}
        for name in definition.outputs.keys() - emitted:
            yield "outputs", name, f"nothing emits the output '{name}'"
        for name in definition.reasons.keys() - self._possible_reasons():
            yield "reasons", name, f"nothing uses the reason '{name}'"
        shown = [type_ for _, type_ in shown_names(definition)]
        if all(type_.values for type_ in shown):
            for name in definition.public.keys() - {name for item in shown for name in item.values}:
                yield "public", name, f"no state shows as '{name}'"

    def _variables(self) -> Iterator[tuple[str, str, str]]:
        emptying = (*SIGNALS, "stop", "pause", "resume", "discard", "clear")
        written = {action.name for action in self._actions if action.op not in emptying}
        for name, variable in self._definition.variables.items():
            if variable.is_internal:
                continue
            expires = variable.type.kind in ("set", "timer") and self._is_heard(f"{name}.expired")
            if ("var", name) not in self._read and not expires:
                yield "vars", name, f"nothing reads the variable '{name}'"
            elif name not in written and not (variable.default and variable.type.item):
                verb = {"timer": "starts", "set": "adds to"}.get(variable.type.kind, "changes")
                yield "vars", name, f"nothing {verb} the variable '{name}'"

    def _is_heard(self, event: str) -> bool:
        return event in self._named or matches(self._wildcards, event)

    def _possible_reasons(self) -> set[str]:
        """Those that are written somewhere, or that can come in from outside."""
        definition = self._definition
        reasons = {value for op, value in self._read if op == "const"}
        for variable in definition.variables.values():
            is_plain = not variable.type.item and not variable.type.fields
            reasons.update([variable.default] if variable.type.is_text else ())
            reasons.update(() if is_plain else _enum_values(variable.type))
        for term in self._terms:
            if term.op in ("field", "param", "call"):
                reasons.update(_enum_values(term.type))
        return reasons


def _parts(definition: Definition) -> Iterator[Term]:
    """Every part of every expression, but for a variable read only to update itself."""
    wholes: list[Term | None] = [rule.when for rule in definition.rules]
    wholes += (term for rule in definition.rules for term in (rule.reason, rule.note))
    wholes += (transition.after for transition in definition.transitions.values())
    for view in (state.view for state in definition.states.values()):
        wholes += (view.shows, view.reason, view.note, view.confidence)
    wholes += (term for _, term in meta_terms(definition))
    wholes += definition.lets.values()
    for task in definition.tasks.values():
        wholes += (task.timeout, task.attempts, task.backoff)
    wholes += (term for event in definition.events.values() for term in event.derived.values())
    for item in definition.properties.values():
        wholes += (item.when, *item.conditions)
    for whole in filter(None, wholes):
        yield from _written(whole)
    for action in definition.actions:
        own = ("var", None if action.op in SIGNALS else action.name)
        yield from (t for arg in action.args for t in _written(arg) if (t.op, t.value) != own)


def _written(term: Term) -> Iterator[Term]:
    """It and its parts, but not the body of a `let`."""
    yield term
    if term.op != Op.LET:
        for arg in term.args:
            yield from _written(arg)


def unhandled_failures(definition: Definition, dead: Collection[object]) -> Iterator[Finding]:
    """A failed task leaves its agent where it is, with nothing running, unless a rule hears it."""
    patterns = tuple(_patterns(definition, dead))
    for invoke in definition.task_invokes.values():
        if not matches(patterns, failure := endings(invoke.id)[1]):
            state = definition.states[invoke.state]
            message = (
                f"if the task '{invoke.task.name}' fails, nothing happens;"
                f" add a transition on '{failure}'"
            )
            yield Finding(invoke.start.place, "unhandled", message, invoke.id, (state,))


def _patterns(definition: Definition, dead: Collection[object] = ()) -> set[str]:
    """The `on` of each rule that makes use of its events."""
    rules = (
        rule for rule in definition.rules if rule not in dead and rule not in definition.refuse
    )
    return {it for rule in rules for it in rule.on if it != "*" or _hears_all(rule)}


def _hears_all(rule: Transition | Record) -> bool:
    """Whether `on: "*"` makes use of an event, rather than tidies up after whichever comes."""
    return isinstance(rule, Transition) or rule.when is None or Op.FIELD in rule.when.ops


def _enum_values(type_: Type) -> Iterator[str]:
    yield from type_.values
    for part in filter(None, (type_.key, type_.item, *(field.type for field in type_.fields))):
        yield from _enum_values(part)


def missing_from_public(definition: Definition, reached: Collection[str]) -> Iterator[Finding]:
    if not definition.public:
        return
    for state, type_ in shown_names(definition):
        passing = any(
            item.is_eventless and item.moves and not item.when for item in state.transitions
        )
        if passing or state.path not in reached:
            continue
        for name in type_.values:
            if name not in definition.public:
                fix = "add it there" if state.view.shows else "add it there, or set 'shows'"
                message = f"'{name}' can show, but 'public' does not describe it; {fix}"
                yield Finding(state.place, "not_public", message, name, (state,))


def unread_cases(definition: Definition) -> Iterator[Finding]:
    """In `meta` or JSON, `cases` whose conditions are all misspelt load as plain data."""
    holders = [(state.place, state.view.meta.values()) for state in definition.states.values()]
    holders += (
        (definition.places["public", name], public.meta.values())
        for name, public in definition.public.items()
    )
    found = [(place, term) for place, terms in holders for term in terms]
    found += ((action.place, arg) for action in definition.actions for arg in action.args)
    for place, whole in found:
        for term in whole.walk():
            if term.op == "object" and term.value == ("cases",):
                keys = [set(case.value) for case in term.args[0].args if case.op == "object"]
                if any({"when", "then"} <= item for item in keys):
                    message = (
                        "these 'cases' are treated as plain data; to choose between them,"
                        " give each a 'then', a valid condition in 'when', and no other key"
                    )
                    yield Finding(place, "no_effect", message, "cases")


def _endless_waits(definition: Definition, transition: Transition) -> Iterator[Finding]:
    for invoke in definition.invokes.values():
        child = invoke.machine
        tops = (child.states[path] for path in child.states[ROOT].children)
        # The final state that `invoke` adds stands where the machine itself does.
        ends = any(top.kind == "final" and top.place != child.states[ROOT].place for top in tops)
        if not ends and f"done.invoke.{invoke.id}" in transition.on:
            message = f"'{invoke.id}' never ends, since {child.name} has no top-level final state"
            yield Finding(transition.place, "no_effect", message, owners=(transition,))


def idle_keys(definition: Definition) -> Iterator[Finding]:
    for transition in definition.transitions.values():
        yield from _endless_waits(definition, transition)
        if transition.targets:
            continue
        keys = {"note": transition.note}
        why = "when an overlay closes, the main state shows its own note again"
        if transition.kind != "close":
            keys["reason"], why = transition.reason, "the transition has no 'to'"
        for key in (key for key, term in keys.items() if term):
            message = f"this '{key}' is never shown: {why}"
            yield Finding(transition.place, "no_effect", message, owners=(transition,))
