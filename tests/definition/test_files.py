"""A definition as people save it, and the limits on one."""

import pytest

from statemachine import DefinitionError, InputError, limits, load
from statemachine.definition.loader import load_text
from statemachine.times import parse_duration, parse_time
from tests.support import Agent, problems, shared, source

SWITCH = source("""
    events: {yes: {}, no: {}}
    states:
      off: {description: Café, transitions: [{on: yes, to: on}]}
      on: &back
        transitions:
          - {on: no, to: off}
      spare: {<<: *back, entry: }
""")


@pytest.mark.parametrize(
    "saved",
    [
        SWITCH.encode("utf-8-sig"),
        SWITCH.encode("utf-16"),
        SWITCH.replace("\n", "\r\n").encode(),
        f"\n# A comment\n---\n{SWITCH}\n\n---\n".encode(),
    ],
)
def test_ways_of_saving_give_the_same_definition(saved):
    assert load_text(saved).digest == load_text(SWITCH).digest


def test_an_emoji_escaped_as_in_json_is_one_character():
    assert load_text(SWITCH + 'description: "\\ud83d\\ude00"').description == "😀"


def test_on_off_yes_and_no_are_words():
    agent = Agent(load_text(SWITCH))
    agent.send("yes")
    assert [snapshot.state for snapshot in agent.snapshots] == ["off", "on"]


def test_the_sketch_of_the_office_loads():
    assert Agent(load(shared("machines", "office-sketch.yaml"))).shows == ("idle", "unknown")


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        pytest.param("# " + "x" * limits.DEFINITION_BYTES, "larger than 1,000,000", id="size"),
        pytest.param(BOMB, "with aliases expanded", id="alias bomb"),
        pytest.param(TOWER, "deeper than 64", id="alias tower"),
        pytest.param("a: " + "[" * 100_000, "deeper than 64", id="nesting"),
        ("a: &loop [*loop]", "the anchor 'loop' is not defined"),
        ("%YAML 1.1\n---\nmachine: m", "only YAML 1.2"),
        ("machine: a\n---\nmachine: b", "a second document"),
        ("# only a comment", "the file is empty"),
        ("```yaml\nmachine: m\n```", "remove any ``` lines"),
        ("a: 1\nmachine:\xa0m\nb: 2", "2:1: a no-break space"),
        ('enums: {E: ["\\ud800"]}', "half of a Unicode surrogate pair"),
        ("- a list", "expected keys and values"),
        ("machine: caf\xe9".encode("latin-1"), "save as UTF-8"),
        ("machine: !!python/object/apply:os.getcwd []", "as a tag"),
    ],
)
def test_refused_with_the_cause(saved, message):
    with pytest.raises(DefinitionError, match=message):
        load_text(saved)


@pytest.mark.parametrize(
    ("lets", "message"),
    [
        pytest.param("x: 1" + " + 1" * 300, "longer than 1,000", id="length"),
        pytest.param("x: " + "not " * 200 + "true", "nests deeper than 40", id="nesting"),
        pytest.param(
            ", ".join(["x0: 1", *(f"x{n}: x{n - 1} + x{n - 1}" for n in range(1, 60))]),
            "with each let expanded",
            id="let bomb",
        ),
    ],
)
def test_expressions_have_limits(lets, message):
    assert message in problems(f"let: {{{lets}}}\nstates: {{a: }}")[0]


def test_an_unknown_machine_gets_a_suggestion():
    with pytest.raises(DefinitionError, match="did you mean 'office'"):
        load("ofice")


@pytest.mark.parametrize(
    "spelling",
    [
        90,
        90.0,
        "90",
        "90s",
        " 90 S ",
        "1.5m",
        "1m30s",
        "1 min, 30 sec",
        "1 minute and 30 seconds",
        "PT1M30S",
        "0:01:30",
        "90000ms",
    ],
)
def test_spellings_of_a_duration(spelling):
    assert parse_duration(spelling) == 90_000


@pytest.mark.parametrize(
    "spelling", ["", "soon", "-5s", -5, True, "1:30", "P1M", "1,5m", float("nan"), 1e30]
)
def test_not_a_duration(spelling):
    with pytest.raises(InputError):
        parse_duration(spelling)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-02T09:00:00Z",
        "2026-03-02t09:00:00.000000000z",
        "2026-03-02 09:00",
        "2026-03-02 09:00:00 UTC",
        "2026-03-02T14:30:00+05:30",
        "2026-03-02 04:00:00 -0500",
        1772442000,
        "1772442000.0",
    ],
)
def test_spellings_of_a_time(spelling):
    assert parse_time(spelling) == 1_772_442_000_000


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("02/03/2026", "is not a time"),
        (1772442000000, "milliseconds"),
        (float("inf"), "range"),
        ("0001-01-01T00:00+05:00", "years"),
    ],
)
def test_not_a_time(spelling, message):
    with pytest.raises(InputError, match=message):
        parse_time(spelling)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("invoke", "invoke: {id: job, task: pay}\nstates: {a: {}}"),
        ("on", "initial: {to: a, on: 3}\nstates: {a: {}}"),
        ("emitt", "states: {a: {entry: {emitt: x}}}"),
        ("to", "states: {a: {}}\noverlays: {o: {open: {when: 'true', to: 5}}}"),
    ],
)
def test_a_key_that_belongs_elsewhere_is_only_reported(key, text):
    with pytest.raises(DefinitionError, match=f"unknown key '{key}'") as refusal:
        load_text(f"machine: m\nreasons: [r]\nreason: r\n{text}\n")
    assert len(refusal.value.problems) == 1
