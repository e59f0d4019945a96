"""A checked definition. It is frozen, and refers to states by their dotted paths."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from statemachine import limits
from statemachine.definition.calendars import Calendar
from statemachine.definition.datatypes import STR, Field, Type
from statemachine.definition.ops import FALLIBLE, INVOCATIONS, MAILS, WRITES, ActionOp, Op
from statemachine.errors import Place

# The path of the machine itself, which is the parent of the top-level main states.
ROOT = ""
# The variable that holds the deferred events.
DEFERRED = "defer.queue"
CANCEL_EVENT = "cancel.invoke"


@dataclass(frozen=True)
class Term:
    """A type-checked expression or a part of one. `text` is how the designer wrote it.

    Its `op` also says what `value` and `args` hold.
    """

    op: Op
    type: Type
    text: str = field(compare=False)
    args: "tuple[Term, ...]" = ()
    value: Any = field(default=None, hash=False)
    # Its type is optional, but a condition before it has shown it not to be None.
    is_narrowed: bool = field(default=False, compare=False)
    # How many terms it has, and how deep they nest, through each `let`.
    size: int = field(init=False, repr=False, compare=False)
    height: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        size = height = 0
        for arg in self.args:
            size, height = size + arg.size, max(height, arg.height)
        object.__setattr__(self, "size", size + 1)
        object.__setattr__(self, "height", height + 1)

    def walk(self) -> "Iterator[Term]":
        """This term and all below it, through each `let`."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    def joined_parts(self) -> "Iterator[Term]":
        """The parts of a `join`, with any `join` among them opened up."""
        for arg in self.args:
            yield from arg.joined_parts() if arg.op == Op.JOIN else [arg]

    @cached_property
    def ops(self) -> frozenset[str]:
        """The operators of this term and of all below it."""
        return frozenset((self.op,)).union(*(arg.ops for arg in self.args))

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that it reads, through each `let`."""
        own = [self.value] if self.op == Op.VAR else []
        return frozenset(own).union(*(arg.reads for arg in self.args))

    @property
    def can_fail(self) -> bool:
        """Whether it may raise, as by dividing, indexing, calling, or passing a field's limits."""
        limited = (it for part in self.walk() if part.op == Op.OBJECT for it in part.type.fields)
        return bool(self.ops & FALLIBLE) or any(it.has_limits for it in limited)

    @property
    def only_counts(self) -> bool:
        """Whether it is a sum too small to reach the limit on numbers in any lifetime."""
        if self.op not in (Op.PLUS, Op.MINUS) or self.type.kind == "list":
            return False
        if (step := self.args[1]).op == Op.CONST:
            return bool(abs(step.value) <= limits.MICROSTEPS)
        return all(arg.op == Op.LEN for arg in self.args)


@dataclass(frozen=True)
class Action:
    """One action. Its `op` also says what `name` and `args` hold."""

    op: ActionOp
    name: str
    args: tuple[Term, ...]
    text: str = field(compare=False)
    place: Place = field(compare=False)
    then: "tuple[Action, ...]" = ()
    otherwise: "tuple[Action, ...]" = ()

    def walk(self) -> "Iterator[Action]":
        yield self
        for action in (*self.then, *self.otherwise):
            yield from action.walk()

    @cached_property
    def writes(self) -> frozenset[str]:
        """The variables that it, or an action inside it, may change."""
        changing = WRITES | INVOCATIONS
        return frozenset(action.name for action in self.walk() if action.op in changing)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """Its expressions, and those of the actions inside it."""
        return tuple(arg for action in self.walk() for arg in action.args)

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that its expressions read. A method's own variable is only in `writes`."""
        return frozenset[str]().union(*(term.reads for term in self.terms))


class Behaviour(ABC):
    """What a rule and a state have in common: expressions and actions."""

    @abstractmethod
    def _parts(self) -> tuple[Iterable[Term | None], Iterable[Action]]: ...

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """Its expressions, those of its actions included. A state's leave out its transitions'."""
        own, actions = self._parts()
        return (*filter(None, own), *(term for action in actions for term in action.terms))

    @cached_property
    def reads(self) -> frozenset[str]:
        """The variables that its expressions read."""
        return frozenset[str]().union(*(term.reads for term in self.terms))

    @cached_property
    def writes(self) -> frozenset[str]:
        """The variables that its actions may change."""
        return frozenset[str]().union(*(action.writes for action in self._parts()[1]))


