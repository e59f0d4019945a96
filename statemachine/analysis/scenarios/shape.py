"""The keys of a scenario file."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from statemachine.definition.yaml.reading import Shape, Text, many, or_short
from statemachine.definition.yaml.shape import Names

Values = dict[str, Any]


class OutputShape(Shape):
    output: Text = Field(description="The output's name.")
    data: Values = Field(default={}, description="Some of its fields.")


ExpectedOutput = Annotated[OutputShape, or_short(OutputShape, "output")]


class ExpectShape(Shape):
    """What must hold. Keys that are left out are not checked, and `...` matches any text."""

    agent: Text | None = Field(default=None, description="Whose it is, as for `to`.")
    state: Text = Field(default="...", description="The public name that shows.")
    reason: Text = Field(default="...", description="The reason that shows.")
    note: Text | None = Field(default=None, description="The note that shows, or null for none.")
    confidence: float = Field(default=1, description="From 0 to 1.")
    beneath: Text | None = Field(default=None, description="What an overlay hides.")
    event: Text | None = Field(default=None, description="The event of the latest snapshot.")
    overlays: Names = Field(default=[], description="All the open overlays.")
    active: Names = Field(default=[], description="Some active states, shown or not.")
    meta: Values = Field(default={}, description="Some fields of the snapshot's meta.")
    vars: Values = Field(default={}, description="Some variables.")
    allowed: Names = Field(default=[], description="All the commands that are legal now.")
    tasks: dict[str, Values] = Field(
        default={}, description="All the running tasks by id, each with some of its arguments."
    )
    snapshots: Names = Field(default=[], description="Each state shown by the last send or wait.")
    outputs: Annotated[list[ExpectedOutput], many(ExpectedOutput)] = Field(
        default=[], description="Each output of the last send or wait, in order."
    )


class StepShape(Shape):
    send: Text | None = Field(default=None, description="An event, a command or the end of a task.")
    to: Text | None = Field(default=None, description="Another agent, or `./ID/ITEM` for a child.")
    data: Values = Field(default={}, description="Its fields.")
    refused: Text | None = Field(
        default=None, description="The reason of its refusal, or words of the note or the error."
    )
    retry_at: Text | None = Field(
        default=None,
        description="When the refused command becomes legal: a time, a duration from now, or null.",
    )
    wait: Text | None = Field(default=None, description="A duration, such as 90s or 1h 30m.")
    expect: Annotated[ExpectShape, or_short(ExpectShape, "state")] | None = Field(
        default=None, description="What must hold afterwards: a state's name, or several keys."
    )


class SettingShape(Shape):
    description: Text = Field(default="", description="Words for the reader.")
    params: Values = Field(default={}, description="Values for the machine's parameters.")
    start: Text | None = Field(default=None, description="The time at which the agent starts.")


class ScenarioShape(SettingShape):
    steps: list[StepShape] = Field(description="What to send, wait for and expect, in order.")


def _only_steps(value: object) -> object:
    return value if isinstance(value, dict) else {"steps": value}


Scenario = Annotated[
    ScenarioShape,
    BeforeValidator(_only_steps, json_schema_input_type=ScenarioShape | list[StepShape]),
]


class ScenarioFileShape(SettingShape):
    """Examples of what a state machine does."""

    machine: Text = Field(description="A shipped name, or a path from this file's folder.")
    scenarios: dict[str, Scenario] = Field(description="Each by the rule that it shows.")
