"""The keys of a definition file and the kind of value that each takes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from statemachine.definition.model import Actor
from statemachine.definition.yaml.reading import Shape, Text, many, or_short, or_text, text_or_cases

Names = Annotated[list[Text], many(Text)]


class CaseShape(Shape):
    when: Text | None = Field(default=None, description="A condition. The last case needs none.")
    then: Any = Field(description="The value. `{expression}` is filled in.")


class CasesShape(Shape):
    cases: list[CaseShape] = Field(description="The first that holds gives the value.")


TextOrCases = Annotated[
    Any, BeforeValidator(text_or_cases, json_schema_input_type=CasesShape | str | float | bool)
]


class ActionShape(Shape):
    """An action other than a statement. One key, such as `if` or `emit`, says which."""

    if_: Text | None = Field(default=None, alias="if", description="A condition.")
    do: "Actions" = Field(default=[], description="What to do if it holds, or for each member.")
    else_: "Actions" = Field(default=[], alias="else", description="What to do when it does not.")
    for_each: Text | None = Field(default=None, description="A list, a set, or a map for its keys.")
    as_: Text = Field(default="item", alias="as", description="The name of each member.")
    assign: Text | None = Field(default=None, description="A variable, to be set by `cases`.")
    cases: list[CaseShape] = Field(default=[], description="The first that holds gives the value.")
    raise_: Text | None = Field(
        default=None, alias="raise", description="An event for this same step."
    )
    send: Text | None = Field(default=None, description="An event for a later step.")
    to: Text | None = Field(
        default=None, description="The agent to send it to. `./ID` is a child. Default: this one."
    )
    after: Text | None = Field(default=None, description="How long the sent event waits.")
    id: Text | None = Field(
        default=None, description="The name by which `cancel` finds the sent event."
    )
    cancel: Text | None = Field(
        default=None, description="The id, or else the name, of a sent event."
    )
    emit: Text | None = Field(default=None, description="A declared output.")
    data: dict[str, Any] = Field(default={}, description="Its fields. `{expression}` is filled in.")


Action = Annotated[ActionShape, or_text(ActionShape)]
Actions = Annotated[list[Action], many(Action)]


class FieldShape(Shape):
    type: Text = Field(description="Such as `str`, `int?`, `list[str]` or an enum's name.")
    description: Text = Field(default="", description="Words for the reader.")
    default: Any = Field(default=None, description="The value when none is given.")
    min: Any = Field(default=None, description="The least number, duration or time allowed.")
    max: Any = Field(default=None, description="The greatest number, duration or time allowed.")


class EventFieldShape(FieldShape):
    transient: bool = Field(
        default=False, description="Never stored or logged. Only `derived` reads it."
    )
    derived: Text | None = Field(default=None, description="An expression computed on arrival.")


class VariableShape(Shape):
    type: Text = Field(description="A field's type, or `set` or `timer`.")
    description: Text = Field(default="", description="Words for the reader.")
    initial: Any = Field(default=None, description="A new agent's value. Default: zero or empty.")


def _typed_parameter(value: object) -> object:
    return value if isinstance(value, dict) else {"type": "", "default": value}


Fields = dict[str, Annotated[FieldShape, or_short(FieldShape, "type")]]
EventFields = dict[str, Annotated[EventFieldShape, or_short(EventFieldShape, "type")]]
Parameter = Annotated[
    FieldShape,
    BeforeValidator(
        _typed_parameter, json_schema_input_type=FieldShape | str | float | bool | list[Any]
    ),
]


class FunctionShape(Shape):
    description: Text = Field(default="", description="Words for the reader.")
    args: Fields = Field(default={}, description="The arguments, in order.")
    returns: Text = Field(description="The type of its result.")


class CommandShape(Shape):
    """A request, which the machine may refuse."""

    description: Text = Field(default="", description="What it does, for whoever may give it.")
    by: Annotated[list[Actor], many(Actor)] = Field(
        default=["host"], description="Who may give it: `model`, `person` or `host`, or a list."
    )
    fields: EventFields = Field(default={}, description="Its data, as for an event.")


class TaskShape(Shape):
    """Host code that a state can invoke."""

    description: Text = Field(default="", description="Words for the reader.")
    args: Fields = Field(default={}, description="What its handler is given.")
    returns: Text | None = Field(default=None, description="The type of its result, if any.")
    timeout: Text | None = Field(default=None, description="How long one attempt may take.")
    attempts: Text = Field(default="1", description="How many failures end it.")
    backoff: Text = Field(default="1s", description="The wait after a failure. It doubles.")


class CalendarShape(Shape):
    """Opening hours. Its name is a condition, and it sends `NAME.began` and `NAME.ended`."""

    description: Text = Field(default="", description="Words for the reader.")
    zone: Text = Field(description="A time zone, such as `Europe/Berlin`.")
    hours: Names = Field(description='When it is open, such as "Mon-Fri 09:00-17:00".')
    except_: Names = Field(default=[], alias="except", description="Dates when it stays closed.")


class LetShape(Shape):
    """A named expression with a description. It has `value` or `cases`."""

    value: Text | None = Field(default=None, description="The expression.")
    cases: list[CaseShape] = Field(default=[], description="The first that holds gives the value.")
    description: Text = Field(default="", description="Words that stand for it in diagrams.")


def _let(value: object) -> object:
    return value if isinstance(value, dict) and "value" in value else text_or_cases(value)


Let = Annotated[Any, BeforeValidator(_let, json_schema_input_type=LetShape | str | float | bool)]


class RuleShape(Shape):
    """Something that `check` may warn about."""

    allow: Names = Field(default=[], description="Kinds of warning that are deliberate in here.")


class IgnoreShape(RuleShape):
    on: Names = Field(description="An event, a list of them, `prefix.*` or `*`.")
    when: Text | None = Field(default=None, description="A guard.")
    description: Text = Field(default="", description="Words for the reader.")


class RefuseShape(RuleShape):
    on: Names = Field(description="A command, a list of them, `prefix.*` or `*`.")
    when: Text | None = Field(default=None, description="A guard.")
    reason: TextOrCases | None = Field(
        default=None, description="A declared reason. Default: the agent's own."
    )
    note: TextOrCases | None = Field(
        default=None, description="Words for whoever gave it. `{expression}` is filled in."
    )
    description: Text = Field(default="", description="Words for the reader.")


class RecordShape(IgnoreShape):
    do: Actions = Field(description="Actions, such as `count += 1`.")


class MoveShape(RuleShape):
    do: Actions = Field(default=[], description="Actions, run between the exits and the entries.")
    reason: TextOrCases | None = Field(
        default=None, description="A declared reason. Default: the target's."
    )
    note: TextOrCases | None = Field(
        default=None, description="Words for people. `{expression}` is filled in."
    )
    description: Text = Field(default="", description="Words for the reader, and for diagrams.")


class InitialShape(MoveShape):
    to: Names = Field(description="The state to enter.")


class OpenShape(MoveShape):
    id: Text | None = Field(default=None, description="A name by which a variant can change it.")
    on: Names = Field(default=[], description="An event, a list of them, `prefix.*` or `*`.")
    when: Text | None = Field(
        default=None, description="A guard. Alone, it fires as soon as it holds."
    )


class CloseShape(OpenShape):
    after: Text | None = Field(default=None, description="A time in this state, read on entry.")


class TransitionShape(CloseShape):
    to: Names = Field(default=[], description="A unique name, a dotted path, or a list of them.")
    reenter: bool = Field(
        default=False, description="Leave and enter the source to reach a descendant."
    )


Initial = Annotated[InitialShape, or_short(InitialShape, "to")]


class ParentShape(RuleShape):
    """What the machine, a state and an overlay have in common."""

    description: Text = Field(default="", description="Words for the reader, and for diagrams.")
    shows: TextOrCases | None = Field(
        default=None, description="The public name. Default: the leaf's name."
    )
    reason: TextOrCases | None = Field(
        default=None, description="The reason for moves here that give none."
    )
    note: TextOrCases | None = Field(
        default=None, description="Words for people. `{expression}` stays current."
    )
    confidence: Any = Field(default=None, description="From 0 to 1, or an `{expression}`.")
    meta: dict[str, Any] = Field(default={}, description="Your own fields of the snapshot.")
    initial: Initial | None = Field(default=None, description="Default: the first child.")
    states: "dict[str, StateShape | None]" = Field(
        default={}, description="The states inside, each by its name."
    )
    transitions: Annotated[list[TransitionShape], many(TransitionShape)] = Field(
        default=[],
        description="Ways out, which hold in every state inside too. The first that fits is taken.",
    )


class MessageShape(Shape):
    event: Text = Field(description="One of the invoked machine's events.")
    data: dict[str, Any] = Field(default={}, description="Its fields. `{expression}` is filled in.")


Message = Annotated[MessageShape, or_short(MessageShape, "event")]


class InvokeShape(Shape):
    """A task, or child machines, that run for as long as the state is active."""

    id: Text = Field(description="Its name in `done.invoke.ID`, `error.invoke.ID` and `ID.OUTPUT`.")
    task: Text | None = Field(default=None, description="A declared task.")
    data: dict[str, Any] = Field(
        default={}, description="The task's arguments. `{expression}` is filled in."
    )
    machine: Text | None = Field(
        default=None, description="A shipped name, or a path from this file's folder."
    )
    for_each: Text | None = Field(
        default=None, description="A collection. Each member, called `item`, gets a child."
    )
    start: Message | None = Field(default=None, description="The first event for each child.")
    cancel: Message | None = Field(
        default=None, description="The event for each child on leaving. Default: it is stopped."
    )


class EnteredShape(ParentShape):
    defer: Names = Field(default=[], description="Events that wait until this state is left.")
    invoke: Annotated[list[InvokeShape], many(InvokeShape)] = Field(
        default=[], description="Tasks and child machines to run while this state is active."
    )
    entry: Actions = Field(default=[], description="Actions on entering.")
    exit: Actions = Field(default=[], description="Actions on leaving.")


class StateShape(EnteredShape):
    type: Literal["parallel", "final", "history", "deep_history"] | None = Field(
        default=None, description="Default: a plain state, with one child active at a time."
    )
    default: Initial | None = Field(default=None, description="Where history leads with no record.")


class OverlayShape(EnteredShape):
    covers: Names | None = Field(
        default=None, description="The main states it hides. Default: all."
    )
    while_: Text | None = Field(default=None, alias="while", description="Open while this holds.")
    open: Annotated[list[OpenShape], many(OpenShape)] = Field(
        default=[], description="Transitions that open it. They have no `to`."
    )
    close: Annotated[list[CloseShape], many(CloseShape)] = Field(
        default=[], description="Transitions that close it. They have no `to`."
    )


class PublicShape(Shape):
    description: Text = Field(default="", description="What the name means.")
    color: Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")] | None = Field(
        default=None, description='Such as "#1a7f37".'
    )
    glyph: Annotated[Text, Field(max_length=8)] | None = Field(
        default=None, description="A symbol, so that colour is not the only cue."
    )
    sign: Literal["circle", "square", "triangle", "diamond"] | None = Field(
        default=None, description="The shape of a sign that can be seen from afar."
    )
    pace: float = Field(
        default=1.0, ge=0.1, le=4, description="How fast an animation moves. 1 is its usual speed."
    )
    meta: dict[str, Any] = Field(
        default={}, description="Fields of the snapshot while this name shows."
    )


def _described(value: object) -> object:
    return dict.fromkeys(map(str, value), "") if isinstance(value, list) else value


Described = Annotated[
    dict[str, Text | None],
    BeforeValidator(_described, json_schema_input_type=dict[str, str | None] | list[str]),
]


class RenamedShape(Shape):
    states: dict[str, Text] = Field(
        default={}, description="Each old name or path, and the new one."
    )
    vars: dict[str, Text] = Field(default={}, description="Each old variable, and its new name.")


class RemovedShape(Shape):
    states: dict[str, Text | None] = Field(
        default={}, description="Each old state, and where agents go."
    )
    vars: Names = Field(default=[], description="Variables whose values may be thrown away.")


class DropShape(Shape):
    """What a variant leaves out of the machine that it extends."""

    states: Names = Field(default=[], description="States, with all that is inside them.")
    overlays: Names = Field(default=[], description="Overlays, with their states.")
    properties: Names = Field(default=[], description="Promises that the variant does not make.")
    reasons: Names = Field(default=[], description="Reasons that no move gives any more.")
    public: Names = Field(default=[], description="Public names that no longer show.")
    params: Names = Field(default=[], description="Parameters that nothing reads any more.")
    events: Names = Field(default=[], description="Events that a host may no longer send.")
    commands: Names = Field(default=[], description="Commands that may no longer be given.")
    tasks: Names = Field(default=[], description="Tasks that no state invokes any more.")
    calendars: Names = Field(default=[], description="Calendars that nothing reads any more.")
    outputs: Names = Field(default=[], description="Outputs that are no longer emitted.")
    functions: Names = Field(default=[], description="Functions that are no longer called.")
    vars: Names = Field(default=[], description="Variables that nothing uses any more.")
    let: Names = Field(default=[], description="Named expressions that nothing reads any more.")


class PropertyShape(Shape):
    """What `verify` proves. It has one of `always`, `never`, `reachable`, `always_reachable`."""

    description: Text = Field(default="", description="Shown when the property fails.")
    always: Names = Field(default=[], description="Conditions that hold after every step.")
    never: Names = Field(default=[], description="Conditions that hold after no step.")
    reachable: Names = Field(default=[], description="Conditions that hold after some step.")
    always_reachable: Names = Field(
        default=[], description="Conditions that can be brought about from every state."
    )
    on: Names = Field(default=[], description="Judge only the steps for these events.")
    except_: Names = Field(default=[], alias="except", description="Judge no step for these.")
    when: Text | None = Field(default=None, description="Judge only steps after which this holds.")
    over: Annotated[list[Any], many(Names)] = Field(
        default=[], description="The events to search over, or several such lists. Default: all."
    )
    samples: dict[str, Annotated[list[Any], many(Any)]] = Field(
        default={}, description="The values to try, by `field` or `event.field`."
    )


class MachineShape(ParentShape):
    """A state machine."""

    machine: Text = Field(description="The machine's name.")
    kind: Text | None = Field(
        default=None, description="What sort of machine it is. A variant inherits it."
    )
    reasons: Described = Field(default={}, description="Every reason that a move may give.")
    enums: dict[str, list[Text]] = Field(
        default={}, description="Lists of words, each a type by its name."
    )
    types: dict[str, Fields] = Field(default={}, description="Record types, by name.")
    public: dict[str, PublicShape | None] = Field(
        default={}, description="What each public name means."
    )
    params: dict[str, Parameter] = Field(
        default={}, description="Settings that a host may override."
    )
    events: dict[str, EventFields | None] = Field(
        default={}, description='What a host may send, with its fields. "*" holds common ones.'
    )
    commands: dict[str, CommandShape | None] = Field(
        default={}, description="What may be asked of the machine, and may be refused."
    )
    undeclared_events: Literal["refuse", "accept", "adapt"] = Field(
        default="refuse", description="Whether a host may send other names, and other fields."
    )
    outputs: dict[str, Fields | None] = Field(
        default={}, description="What the machine may `emit`, with each one's fields."
    )
    functions: dict[str, FunctionShape] = Field(
        default={}, description="Functions that the host binds."
    )
    tasks: dict[str, TaskShape | None] = Field(
        default={}, description="Host code that a state can invoke."
    )
    calendars: dict[str, CalendarShape] = Field(default={}, description="Opening hours, by name.")
    vars: dict[str, Annotated[VariableShape, or_short(VariableShape, "type")]] = Field(
        default={}, description="An agent's memory: a type, or `{type, initial}`."
    )
    let: dict[str, Let] = Field(default={}, description="Names for expressions.")
    overlays: dict[str, OverlayShape] = Field(
        default={}, description="What can cover the main states. The first open one wins."
    )
    refuse: list[RefuseShape] = Field(
        default=[], description="Why commands are refused. The first that matches is given."
    )
    ignore: list[IgnoreShape] = Field(default=[], description="Events to drop.")
    record: list[RecordShape] = Field(
        default=[], description="What events tell us, whatever the state."
    )
    renamed: RenamedShape | None = Field(
        default=None, description="For agents stored before an edit."
    )
    removed: RemovedShape | None = Field(
        default=None, description="For agents stored before an edit."
    )
    properties: dict[str, PropertyShape] = Field(default={}, description="What `verify` proves.")