@dataclass(frozen=True, eq=False)
class Transition(Behaviour):
    """`id` is unique in its definition. An overlay is the source of its `open` and `close`."""

    id: int
    kind: Literal["move", "initial", "open", "close"]
    source: str
    place: Place
    targets: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    after: Term | None = None
    when: Term | None = None
    do: tuple[Action, ...] = ()
    reason: Term | None = None
    note: Term | None = None
    reenter: bool = False
    description: str = ""
    allow: tuple[str, ...] = ()

    @property
    def is_eventless(self) -> bool:
        return self.kind != "initial" and not self.on and self.after is None

    @property
    def moves(self) -> bool:
        return bool(self.targets) or self.kind == "close"

    def _parts(self) -> tuple[Iterable[Term | None], Iterable[Action]]:
        return (self.when, self.after, self.reason, self.note), self.do


@dataclass(frozen=True, eq=False)
class Record(Behaviour):
    """An entry of `record`; or of `ignore` or `refuse`, where it has no actions."""

    on: tuple[str, ...]
    when: Term | None
    do: tuple[Action, ...]
    place: Place
    description: str = ""
    allow: tuple[str, ...] = ()
    # Only `refuse` has these.
    reason: Term | None = None
    note: Term | None = None

    def _parts(self) -> tuple[Iterable[Term | None], Iterable[Action]]:
        return (self.when, self.reason, self.note), self.do


@dataclass(frozen=True)
class View:
    """The parts of the public view that one state sets."""

    shows: Term | None = None
    reason: Term | None = None
    note: Term | None = None
    confidence: Term | None = None
    meta: Mapping[str, Term] = field(default_factory=dict)


StateKind = Literal["state", "parallel", "final", "history", "deep_history", "overlay"]


@dataclass(frozen=True, eq=False)
class State(Behaviour):
    """A state, an overlay or the machine itself. The last two have no parent."""

    name: str
    path: str
    kind: StateKind
    parent: str | None
    children: tuple[str, ...]
    place: Place
    description: str = ""
    # For a history state, its default.
    initial: Transition | None = None
    entry: tuple[Action, ...] = ()
    exit: tuple[Action, ...] = ()
    transitions: tuple[Transition, ...] = ()
    view: View = View()
    covers: tuple[str, ...] = ()
    # The warnings that are deliberate here and in everything inside.
    allow: tuple[str, ...] = ()
    defer: tuple[str, ...] = ()
    # If it can finish: `done.state.NAME`, with its path for NAME if a namesake can finish too.
    done_event: str | None = None

    @property
    def is_history(self) -> bool:
        return self.kind in ("history", "deep_history")

    def _parts(self) -> tuple[Iterable[Term | None], Iterable[Action]]:
        view = self.view
        terms = (view.shows, view.reason, view.note, view.confidence, *view.meta.values())
        return terms, self.entry + self.exit


@dataclass(frozen=True)
class Public:
    description: str
    color: str | None
    glyph: str | None
    meta: Mapping[str, Term]
    sign: str | None = None
    pace: float = 1.0


Origin = Literal["declared", "expiry", "sent", "raised", "child", "calendar"]
Actor = Literal["model", "person", "host"]


@dataclass(frozen=True)
class Event:
    """An event or a command.

    `origin` says who sends it: a host, an expiry, `send`, the step itself, a child or a task, or
    a calendar.
    """

    name: str
    origin: Origin
    fields: tuple[Field, ...] = ()
    derived: Mapping[str, Term] = field(default_factory=dict)
    # Only a command has these.
    by: tuple[Actor, ...] = ()
    description: str = ""

    @property
    def is_command(self) -> bool:
        return bool(self.by)

    @property
    def can_wait(self) -> bool:
        return self.origin not in ("raised", "expiry", "calendar") and not self.by


# What `for_each` adds to the fields of a child's output.
ITEM = Field("item", STR, description="The member that the child was started for.")
# The field of `error.invoke.ID`.
ERROR = Field("error", STR, description="What went wrong.")


@dataclass(frozen=True, eq=False)
class Invoke:
    """`start` is among its state's entry actions, and `stop` among the exit actions."""

    id: str
    state: str
    machine: "Definition"
    is_many: bool
    start: Action
    stop: Action

    @property
    def variable(self) -> str:
        """It holds the items of the children that have not ended, or None outside the state."""
        return self.start.name

    def is_heard_as(self, event: Event) -> bool:
        if event.name.startswith(("done.invoke.", "error.invoke.")):
            return event.origin == "child" and event.name in endings(self.id)
        return event.origin == "child" and event.name.startswith(f"{self.id}.")


