"""The keys of a definition file and the kind of value that each takes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from statemachine.definition.reading import Shape, Text, many, or_short, or_text

Names = Annotated[list[Text], many(Text)]


class ActionShape(Shape):
    """An action other than a statement. It has one of `if`, `raise`, `send`, `cancel`, `emit`."""

    if_: Text | None = Field(default=None, alias="if", description="A condition.")
    do: "Actions" = Field(default=[], description="What to do when the condition holds.")
    else_: "Actions" = Field(default=[], alias="else", description="What to do when it does not.")
    raise_: Text | None = Field(
        default=None, alias="raise", description="An event for this same step."
    )
    send: Text | None = Field(default=None, description="An event for a later step of this agent.")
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
    description: Text = ""
    default: Any = Field(default=None, description="The value when none is given.")
    min: Any = None
    max: Any = None


class EventFieldShape(FieldShape):
    transient: bool = Field(
        default=False, description="Never stored or logged. Only `derived` reads it."
    )
    derived: Text | None = Field(default=None, description="An expression computed on arrival.")


class VariableShape(Shape):
    type: Text = Field(description="A field's type, or `set` or `timer`.")
    description: Text = ""
    initial: Any = None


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
    description: Text = ""
    args: Fields = Field(default={}, description="The arguments, in order.")
    returns: Text


class RuleShape(Shape):
    """Something that `check` may warn about."""

    allow: Names = Field(default=[], description="Kinds of warning that are deliberate in here.")


class IgnoreShape(RuleShape):
    on: Names = Field(description="An event, a list of them, `prefix.*` or `*`.")
    when: Text | None = Field(default=None, description="A guard.")
    description: Text = ""


class RecordShape(IgnoreShape):
    do: Actions


class MoveShape(RuleShape):
    do: Actions = []
    reason: Text | None = Field(
        default=None, description="A declared reason. Default: the target's."
    )
    note: Text | None = Field(
        default=None, description="Words for people. `{expression}` is filled in."
    )
    description: Text = ""


class InitialShape(MoveShape):
    to: Names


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

    description: Text = ""
    shows: Text | None = Field(
        default=None, description="The public name. Default: the leaf's name."
    )
    reason: Text | None = Field(
        default=None, description="The reason for moves here that give none."
    )
    note: Text | None = Field(
        default=None, description="Words for people. `{expression}` stays current."
    )
    confidence: Any = Field(default=None, description="From 0 to 1, or an `{expression}`.")
    meta: dict[str, Any] = Field(default={}, description="Your own fields of the snapshot.")
    initial: Initial | None = Field(default=None, description="Default: the first child.")
    states: "dict[str, StateShape | None]" = {}
    transitions: Annotated[list[TransitionShape], many(TransitionShape)] = []


class EnteredShape(ParentShape):
    entry: Actions = []
    exit: Actions = []


class StateShape(EnteredShape):
    type: Literal["parallel", "final", "history", "deep_history"] | None = None
    default: Initial | None = Field(default=None, description="Where history leads with no record.")


class OverlayShape(EnteredShape):
    covers: Names | None = Field(
        default=None, description="The main states it hides. Default: all."
    )
    while_: Text | None = Field(default=None, alias="while", description="Open while this holds.")
    open: Annotated[list[OpenShape], many(OpenShape)] = []
    close: Annotated[list[CloseShape], many(CloseShape)] = []


class PublicShape(Shape):
    description: Text = ""
    color: Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")] | None = None
    glyph: Annotated[Text, Field(max_length=8)] | None = None
    meta: dict[str, Any] = {}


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
    vars: dict[str, Text] = {}


class RemovedShape(Shape):
    states: dict[str, Text | None] = Field(
        default={}, description="Each old state, and where agents go."
    )
    vars: Names = []


class DropShape(Shape):
    """What a variant leaves out of the machine that it extends."""

    states: Names = Field(default=[], description="States, with all that is inside them.")
    overlays: Names = Field(default=[], description="Overlays, with their states.")
    properties: Names = Field(default=[], description="Promises that the variant does not make.")
    reasons: Names = Field(default=[], description="Reasons that no move gives any more.")
    public: Names = Field(default=[], description="Public names that no longer show.")
    params: Names = Field(default=[], description="Parameters that nothing reads any more.")
    events: Names = Field(default=[], description="Events that a host may no longer send.")
    outputs: Names = Field(default=[], description="Outputs that are no longer emitted.")
    functions: Names = Field(default=[], description="Functions that are no longer called.")
    vars: Names = Field(default=[], description="Variables that nothing uses any more.")
    let: Names = Field(default=[], description="Named expressions that nothing reads any more.")


class PropertyShape(Shape):
    """What `verify` proves. It has one of `always`, `never`, `reachable`, `always_reachable`."""

    description: Text = ""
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
    reasons: Described = Field(default={}, description="Every reason that a move may give.")
    enums: dict[str, list[Text]] = {}
    types: dict[str, Fields] = Field(default={}, description="Record types, by name.")
    public: dict[str, PublicShape | None] = Field(
        default={}, description="What each public name means."
    )
    params: dict[str, Parameter] = Field(
        default={}, description="Settings that a host may override."
    )
    events: dict[str, EventFields | None] = Field(
        default={}, description='"*" holds common fields.'
    )
    undeclared_events: Literal["refuse", "accept"] = "refuse"
    outputs: dict[str, Fields | None] = {}
    functions: dict[str, FunctionShape] = Field(
        default={}, description="Functions that the host binds."
    )
    vars: dict[str, Annotated[VariableShape, or_short(VariableShape, "type")]] = {}
    let: dict[str, Text] = Field(default={}, description="Names for expressions.")
    overlays: dict[str, OverlayShape] = {}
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
