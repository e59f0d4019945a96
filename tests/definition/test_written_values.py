"""What a designer writes works as it reads, or is refused on loading."""

import pytest

from statemachine.definition.checking.report import Report
from statemachine.definition.loader import build_definition, load_data
from statemachine.definition.yaml.document import Node
from statemachine.errors import DefinitionError, Place
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from tests.support import Agent, machine, problems


@pytest.mark.parametrize("written", ["1.10", "007", "1e3", "1_000", "+1", "true", "12", "2.5"])
def test_text_that_looks_like_a_number_stays_as_written_even_when_stored(written):
    definition = machine(f"""
        outputs: {{said: {{text: str}}}}
        states:
          a: {{note: {written}, entry: {{emit: said, data: {{text: {written}}}}}}}
    """)
    for agent in map(Agent, (definition, load_data(definition.document, "stored"))):
        assert (agent.now.note, agent.outputs[0].data["text"]) == (written, written)


def test_such_text_stays_as_written_in_cases():
    definition = machine("states: {a: {note: {cases: [{then: 1.10}]}}}")
    for loaded in (definition, load_data(definition.document, "stored")):
        assert Agent(loaded).now.note == "1.10"


INSTALLING = """
tasks: {install: {args: {version: str}}}
states: {a: {invoke: {id: it, task: install, data: {version: VERSION}}}}
"""


def test_such_text_stays_as_written_for_a_task():
    definition = machine(INSTALLING.replace("VERSION", "1.10"))
    for loaded in (definition, load_data(definition.document, "stored")):
        [task] = invocations(Kernel(loaded).start(0))
        assert task.args == {"version": "1.10"}


def test_a_number_too_large_for_a_task_is_reported_with_its_place():
    [problem] = problems(INSTALLING.replace("VERSION", "9" * 20))
    assert problem.startswith("m.yaml:2:62: '99999999999999999999' is not a value")


@pytest.mark.parametrize(
    ("expression", "note"),
    [
        ("default(m['a'], 7)", "1"),
        ("default(m['z'], 7)", "7"),
        ("default(missing, 7)", "7"),
        ("default(deep['a'][0], 7)", "2"),
        ("default(deep['a'][-1], 7)", "2"),
        ("default(deep['a'][1], 7)", "7"),
        ("default(deep['a'][-2], 7)", "7"),
        ("default(deep['z'][0], 7)", "7"),
        ("default(points['z'].x, 7)", "7"),
    ],
)
def test_default_covers_a_missing_key_or_position(expression, note):
    agent = Agent(f"""
        types: {{Point: {{x: int}}}}
        vars:
          m: {{type: "map[str, int]", initial: {{a: 1}}}}
          deep: {{type: "map[str, list[int]]", initial: {{a: [2]}}}}
          points: "map[str, Point]"
        let: {{missing: "m['z']"}}
        states: {{a: {{note: "{{{expression}}}"}}}}
    """)
    assert agent.now.note == note


def with_let(written):
    variables = "vars: {a: int, b: {type: int, initial: 5}}\n"
    return variables + f"let:\n  x: {written}\n" + "states: {s: {meta: {x: '{x}'}}}"


@pytest.mark.parametrize("style", ["|", ">-"])
def test_a_comment_cannot_hide_the_later_lines_of_an_expression(style):
    [problem] = problems(with_let(f"{style}\n    a == 0  # why\n    and b == 0"))
    assert problem.startswith("m.yaml:4:13: the lines of an expression are joined")
    last = with_let(f"{style}\n    '#' != ''\n    and b == 0  # why\n    # and why not")
    assert Agent(last).now.meta == {"x": False}


@pytest.mark.parametrize("joined", ["a == 0  # why and b == 0", "a == 0  # why\nand b == 0"])
def test_a_stored_expression_with_such_a_comment_keeps_its_meaning(joined):
    stored = machine(with_let("a == 0")).document | {"let": {"x": joined}}
    assert Agent(load_data(stored, "stored")).now.meta == {"x": True}


def test_a_carriage_return_in_an_expression_is_a_space():
    assert Agent(with_let('"(a +\\r b)"')).now.meta == {"x": 5}


SENDING = """
events: {go: {k: str}}
record: [{on: go, do: [{send: ring, after: 5s, id: 'KEY'}, {cancel: 'KEY'}]}]
states: {a: }
"""


def stored_with_template_id(**changes):
    stored = machine(SENDING).document | changes
    send, cancel = stored["record"][0]["do"]
    send["id"] = cancel["cancel"] = "{event.k}"
    return stored


def test_a_template_as_an_id_is_refused_in_a_file_and_still_opens_from_a_store():
    found = problems(SENDING.replace("KEY", "{event.k}"))
    assert len(found) == 2
    assert all("an id is a fixed name, so '{event.k}' is not filled in" in line for line in found)
    assert load_data(stored_with_template_id(), "stored").record[0].do[1].name == "{event.k}"


def test_the_checker_refuses_a_template_as_an_id_wherever_the_tree_came_from():
    report = Report([])
    build_definition(Node.of(stored_with_template_id(), Place("data")), report)
    [problem] = report.problems
    assert problem.message.startswith("an id is a fixed name, so '{event.k}' is not filled in")


def test_a_stored_template_as_an_id_does_not_hide_a_later_error():
    stored = stored_with_template_id(properties={"p": {"always": "true", "on": "og"}})
    with pytest.raises(DefinitionError, match="unknown event 'og'"):
        load_data(stored, "stored")