def endings(invoke: str) -> tuple[str, str]:
    """The events for the success and the failure of the invoke with this id."""
    return f"done.invoke.{invoke}", f"error.invoke.{invoke}"


@dataclass(frozen=True)
class Task:
    """Host code that a state can invoke. Its terms read only constants and parameters."""

    name: str
    args: tuple[Field, ...]
    returns: Type | None
    timeout: Term | None
    attempts: Term
    backoff: Term
    description: str = ""


@dataclass(frozen=True, eq=False)
class TaskInvoke:
    """`start` is among its state's entry actions, and `stop` among the exit actions."""

    id: str
    state: str
    task: Task
    start: Action
    stop: Action

    @property
    def variable(self) -> str:
        """It holds the invocation; `{}` once that has ended; or None outside the state."""
        return self.start.name

    def is_heard_as(self, event: Event) -> bool:
        return event.name in endings(self.id)


@dataclass(frozen=True)
class Function:
    args: tuple[Field, ...]
    returns: Type
    description: str = ""


@dataclass(frozen=True)
class Edits:
    """How names in earlier versions map to this one. None means that it is gone."""

    states: Mapping[str, str | None]
    variables: Mapping[str, str | None]
    # The keys of `states` that were removed rather than renamed.
    removed: frozenset[str]


PropertyKind = Literal["always", "never", "reachable", "always_reachable"]


