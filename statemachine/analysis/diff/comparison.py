"""Every change in meaning between two definitions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from statemachine.analysis.diff.aspects import Describer
from statemachine.analysis.diff.cards import CardChange, changed_cards
from statemachine.analysis.diff.changes import Aspects, Change, compared, plain
from statemachine.analysis.diff.charts import ChartComparison, rule_name
from statemachine.analysis.diff.meaning import Meaning
from statemachine.analysis.diff.renaming import Renaming
from statemachine.definition.datatypes import Field, Type
from statemachine.definition.model import Definition, Term, Transition, endings
from statemachine.diagram.dot import Marks

# For each section: its key in the file, its entries in a definition, and how to describe one.
_Section = tuple[
    str, Callable[[Definition], Mapping[str, Any]], Callable[[Describer, Any], Aspects]
]
_DECLARATIONS: dict[str, _Section] = {
    "Parameters": ("params", lambda it: it.params, Describer.parameter),
    "Named expressions": ("let", lambda it: it.lets, lambda d, term: {"means": d.term(term)}),
    "Variables": (
        "vars",
        lambda it: {name: v for name, v in it.variables.items() if not v.is_internal},
        Describer.variable,
    ),
    "Events": (
        "events",
        lambda it: {
            name: e for name, e in it.events.items() if e.origin == "declared" and not e.is_command
        },
        Describer.event,
    ),
    "Commands": ("commands", lambda it: it.commands, Describer.event),
    "Tasks": ("tasks", lambda it: it.tasks, Describer.task),
    "Calendars": ("calendars", lambda it: it.calendars, Describer.calendar),
    "Outputs": ("outputs", lambda it: it.outputs, Describer.fields),
    "Functions": ("functions", lambda it: it.functions, Describer.function),
    "Types": ("", lambda it: _named_types(it), Describer.type),
    "Reasons": ("reasons", lambda it: it.reasons, lambda _, __: {}),
    "Public names": ("public", lambda it: it.public, Describer.public),
    "Properties": ("properties", lambda it: it.properties, Describer.property),
}
_READ_AS = {"Parameters": "param", "Named expressions": "let"}
_MOST_READERS = 6


class Comparison:
    """`old` is restated in the names of `new`, and `marks` are for a diagram of both."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self.old, self.new = Renaming(old, new).restated(), new
        self.old_as_loaded = old
        self._meaning = Meaning(self.old, new)
        self._charts = ChartComparison(self.old, new, self._meaning)
        self.changes = [*self._charts.changes(), *self._settings()]
        for section in _DECLARATIONS:
            self.changes += self._declarations(section)
        self.changes += self._invoked()
        self.marks = Marks(self._charts.state_marks, self._charts.transition_marks)

    @cached_property
    def cards(self) -> list[CardChange]:
        """The cards that differ. This runs both machines, so it takes a few seconds."""
        return list(changed_cards(self.old_as_loaded, self.new)) if self.changes else []

    def _invoked(self) -> Iterator[Change]:
        """The changes inside each machine that both invoke."""
        for key, invoke in self.new.invokes.items():
            if (old := self.old.invokes.get(key)) and old.machine.digest != invoke.machine.digest:
                for change in Comparison(old.machine, invoke.machine).changes:
                    subject = f"{key} / {change.section} / {change.subject}"
                    yield replace(change, section="Invoked machines", subject=subject)

    def _settings(self) -> Iterator[Change]:
        old, new = (
            {
                "kind": plain(it.kind),
                "undeclared_events": plain(it.document.get("undeclared_events") or "refuse"),
            }
            for it in (self.old, self.new)
        )
        # Whether a rule on `error.*` hears a child's failure depends on the other rules.
        for key in filter(self.old.invokes.__contains__, self.new.invokes):
            for aspects, it in ((old, self.old), (new, self.new)):
                failure = endings(key)[1]
                aspects[failure] = plain("is sent" if failure in it.events else "is not sent")
        if change := compared("Machine", self.new.name, None, old, new):
            yield change
        if change := compared("Stored agents", "where they go", None, *self._edits()):
            yield change

    def _edits(self) -> Iterator[Aspects]:
        for edits in (self.old.edits, self.new.edits):
            kinds = {"state": edits.states, "variable": edits.variables}
            yield {
                f"{kind} {name}": plain(successor or "nowhere")
                for kind, successors in kinds.items()
                for name, successor in successors.items()
            }

    def _declarations(self, section: str) -> Iterator[Change]:
        key, entries, describe = _DECLARATIONS[section]
        old, new = (
            {
                name: describe(Describer(it, self._meaning), item)
                for name, item in entries(it).items()
            }
            for it in (self.old, self.new)
        )
        for name in new | old:
            holder = self.new if name in new else self.old
            place = holder.places.get((key, name))
            if change := compared(section, name, place, old.get(name), new.get(name)):
                details = change.details
                if change.verb == "changed" and section in _READ_AS:
                    details += self._readers(_READ_AS[section], name)
                elif change.verb == "changed" and section == "Calendars":
                    details += self._readers("var", self.new.calendars[name].variable, f"{name}.")
                elif section == "Variables" and change.verb != "changed":
                    details = details[1:]  # Its name.
                elif section == "Properties" and change.verb != "changed":
                    details = tuple(line for line in details if not line[2:].startswith("samples."))
                about = getattr(entries(holder)[name], "description", "")
                yield replace(change, details=details, description=about)

    def _readers(self, op: str, name: str, events: str | None = None) -> tuple[str, ...]:
        """What a changed parameter, `let` or calendar bears on. The diagram marks those too.

        A calendar also bears on the rules that hear its events, whose names begin with `events`.
        """
        new, readers = self.new, []

        def is_read(terms: Iterable[Term | None]) -> bool:
            parts = (part for term in filter(None, terms) for part in term.walk())
            return any(part.op == op and part.value == name for part in parts)

        for rule in new.rules:
            if is_read(rule.terms) or (events and any(it.startswith(events) for it in rule.on)):
                readers.append(rule_name(new, rule))
                if isinstance(rule, Transition):
                    self._charts.transition_marks.setdefault(rule.id, "affected")
        for path, state in new.states.items():
            if is_read(state.terms):
                readers.append(f"state {new.label(path)}" if path else "the machine")
                self._charts.state_marks.setdefault(path, "affected")
        for public, item in new.public.items():
            if is_read(item.meta.values()):
                readers.append(f"public name {public}")
        for task in new.tasks.values():
            if is_read((task.timeout, task.attempts, task.backoff)):
                readers.append(f"task {task.name}")
        if len(readers) > _MOST_READERS:
            readers[_MOST_READERS - 1 :] = [f"{len(readers) - _MOST_READERS + 1} more"]
        return tuple(f"affects: {reader}" for reader in readers)


def _named_types(definition: Definition) -> dict[str, Type]:
    """The enums and records that something is declared with. No other has any effect."""
    fields: list[Field] = [*definition.params.values(), *definition.variables.values()]
    fields += (field for event in definition.events.values() for field in event.fields)
    fields += (field for output in definition.outputs.values() for field in output)
    fields += (field for function in definition.functions.values() for field in function.args)
    fields += (field for task in definition.tasks.values() for field in task.args)
    waiting = [field.type for field in fields]
    waiting += (function.returns for function in definition.functions.values())
    waiting += (task.returns for task in definition.tasks.values() if task.returns)
    named: dict[str, Type] = {}
    while waiting:
        type_ = waiting.pop()
        if type_.name not in (*named, "Reason", "Public"):
            named |= {type_.name: type_} if type_.name else {}
            waiting += [*filter(None, (type_.key, type_.item)), *(it.type for it in type_.fields)]
    return dict(sorted(named.items()))
