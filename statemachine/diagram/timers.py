"""How long each of a machine's timers lasts, and what starts it."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from statemachine.definition.deeds import deeds
from statemachine.definition.model import ROOT, Action, Definition, Record, Term
from statemachine.diagram.conditions import conjunct
from statemachine.kernel.step import Kernel
from statemachine.simulation.explanation import describe
from statemachine.simulation.sightings import Trigger
from statemachine.simulation.wording import either, spoken

# Which of an action's arguments is its time.
_TIME_ARGUMENT = {"start": 0, "mark": 0, "add": 1, "send": 1}
_MOST_ENTRIES = 3


class Start(NamedTuple):
    """One place where a timer is started. `condition` is as the designer wrote it."""

    duration: str
    causes: tuple[str, ...]
    condition: str = ""
    description: str = ""


class Timing(NamedTuple):
    """`ending` is what happens when the time is up, as in "cooldown runs out"."""

    ending: str
    starts: tuple[Start, ...]

    @property
    def duration(self) -> str:
        return either(dict.fromkeys(start.duration for start in self.starts))

    @property
    def origin(self) -> str:
        """What starts it, or starts it afresh, as in "started by ask"."""
        always = {it: None for start in self.starts if not start.condition for it in start.causes}
        maybe = {it: None for start in self.starts for it in start.causes if it not in always}
        phrases = (("by", always), ("in some cases by", maybe))
        return "started " + ", or ".join(f"{by} {either(it)}" for by, it in phrases if it)


class Timings:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._kernel = definition, Kernel(definition)
        self._starts: dict[str, list[Start]] = defaultdict(list)
        for state in definition.states.values():
            name = self._name(state.path)
            self._collect(state.entry, Start("", (f"entering {name}",)))
            self._collect(state.exit, Start("", (f"leaving {name}",)))
        for rule in definition.rules:
            causes = (
                rule.on if isinstance(rule, Record) or rule.on else (describe(definition, rule),)
            )
            causes = tuple("any event" if cause == "*" else cause for cause in causes)
            condition = conjunct(rule.when) if rule.when else ""
            self._collect(rule.do, Start("", causes, condition, rule.description))

    def of(self, trigger: Trigger) -> Timing:
        if trigger.after is not None:
            transition = self._definition.transitions[trigger.after]
            assert transition.after is not None
            name = self._name(transition.source)
            entries = self._entries(transition.source) or (f"entering {name}",)
            start = Start(self._duration(transition.after), entries)
            return Timing(f"{name} times out", (start,))
        name = trigger.event.removesuffix(".expired")
        if variable := self._definition.variables.get(name):
            ending = (
                f"a member of {name} lapses" if variable.type.kind == "set" else f"{name} runs out"
            )
            return Timing(ending, tuple(self._starts[name]))
        return Timing(f"{trigger.event} comes", tuple(self._starts[trigger.event]))

    def _name(self, path: str) -> str:
        """The shortest end of its path that no other state has."""
        names, paths = path.split("."), self._definition.states
        ends = (".".join(names[-size:]) for size in range(1, len(names)))
        return next(
            (it for it in ends if sum(f".{p}".endswith(f".{it}") for p in paths) == 1), path
        )

    def _entries(self, path: str) -> tuple[str, ...]:
        """Names the events that enter the state and so restart its timers, if they are few."""
        moves = [it for it in self._definition.transitions.values() if path in it.targets]
        events = dict.fromkeys(event for move in moves for event in move.on)
        if not 0 < len(events) <= _MOST_ENTRIES or not all(move.on for move in moves):
            return ()
        return (f"each move into {self._name(path)}, as on {either(events)}",)

    def _collect(self, actions: tuple[Action, ...], start: Start) -> None:
        for action in actions:
            if action.op == "if":
                test, prefix = action.args[0], start.condition and f"{start.condition} and "
                self._collect(action.then, start._replace(condition=prefix + conjunct(test)))
                self._collect(
                    action.otherwise, start._replace(condition=f"{prefix}not ({test.text})")
                )
            elif action.op == "for_each":
                condition = " and ".join(filter(None, (start.condition, action.text)))
                self._collect(action.then, start._replace(condition=condition))
            elif action.op == "resume":
                self._starts[action.name].append(start._replace(duration="what it had left"))
            elif action.op in _TIME_ARGUMENT:
                time = action.args[_TIME_ARGUMENT[action.op]]
                if time.type.kind != "none":
                    self._starts[action.name].append(start._replace(duration=self._duration(time)))

    def _duration(self, term: Term) -> str:
        if term.op == "let":
            return self._duration(term.args[0])
        if term.op == "var" and (values := self._assigned(term.value)):
            return either(dict.fromkeys(map(self._duration, values)))
        if not any(part.op in ("var", "field", "active", "now", "call") for part in term.walk()):
            with suppress(Exception):
                place = self._definition.states[ROOT].place
                value = self._kernel.compiler.evaluator(term, place)([], {}, self._kernel.blank(0))
                return spoken(value) + f" ({term.text})" * (term.op != "const")
        if term.op == "default" and term.args[0].op == "field":
            return f"{self._duration(term.args[1])} or the event's {term.args[0].value}"
        if term.op == "index" and term.args[0].op == "param":
            times = self._definition.params[term.args[0].value].default
            if isinstance(times, dict):
                each = either(f"{spoken(time)} for {key}" for key, time in times.items())
                return f"{each} ({term.args[0].value})"
        return f"the time in {term.text}"

    def _assigned(self, name: str) -> list[Term]:
        """What a variable with no first value is set to, unless that depends on memory too."""
        actions = (deed.action for deed in deeds(self._definition))
        values = [it.args[0] for it in actions if it.op == "assign" and it.name == name]
        reads_memory = any(part.op == "var" for value in values for part in value.walk())
        return [] if reads_memory or self._definition.variables[name].default else values
