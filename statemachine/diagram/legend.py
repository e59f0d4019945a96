"""The table below a chart: the rules that no arrow shows, and the meaning of each name in it."""

from collections.abc import Iterable, Iterator

from statemachine.definition.model import Definition, Record, Task, Term
from statemachine.definition.walks import guarded_actions
from statemachine.diagram import labels
from statemachine.diagram.markup import FAINT, LARGE, lines, stack
from statemachine.diagram.timers import Timings, occasions_in_words
from statemachine.simulation.wording import either

# A name, and what is said of it.
Entry = tuple[str, str]
_MOST_ENTRIES = 60
_NAME_WIDTH = 24
_DERIVED = "Worked out from the event's other fields as it arrives."
_UNBOUND = "It was not called, so causes may be missing. 'diagram --functions' calls it."


def legend(definition: Definition, width: int = 116) -> str:
    """A Graphviz label with lines of `width` characters. Empty if there is nothing to explain."""
    sections = _Legend(definition).sections()
    rows = "".join(_section(title, list(entries), width) for title, entries in sections.items())
    return f'<<table border="0" cellspacing="0" cellpadding="2">{rows}</table>>' if rows else ""


def _section(title: str, entries: list[Entry], width: int) -> str:
    if not entries:
        return ""
    if len(entries) > _MOST_ENTRIES:
        entries[_MOST_ENTRIES:] = [("…", f"and {len(entries) - _MOST_ENTRIES} more")]
    rows = (
        f'<td valign="top">{stack(lines(name, _NAME_WIDTH, 12, tag="b"))}</td>'
        f'<td width="8"></td><td valign="top">{stack(lines(text, width, 24))}</td>'
        for name, text in entries
    )
    heading = (
        f'<td colspan="3" height="36" align="left" valign="bottom" border="1" sides="b"'
        f' color="{FAINT}">{lines(title, 60, 1, size=LARGE, tag="b")[0]}</td>'
    )
    return "".join(f"<tr>{row}</tr>" for row in (heading, *rows))


def _sentences(*parts: str) -> str:
    return " ".join(_capitalised(it if it[-1] in ".?!" else f"{it}.") for it in parts if it)


def _capitalised(text: str) -> str:
    """Unless it begins with a name from the file, such as `run.started`."""
    return text[0].upper() + text[1:] if text.split(" ")[0].replace("'", "").isalpha() else text


class _Legend:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._timings = definition, Timings(definition)
        self._timers = {timing.name: timing for timing in self._timings.every()}
        # The terms whose text is on the chart. `_names` explains each name in them.
        self._shown = [rule.when for rule in definition.transitions.values() if rule.when]
        self._shown += (rule.when for rule in (*definition.refuse, *definition.ignore) if rule.when)
        raises = (it for it in guarded_actions(definition) if it.action.op == "raise")
        self._shown += (test for it in raises for test in it.tests)
        self._reasons: set[str] = set()
        states = definition.states.values()
        self._shown += (state.view.shows for state in states if state.view.shows)
        reasons = [state.view.reason for state in states]
        reasons += (rule.reason for rule in definition.rules)
        for term in filter(None, reasons):
            self._reasons.update(values := labels.few_values(definition, term))
            if not values and term.op in ("var", "let", "param"):
                self._shown.append(term)

    def sections(self) -> dict[str, Iterable[Entry]]:
        definition = self._definition
        return {
            "Commands": (
                (name, _sentences(f"Given by {either(f'a {by}' for by in it.by)}", it.description))
                for name, it in definition.commands.items()
            ),
            "Refused, in any state": (self._rule("Refused", it) for it in definition.refuse),
            "Ignored, in any state": (self._rule("Ignored", it) for it in definition.ignore),
            "Tasks": ((name, self._task(task)) for name, task in definition.tasks.items()),
            "Calendars": self._calendars(),
            "Timers, each counted from its latest start": self._timer_entries(),
            "Outputs, in any state": (
                (", ".join(entry.on), f"Can emit {names}.")
                for entry in definition.record
                if (names := labels.emitted(entry.do))
            ),
            "Names": sorted(self._names().items()),
            "Reasons, in italics above": (
                (name, text)
                for name, text in definition.reasons.items()
                if text and name in self._reasons
            ),
        }

    def _rule(self, verb: str, rule: Record) -> Entry:
        reason = labels.few_values(self._definition, rule.reason) if rule.reason else []
        return ", ".join(rule.on), _sentences(
            f"{verb} when {rule.when.text}" if rule.when else f"Always {verb.lower()}",
            f"Reason: {either(reason)}" if reason else "",
            rule.description,
        )

    def _task(self, task: Task) -> str:
        timeout, backoff = (
            either(map(str, self._timings.lengths(term))) if term else ""
            for term in (task.timeout, task.backoff)
        )
        attempts = self._timings.constant(task.attempts)
        return _sentences(
            task.description,
            f"An attempt times out after {timeout}" if timeout else "It has no timeout",
            "It is tried once"
            if attempts == 1
            else f"It is tried up to {attempts} times, with a pause of {backoff} that doubles",
        )

    def _calendars(self) -> Iterator[Entry]:
        for name, calendar in self._definition.calendars.items():
            closed = either(map(str, sorted(calendar.closed)), "and")
            hours = f"True {either(calendar.hours, 'and')}, in {calendar.zone}"
            yield name, _sentences(calendar.description, hours + (closed and f", except {closed}"))

    def _timer_entries(self) -> Iterator[Entry]:
        for name, timing in self._timers.items():
            variable = self._definition.variables.get(name)
            is_set = variable and variable.type.kind == "set"
            subject = "Each member lasts" if is_set else "Lasts" if variable else "Comes after"
            description = variable.description if variable else ""
            yield name, _sentences(description, f"{subject} {timing.duration}", timing.origin)

    def _names(self) -> dict[str, str]:
        explained: dict[str, str] = {}
        waiting = list(self._shown)
        while waiting:
            term = waiting.pop()
            if term.op != "let" or term.value not in self._definition.let_descriptions:
                waiting += term.args
            else:
                # A `let`'s description replaces its code, but its parameters are still listed.
                waiting += (part for part in term.walk() if part.op == "param")
            if term.op in ("let", "var", "param", "field", "call"):
                name = f"event.{term.value}" if term.op == "field" else term.value
                if name not in explained and name not in self._timers:
                    explained[name] = self._explanation(term)
        return {name: text for name, text in explained.items() if text}

    def _explanation(self, term: Term) -> str:
        definition, name = self._definition, term.value
        if term.op == "let":
            meaning = _sentences(definition.let_descriptions.get(name, ""))
            return meaning or f"= {term.args[0].text}"
        if term.op == "call":
            missing = "" if name in definition.bindings else _UNBOUND
            return _sentences(
                "A function of the host", definition.functions[name].description, missing
            )
        if term.op == "field":
            for event in definition.events.values():
                described = (it.description for it in event.fields if it.name == name)
                if text := next(described, "") or (name in event.derived and _DERIVED):
                    return text
            return ""
        if term.op == "param":
            param = definition.params[name]
            return _sentences(f"A parameter: {labels.default(param)}", param.description)
        variable = definition.variables[name]
        if variable.is_internal:
            return ""
        uses = self._timings.uses.get(name, ())
        occasions = occasions_in_words(dict.fromkeys(it for use in uses for it in use.occasions))
        values = labels.possible_values(definition, term) if term.type.kind == "enum" else []
        return _sentences(
            variable.description,
            f"Can change {occasions}" if occasions else "A variable that nothing changes",
            f"It is {either(values)}" if values else "",
        )