@dataclass(frozen=True, eq=False)
class Property:
    """What `verify` proves, for each of `conditions` by itself."""

    name: str
    kind: PropertyKind
    conditions: tuple[Term, ...]
    place: Place
    description: str
    on: tuple[str, ...]
    except_on: tuple[str, ...]
    when: Term | None
    # The events of each search.
    over: tuple[tuple[str, ...], ...]
    # Values as a host would send them, by event and field.
    samples: Mapping[tuple[str, str], tuple[Any, ...]]


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """A machine, checked and ready to run. Get one from `load`."""

    name: str
    description: str
    file: str
    reasons: Mapping[str, str]
    public: Mapping[str, Public]
    # A parameter's value, and a variable's first value, is its field's `default`.
    params: Mapping[str, Field]
    variables: Mapping[str, Field]
    lets: Mapping[str, Term]
    events: Mapping[str, Event]
    accepts_undeclared: bool
    outputs: Mapping[str, tuple[Field, ...]]
    functions: Mapping[str, Function]
    # In file order: ROOT, the main states, then each overlay with its states.
    states: Mapping[str, State]
    ignore: tuple[Record, ...]
    record: tuple[Record, ...]
    edits: Edits
    # Where each declaration stands, by section and name, as in ("vars", "runs").
    places: Mapping[tuple[str, str], Place]
    # The whole file as plain data, which loads to an equal definition.
    document: Mapping[str, Any]
    properties: Mapping[str, Property] = field(default_factory=dict)
    bindings: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # The parameters that a host has set, as JSON data.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The invokes of machines, and those of tasks. They share one set of ids.
    invokes: Mapping[str, Invoke] = field(default_factory=dict)
    task_invokes: Mapping[str, TaskInvoke] = field(default_factory=dict)
    tasks: Mapping[str, Task] = field(default_factory=dict)
    calendars: Mapping[str, Calendar] = field(default_factory=dict)
    refuse: tuple[Record, ...] = ()
    let_descriptions: Mapping[str, str] = field(default_factory=dict)
    # What sort of machine it says that it is. The engine gives that no meaning.
    kind: str | None = None
    # Whether events are fitted to the declarations, as `undeclared_events: adapt` asks.
    adapts_events: bool = False

    def __repr__(self) -> str:
        return f"<Definition {self.name!r} from {self.file}>"

    @cached_property
    def digest(self) -> str:
        """A hash of the file's content, blind to comments and layout."""
        return hashlib.sha256(json.dumps(self.document).encode()).hexdigest()

    @cached_property
    def version(self) -> str:
        """What a store knows it by: the digest, unless a host has set parameters."""
        both = json.dumps([self.digest, self.settings], sort_keys=True)
        return hashlib.sha256(both.encode()).hexdigest() if self.settings else self.digest

    @cached_property
    def commands(self) -> Mapping[str, Event]:
        return {name: event for name, event in self.events.items() if event.is_command}

    @cached_property
    def overlays(self) -> tuple[State, ...]:
        return tuple(state for state in self.states.values() if state.kind == "overlay")

    @cached_property
    def transitions(self) -> Mapping[int, Transition]:
        """Every transition by id, initial ones included."""
        return {
            transition.id: transition
            for state in self.states.values()
            for transition in (state.initial, *state.transitions)
            if transition
        }

    @cached_property
    def rules(self) -> tuple[Transition | Record, ...]:
        """Everything that can have an `on`, a guard and actions."""
        return (*self.transitions.values(), *self.refuse, *self.ignore, *self.record)

    @cached_property
    def actions(self) -> tuple[Action, ...]:
        """Every action of a rule or a state, those inside an `if` or a `for_each` included."""
        blocks = [rule.do for rule in self.rules]
        blocks += [state.entry + state.exit for state in self.states.values()]
        return tuple(inner for block in blocks for action in block for inner in action.walk())

    @cached_property
    def sends_mail(self) -> bool:
        """Whether a step of one agent can reach another."""
        return any(action.op in MAILS for action in self.actions)

    @cached_property
    def addresses_agents(self) -> bool:
        """Whether it, or a machine that it invokes, has a `send` with a `to`."""
        actions = (action for _, machine in self.family() for action in machine.actions)
        return any(action.op == ActionOp.POST for action in actions)

    def declaration_of(self, event: str) -> Event | None:
        """The declaration that gives an event its fields. With `adapt`, every event has one."""
        if event in self.events or not self.adapts_events:
            return self.events.get(event)
        while event := event.rpartition(".")[0]:
            if (found := self.events.get(event)) and found.origin == "declared" and not found.by:
                return found
        return self._any_event

    @cached_property
    def _any_event(self) -> Event:
        """It has the optional fields that all declared events have."""
        declared = [event.fields for event in self.events.values() if event.origin == "declared"]
        shared = [it for it in next(iter(declared), ()) if all(it in own for own in declared)]
        fields = tuple(it for it in shared if not (it.is_required or it.transient))
        return Event("*", "declared", fields)

    def family(self, prefix: str = "") -> "Iterator[tuple[str, Definition]]":
        """It and all that it invokes, each with the ids that lead there, as in `panel.vote.`."""
        yield prefix, self
        for invoke in self.invokes.values():
            yield from invoke.machine.family(f"{prefix}{invoke.id}.")

    def unscheduled(self, opened: Collection[str] = ()) -> "Definition":
        """A copy whose calendars set no timers, so that a search can send their events at will.

        Its agents start with the calendars in `opened` open, and the others closed.
        """
        variables = dict(self.variables)
        for name, calendar in self.calendars.items():
            if variable := variables.get(calendar.variable):
                variables[variable.name] = replace(variable, default=name in opened)
        calendars = {name: replace(it, is_scheduled=False) for name, it in self.calendars.items()}
        return replace(self, variables=variables, calendars=calendars)

    def lineage(self, path: str) -> list[State]:
        """The state and its ancestors, innermost first, ending at ROOT or at its overlay."""
        states = [self.states[path]]
        while (parent := states[-1].parent) is not None:
            states.append(self.states[parent])
        return states

    def label(self, path: str) -> str:
        """The state's name if no other has it, or else its path."""
        name = self.states[path].name
        return path if path != ROOT and name in self._shared_names else name

    @cached_property
    def _shared_names(self) -> set[str]:
        first = {state.name: path for path, state in self.states.items() if path != ROOT}
        return {s.name for path, s in self.states.items() if path != ROOT and first[s.name] != path}


def matches(patterns: tuple[str, ...], event: str) -> bool:
    """Whether an `on` takes the event. As in SCXML, `run.*` takes `run` itself too."""
    return any(
        pattern in (event, "*") or (pattern.endswith(".*") and f"{event}.".startswith(pattern[:-1]))
        for pattern in patterns
    )


def matching(pattern: str, events: Mapping[str, Event]) -> dict[str, Event]:
    """Those of the events that one pattern takes."""
    if "*" not in pattern:
        return {pattern: events[pattern]} if pattern in events else {}
    return {name: event for name, event in events.items() if matches((pattern,), name)}
