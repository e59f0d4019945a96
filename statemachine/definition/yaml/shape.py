"""The keys of a definition file and the kind of value that each takes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from statemachine.definition.model import Actor
from statemachine.definition.yaml.reading import Shape, Text, many, or_short, or_text, text_or_cases

Names = Annotated[list[Text], many(Text)]


def _key(default: object, description: str, **options: Any) -> Any:
    """A key that may be left out. An editor shows its description."""
    return Field(default, description=description, **options)


class CaseShape(Shape):
    when: Text | None = _key(None, "A condition. The last case needs none.")
    then: Any = Field(description="The value. `{expression}` is filled in.")


class CasesShape(Shape):
    cases: list[CaseShape] = Field(description="The first that holds gives the value.")


TextOrCases = Annotated[
    Any, BeforeValidator(text_or_cases, json_schema_input_type=CasesShape | str | float | bool)
]


class ActionShape(Shape):
    """An action other than a statement. One key, such as `if` or `emit`, says which."""

    if_: Text | None = _key(None, "A condition.", alias="if")
    do: "Actions" = _key([], "What to do if it holds, or for each member.")
    else_: "Actions" = _key([], "What to do when it does not.", alias="else")
    for_each: Text | None = _key(None, "A list, a set, or a map for its keys.")
    as_: Text = _key("item", "The name of each member.", alias="as")
    assign: Text | None = _key(None, "A variable, to be set by `cases`.")
    cases: list[CaseShape] = _key([], "The first that holds gives the value.")
    raise_: Text | None = _key(None, "An event for this same step.", alias="raise")
    send: Text | None = _key(None, "An event for a later step.")
    to: Text | None = _key(None, "The agent to send it to. `./ID` is a child. Default: this one.")
    after: Text | None = _key(None, "How long the sent event waits.")
    id: Text | None = _key(None, "The name by which `cancel` finds the sent event.")
    cancel: Text | None = _key(None, "The id, or else the name, of a sent event.")
    emit: Text | None = _key(None, "A declared output.")
    data: dict[str, Any] = _key({}, "Its fields. `{expression}` is filled in.")


Action = Annotated[ActionShape, or_text(ActionShape)]
Actions = Annotated[list[Action], many(Action)]


class FieldShape(Shape):
    type: Text = Field(description="Such as `str`, `int?`, `list[str]` or an enum's name.")
    description: Text = _key("", "Words for the reader.")
    default: Any = _key(None, "The value when none is given.")
    min: Any = _key(None, "The least number, duration or time allowed.")
    max: Any = _key(None, "The greatest number, duration or time allowed.")


class EventFieldShape(FieldShape):
    transient: bool = _key(False, "Never stored or logged. Only `derived` reads it.")
    derived: Text | None = _key(None, "An expression computed on arrival.")


class VariableShape(Shape):
    type: Text = Field(description="A field's type, or `set` or `timer`.")
    description: Text = _key("", "Words for the reader.")
    initial: Any = _key(None, "A new agent's value. Default: zero or empty.")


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
    description: Text = _key("", "Words for the reader.")
    args: Fields = _key({}, "The arguments, in order.")
    returns: Text = Field(description="The type of its result.")


class CommandShape(Shape):
    """A request, which the machine may refuse."""

    description: Text = _key("", "What it does, for whoever may give it.")
    by: Annotated[list[Actor], many(Actor)] = _key(
        ["host"], "Who may give it: `model`, `person` or `host`, or a list."
    )
    fields: EventFields = _key({}, "Its data, as for an event.")


class TaskShape(Shape):
    """Host code that a state can invoke."""

    description: Text = _key("", "Words for the reader.")
    args: Fields = _key({}, "What its handler is given.")
    returns: Text | None = _key(None, "The type of its result, if any.")
    timeout: Text | None = _key(None, "How long one attempt may take.")
    attempts: Text = _key("1", "How many failures end it.")
    backoff: Text = _key("1s", "The wait after a failure. It doubles.")


class CalendarShape(Shape):
    """Opening hours. Its name is a condition, and it sends `NAME.began` and `NAME.ended`."""

    description: Text = _key("", "Words for the reader.")
    zone: Text = Field(description="A time zone, such as `Europe/Berlin`.")
    hours: Names = Field(description='When it is open, such as "Mon-Fri 09:00-17:00".')
    except_: Names = _key([], "Dates when it stays closed.", alias="except")


class LetShape(Shape):
    """A named expression with a description. It has `value` or `cases`."""

    value: Text | None = _key(None, "The expression.")
    cases: list[CaseShape] = _key([], "The first that holds gives the value.")
    description: Text = _key("", "Words that stand for it in diagrams.")


def _let(value: object) -> object:
    return value if isinstance(value, dict) and "value" in value else text_or_cases(value)


Let = Annotated[Any, BeforeValidator(_let, json_schema_input_type=LetShape | str | float | bool)]


class RuleShape(Shape):
    """Something that `check` may warn about."""

    allow: Names = _key([], "Kinds of warning that are deliberate in here.")


class IgnoreShape(RuleShape):
    on: Names = Field(description="An event, a list of them, `prefix.*` or `*`.")
    when: Text | None = _key(None, "A guard.")
    description: Text = _key("", "Words for the reader.")


class RefuseShape(RuleShape):
    on: Names = Field(description="A command, a list of them, `prefix.*` or `*`.")
    when: Text | None = _key(None, "A guard.")
    reason: TextOrCases | None = _key(None, "A declared reason. Default: the agent's own.")
    note: TextOrCases | None = _key(None, "Words for whoever gave it. `{expression}` is filled in.")
    description: Text = _key("", "Words for the reader.")


class RecordShape(IgnoreShape):
    do: Actions = Field(description="Actions, such as `count += 1`.")


class MoveShape(RuleShape):
    do: Actions = _key([], "Actions, run between the exits and the entries.")
    reason: TextOrCases | None = _key(None, "A declared reason. Default: the target's.")
    note: TextOrCases | None = _key(None, "Words for people. `{expression}` is filled in.")
    description: Text = _key("", "Words for the reader, and for diagrams.")


class InitialShape(MoveShape):
    to: Names = Field(description="The state to enter.")


class OpenShape(MoveShape):
    id: Text | None = _key(None, "A name by which a variant can change it.")
    on: Names = _key([], "An event, a list of them, `prefix.*` or `*`.")
    when: Text | None = _key(None, "A guard. Alone, it fires as soon as it holds.")


class CloseShape(OpenShape):
    after: Text | None = _key(None, "A time in this state, read on entry.")


class TransitionShape(CloseShape):
    to: Names = _key([], "A unique name, a dotted path, or a list of them.")
    reenter: bool = _key(False, "Leave and enter the source to reach a descendant.")


Initial = Annotated[InitialShape, or_short(InitialShape, "to")]


class ParentShape(RuleShape):
    """What the machine, a state and an overlay have in common."""

    description: Text = _key("", "Words for the reader, and for diagrams.")
    shows: TextOrCases | None = _key(None, "The public name. Default: the leaf's name.")
    reason: TextOrCases | None = _key(None, "The reason for moves here that give none.")
    note: TextOrCases | None = _key(None, "Words for people. `{expression}` stays current.")
    confidence: Any = _key(None, "From 0 to 1, or an `{expression}`.")
    meta: dict[str, Any] = _key({}, "Your own fields of the snapshot.")
    initial: Initial | None = _key(None, "Default: the first child.")
    states: "dict[str, StateShape | None]" = _key({}, "The states inside, each by its name.")
    transitions: Annotated[list[TransitionShape], many(TransitionShape)] = _key(
        [], "Ways out, which hold in every state inside too. The first that fits is taken."
    )


class MessageShape(Shape):
    event: Text = Field(description="One of the invoked machine's events.")
    data: dict[str, Any] = _key({}, "Its fields. `{expression}` is filled in.")


Message = Annotated[MessageShape, or_short(MessageShape, "event")]


class InvokeShape(Shape):
    """A task, or child machines, that run for as long as the state is active."""

    id: Text = Field(description="Its name in `done.invoke.ID`, `error.invoke.ID` and `ID.OUTPUT`.")
    task: Text | None = _key(None, "A declared task.")
    data: dict[str, Any] = _key({}, "The task's arguments. `{expression}` is filled in.")
    machine: Text | None = _key(None, "A shipped name, or a path from this file's folder.")
    for_each: Text | None = _key(None, "A collection. Each member, called `item`, gets a child.")
    start: Message | None = _key(None, "The first event for each child.")
    cancel: Message | None = _key(
        None, "The event for each child on leaving. Default: it is stopped."
    )


class EnteredShape(ParentShape):
    defer: Names = _key([], "Events that wait until this state is left.")
    invoke: Annotated[list[InvokeShape], many(InvokeShape)] = _key(
        [], "Tasks and child machines to run while this state is active."
    )
    entry: Actions = _key([], "Actions on entering.")
    exit: Actions = _key([], "Actions on leaving.")


class StateShape(EnteredShape):
    type: Literal["parallel", "final", "history", "deep_history"] | None = _key(
        None, "Default: a plain state, with one child active at a time."
    )
    default: Initial | None = _key(None, "Where history leads with no record.")


class OverlayShape(EnteredShape):
    covers: Names | None = _key(None, "The main states it hides. Default: all.")
    while_: Text | None = _key(None, "Open while this holds.", alias="while")
    open: Annotated[list[OpenShape], many(OpenShape)] = _key(
        [], "Transitions that open it. They have no `to`."
    )
    close: Annotated[list[CloseShape], many(CloseShape)] = _key(
        [], "Transitions that close it. They have no `to`."
    )


class PublicShape(Shape):
    description: Text = _key("", "What the name means.")
    color: Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")] | None = _key(
        None, 'Such as "#1a7f37".'
    )
    glyph: Annotated[Text, Field(max_length=8)] | None = _key(
        None, "A symbol, so that colour is not the only cue."
    )
    sign: Literal["circle", "square", "triangle", "diamond"] | None = _key(
        None, "The shape of a sign that can be seen from afar."
    )
    pace: float = _key(1.0, "How fast an animation moves. 1 is its usual speed.", ge=0.1, le=4)
    meta: dict[str, Any] = _key({}, "Fields of the snapshot while this name shows.")


def _described(value: object) -> object:
    return dict.fromkeys(map(str, value), "") if isinstance(value, list) else value


Described = Annotated[
    dict[str, Text | None],
    BeforeValidator(_described, json_schema_input_type=dict[str, str | None] | list[str]),
]


class RenamedShape(Shape):
    states: dict[str, Text] = _key({}, "Each old name or path, and the new one.")
    vars: dict[str, Text] = _key({}, "Each old variable, and its new name.")


class RemovedShape(Shape):
    states: dict[str, Text | None] = _key({}, "Each old state, and where agents go.")
    vars: Names = _key([], "Variables whose values may be thrown away.")


class DropShape(Shape):
    """What a variant leaves out of the machine that it extends."""

    states: Names = _key([], "States, with all that is inside them.")
    overlays: Names = _key([], "Overlays, with their states.")
    properties: Names = _key([], "Promises that the variant does not make.")
    reasons: Names = _key([], "Reasons that no move gives any more.")
    public: Names = _key([], "Public names that no longer show.")
    params: Names = _key([], "Parameters that nothing reads any more.")
    events: Names = _key([], "Events that a host may no longer send.")
    commands: Names = _key([], "Commands that may no longer be given.")
    tasks: Names = _key([], "Tasks that no state invokes any more.")
    calendars: Names = _key([], "Calendars that nothing reads any more.")
    outputs: Names = _key([], "Outputs that are no longer emitted.")
    functions: Names = _key([], "Functions that are no longer called.")
    vars: Names = _key([], "Variables that nothing uses any more.")
    let: Names = _key([], "Named expressions that nothing reads any more.")


class PropertyShape(Shape):
    """What `verify` proves. It has one of `always`, `never`, `reachable`, `always_reachable`."""

    description: Text = _key("", "Shown when the property fails.")
    always: Names = _key([], "Conditions that hold after every step.")
    never: Names = _key([], "Conditions that hold after no step.")
    reachable: Names = _key([], "Conditions that hold after some step.")
    always_reachable: Names = _key([], "Conditions that can be brought about from every state.")
    on: Names = _key([], "Judge only the steps for these events.")
    except_: Names = _key([], "Judge no step for these.", alias="except")
    when: Text | None = _key(None, "Judge only steps after which this holds.")
    over: Annotated[list[Any], many(Names)] = _key(
        [], "The events to search over, or several such lists. Default: all."
    )
    samples: dict[str, Annotated[list[Any], many(Any)]] = _key(
        {}, "The values to try, by `field` or `event.field`."
    )


class MachineShape(ParentShape):
    """A state machine."""

    machine: Text = Field(description="The machine's name.")
    kind: Text | None = _key(None, "What sort of machine it is. A variant inherits it.")
    reasons: Described = _key({}, "Every reason that a move may give.")
    enums: dict[str, list[Text]] = _key({}, "Lists of words, each a type by its name.")
    types: dict[str, Fields] = _key({}, "Record types, by name.")
    public: dict[str, PublicShape | None] = _key({}, "What each public name means.")
    params: dict[str, Parameter] = _key({}, "Settings that a host may override.")
    events: dict[str, EventFields | None] = _key(
        {}, 'What a host may send, with its fields. "*" holds common ones.'
    )
    commands: dict[str, CommandShape | None] = _key(
        {}, "What may be asked of the machine, and may be refused."
    )
    undeclared_events: Literal["refuse", "accept", "adapt"] = _key(
        "refuse", "Whether a host may send other names, and other fields."
    )
    outputs: dict[str, Fields | None] = _key(
        {}, "What the machine may `emit`, with each one's fields."
    )
    functions: dict[str, FunctionShape] = _key({}, "Functions that the host binds.")
    tasks: dict[str, TaskShape | None] = _key({}, "Host code that a state can invoke.")
    calendars: dict[str, CalendarShape] = _key({}, "Opening hours, by name.")
    vars: dict[str, Annotated[VariableShape, or_short(VariableShape, "type")]] = _key(
        {}, "An agent's memory: a type, or `{type, initial}`."
    )
    let: dict[str, Let] = _key({}, "Names for expressions.")
    overlays: dict[str, OverlayShape] = _key(
        {}, "What can cover the main states. The first open one wins."
    )
    refuse: list[RefuseShape] = _key(
        [], "Why commands are refused. The first that matches is given."
    )
    ignore: list[IgnoreShape] = _key([], "Events to drop.")
    record: list[RecordShape] = _key([], "What events tell us, whatever the state.")
    renamed: RenamedShape | None = _key(None, "For agents stored before an edit.")
    removed: RemovedShape | None = _key(None, "For agents stored before an edit.")
    properties: dict[str, PropertyShape] = _key({}, "What `verify` proves.")
