"""How long each of a machine's timers lasts, and what starts, pauses and stops it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from statemachine.definition.model import ROOT, Action, Definition, Record, Term, Transition
from statemachine.definition.ops import OF_AGENT
from statemachine.kernel.step import Kernel
from statemachine.simulation.findings import Trigger
from statemachine.simulation.wording import conjunct, either, spoken

# Which of an action's arguments is its time.
_TIME_ARGUMENT = {"start": 0, "mark": 0, "add": 1, "send": 1}
_MOST_ENTRIES = 3


class Length(NamedTuple):
    """As in "60 s", from "cooldown_time". There is no `time` if only a run can tell it."""

    time: str
    source: str = ""

    def __str__(self) -> str:
        return f"{self.time} ({self.source})" if self.time and self.source else "".join(self)


class Use(NamedTuple):
    """An action, and when it runs. `condition` is the designer's code.

    An occasion is an event, a phrase such as "entering idle", or "when" and a guard.
    """

    op: str
    occasions: tuple[str, ...]
    condition: str = ""
    description: str = ""
    lengths: tuple[Length, ...] = ()


class Timing(NamedTuple):
    """`ending` is what happens when the time is up, as in "cooldown runs out"."""

    name: str
    ending: str
    uses: tuple[Use, ...]

    @property
    def starts(self) -> list[Use]:
        return [use for use in self.uses if use.lengths]

    @property
    def duration(self) -> str:
        """As in "60 s (cooldown_time) or the event's expires_in"."""
        return either(dict.fromkeys(str(it) for start in self.starts for it in start.lengths))

    @property
    def usual_duration(self) -> str:
        """As in "60 s"."""
        times = (it.time for start in self.starts for it in start.lengths if it.time)
        return either(dict.fromkeys(times)) or self.duration

    @property
    def origin(self) -> str:
        """Sentences on what starts, pauses and resumes it."""
        groups = {"start": self.starts} | {
            op: [use for use in self.uses if use.op == op] for op in ("pause", "resume")
        }
        return " ".join(it for verb, uses in groups.items() for it in _sentences(verb, uses))

    @property
    def sentences(self) -> str:
        return f"That is when {self.ending}. {self.origin}"


def occasions_in_words(occasions: Collection[str]) -> str:
    """As in "on ask or reply, or when busy"."""
    guards = [it for it in occasions if it.startswith("when ")]
    events = [it for it in occasions if it not in guards]
    if "any event" in events and len(events) > 1:
        events = [*(it for it in events if it != "any event"), "any other event"]
    return ", or ".join([f"on {either(events)}", *guards] if events else guards)


def _sentences(verb: str, uses: list[Use]) -> Iterator[str]:
    always = dict.fromkeys(it for use in uses if not use.condition for it in use.occasions)
    maybe = dict.fromkeys(it for use in uses for it in use.occasions if it not in always)
    if always:
        yield f"The time {verb}s {occasions_in_words(always)}."
    if maybe:
        yield f"{'It can also' if always else 'The time can'} {verb} {occasions_in_words(maybe)}."


def _ends(path: str) -> list[str]:
    """As in "c", "b.c" and "a.b.c"."""
    names = path.split(".")
    return [".".join(names[start:]) for start in reversed(range(len(names)))]


class Timings:
    """Each action of a machine that names a timer, a variable or an event, filed by that name."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.uses: dict[str, list[Use]] = defaultdict(list)
        # How many states have a path that ends in each way.
        self._path_ends = Counter(end for path in definition.states for end in _ends(path))
        self._moves_into: dict[str, list[Transition]] = defaultdict(list)
        for transition in definition.transitions.values():
            for target in transition.targets:
                self._moves_into[target].append(transition)
        rules: list[Record | Transition] = [*definition.record, *definition.transitions.values()]
        for rule in rules:
            if rule.do:
                # An eventless rule's guard is its occasion, so it is not told twice.
                is_eventless = isinstance(rule, Transition) and rule.is_eventless
                condition = conjunct(rule.when) if rule.when and not is_eventless else ""
                self._collect(rule.do, Use("", self._occasions(rule), condition, rule.description))
        for state in definition.states.values():
            if state.entry or state.exit:
                name = self._name(state.path)
                self._collect(state.entry, Use("", (f"entering {name}",)))
                self._collect(state.exit, Use("", (f"leaving {name}",)))

    def of(self, trigger: Trigger) -> Timing:
        if trigger.after is not None:
            transition = self._definition.transitions[trigger.after]
            assert transition.after is not None
            name = self._name(transition.source)
            entries = self._entries(transition.source) or (f"entering {name}",)
            start = Use("start", entries, lengths=self.lengths(transition.after))
            return Timing(name, f"{name} times out", (start,))
        name = trigger.event.removesuffix(".expired")
        if variable := self._definition.variables.get(name):
            is_set = variable.type.kind == "set"
            ending = f"a member of {name} lapses" if is_set else f"{name} runs out"
        else:
            name, ending = trigger.event, f"{trigger.event} comes"
        return Timing(name, ending, tuple(self.uses.get(name, ())))

    def every(self) -> list[Timing]:
        """The timer variables, the sets whose members lapse, and the events sent for later."""
        timings = (self.of(Trigger(name)) for name in {**self._definition.variables, **self.uses})
        return [timing for timing in timings if timing.starts]

    def lengths(self, term: Term) -> tuple[Length, ...]:
        if (time := self.constant(term)) is not None:
            return (Length(spoken(time), "" if term.op == "const" else term.text),)
        match term:
            case Term(op="let" | "default" | "if", args=parts):
                return self._all(parts[1:] if term.op == "if" else parts)
            case Term(op="var", value=name) if values := self._assigned(name):
                return self._all(values)
            case Term(op="field", value=name):
                return (Length("", f"the event's {name}"),)
            case Term(op="index", args=[Term(op="param", value=name), _]):
                if isinstance(times := self._definition.params[name].default, dict):
                    each = either(f"{spoken(time)} for {key}" for key, time in times.items())
                    return (Length(each, name),)
        return () if term.type.kind == "none" else (Length("", f"the time in {term.text}"),)

    def _all(self, terms: Iterable[Term]) -> tuple[Length, ...]:
        lengths = dict.fromkeys(length for term in terms for length in self.lengths(term))
        return tuple(sorted(lengths, key=lambda length: not length.time))

    def constant(self, term: Term) -> int | None:
        """Its value, if that is the same for every agent."""
        value = None
        if term.op == "const":
            value = term.value
        elif term.op == "param":
            value = self._definition.params[term.value].default
        elif term.ops.isdisjoint({*OF_AGENT, "field", "call"}):
            # It may fail, as by dividing by zero. It is then shown as it was written.
            with suppress(Exception):
                place, kernel = self._definition.states[ROOT].place, self._kernel
                value = kernel.compiler.evaluator(term, place)([], {}, kernel.blank(0))
        return value

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self._definition)

    def _assigned(self, name: str) -> list[Term]:
        """What a variable with no first value is set to, unless that depends on memory too."""
        actions = self._definition.actions
        values = [it.args[0] for it in actions if it.op == "assign" and it.name == name]
        reads_memory = any(value.reads for value in values)
        return [] if reads_memory or self._definition.variables[name].default else values

    def _name(self, path: str) -> str:
        """The shortest end of its path that no other state has."""
        unique = (end for end in _ends(path) if end and self._path_ends[end] == 1)
        return next(unique, path or self._definition.name)

    def _occasions(self, rule: Transition | Record) -> tuple[str, ...]:
        if rule.on or isinstance(rule, Record):
            return tuple("any event" if event == "*" else event for event in rule.on)
        source = self._name(rule.source)
        if rule.after:
            return (f"a timeout of {source}",)
        if rule.kind != "move":
            return (f"{'leaving' if rule.kind == 'close' else 'entering'} {source}",)
        if rule.targets:
            return (f"moving from {source} to {either(map(self._name, rule.targets), 'and')}",)
        return (f"when {rule.when.text if rule.when else 'true'}",)

    def _entries(self, path: str) -> tuple[str, ...]:
        """Names the events that enter the state and so restart its timers, if they are few."""
        moves = self._moves_into[path]
        events = dict.fromkeys(event for move in moves for event in move.on)
        if not 0 < len(events) <= _MOST_ENTRIES or not all(move.on for move in moves):
            return ()
        return (f"each move into {self._name(path)}, as by {either(events)}",)

    def _collect(self, actions: tuple[Action, ...], use: Use) -> None:
        prefix = use.condition and f"{use.condition} and "
        for action in actions:
            if action.op == "if":
                test = action.args[0]
                self._collect(action.then, use._replace(condition=prefix + conjunct(test)))
                self._collect(
                    action.otherwise, use._replace(condition=f"{prefix}not ({test.text})")
                )
            elif action.op == "for_each":
                self._collect(action.then, use._replace(condition=prefix + action.text))
            else:
                argument = _TIME_ARGUMENT.get(action.op)
                lengths = () if argument is None else self.lengths(action.args[argument])
                self.uses[action.name].append(use._replace(op=action.op, lengths=lengths))
