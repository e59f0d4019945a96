"""An imported document means what SCXML and ECMAScript say, or is refused by element and line."""

import pytest

from statemachine import DefinitionError, InputError
from statemachine.exchange.scxml_import import import_scxml
from tests.support import Agent


def document(body):
    return f'<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0">\n{body}\n</scxml>'


def imported(body):
    return import_scxml(document(body).encode(), "m.scxml")


def started(body):
    return Agent(imported(body).definition)


def refusal(source):
    with pytest.raises(DefinitionError) as caught:
        import_scxml(source.encode(), "m.scxml")
    return str(caught.value)


def on_entry(content, data=""):
    return f'<datamodel>{data}</datamodel><state id="a"><onentry>{content}</onentry></state>'


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - (4 - 5)", 8),
        ("7 / 2", 3.5),
        ("-n % 4", -3),
        ("n % -4", 3),
        ("!n", False),
        ("!'text'", False),
        ("!(n > 1 &amp;&amp; n &lt; 3) || false", True),
        ("1 &lt; 2 == true", True),
        ("n === '7'", False),
        ("n ? 'some' : 'none'", "some"),
        ("1 + 2 + 'x' + n + true", "3x7true"),
        (r"'it\'s \u0041 {n}'", "it's A {n}"),
        ("unset === undefined", True),
        ("unset &lt; 1", False),
        ("In('a');", True),
    ],
)
def test_an_expression_has_its_ecmascript_value(expression, value):
    data = '<data id="n" expr="7"/><data id="unset"/><data id="x"/>'
    body = on_entry(f'<assign location="x" expr="{expression}"/>', data)
    body += '<state><onentry><assign location="unset" expr="1"/></onentry></state>'
    assert started(body).vars["x"] == value


def test_a_top_level_final_state_is_left_as_the_machine_ends_and_before_its_data_is_read():
    agent = started("""
        <datamodel><data id="n" expr="1"/></datamodel>
        <final id="end">
          <onentry><assign location="n" expr="n + 1"/></onentry>
          <onexit><assign location="n" expr="n * 10"/></onexit>
          <donedata><param name="n" expr="n"/></donedata>
        </final>""")
    assert [output.data for output in agent.outputs] == [{"data": {"n": 20}}]


def test_first_values_may_read_earlier_ones_and_reserved_names_are_changed():
    data = '<data id="now" expr="2"/><data id="now_" expr="now + 1"/><data id="$" expr="now_ * 2"/>'
    result = imported(on_entry("", data))
    assert Agent(result.definition).vars == {"now__2": 2, "now_": 3, "v_": 6}
    assert result.losses[0] == "m.scxml:2:12: <data>: 'now' is named 'now__2' here"


def test_ids_that_collide_stay_apart_and_finish_under_their_new_names():
    agent = started("""
        <state id="a.b"><final id="1"/><transition event="done.state.a.b" target="a_b"/></state>
        <state id="a_b"><transition event="go" cond="!In('a.b')" target="a-b"/></state>
        <state id="a-b"/>""")
    assert agent.now.state == "a_b"
    agent.send("go")
    assert agent.now.state == "a_b_3"


def test_cancel_finds_an_event_by_its_id_and_never_by_its_name():
    agent = started("""
        <state id="a">
          <onentry><send event="x" delay="2s"/><send event="y" id="x" delay="1s"/></onentry>
          <onentry><cancel sendid="x"/><cancel sendid="nothing"/></onentry>
          <transition event="x" target="b"/><transition event="y" target="c"/>
        </state><state id="b"/><state id="c"/>""")
    agent.wait("2s")
    assert agent.now.state == "b"


def test_a_send_reads_its_variables_when_it_runs():
    agent = started("""
        <datamodel><data id="e" expr="'old'"/></datamodel>
        <state id="a">
          <onentry><assign location="e" expr="'new'"/><send eventexpr="e" delay=".5s"/></onentry>
          <transition event="new" target="b"/><transition event="*" target="c"/>
        </state><state id="b"/><state id="c"/>""")
    agent.wait("500ms")
    assert agent.now.state == "b"


def test_a_log_becomes_an_output_and_its_text_stays_text():
    agent = started(on_entry('<log label="{x}" expr="1 + 1"/><log expr="\'{y}\'"/>'))
    assert [output.data for output in agent.outputs] == [
        {"label": "{x}", "value": "2"},
        {"label": None, "value": "{y}"},
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<state id="a">\n<onEntry/></state>', "3:1: <onEntry>: this element is not supported"),
        ('<state intial="b"/>', "<state>: 'intial' is not supported; did you mean 'initial'?"),
        ('<state id="a"/>\n<state id="a"/>', "3:1: <state>: 'a' is already on line 2"),
        ('<state>\n<transition target="b"/></state>', "3:1: <transition>: no state has the id 'b'"),
        ('<state id="b"/>\n<state id="a" initial="b"><state/></state>', "3:1: <state>: 'b' is not"),
        (on_entry('<if cond="true">' + '<elseif cond="true"/>' * 900 + "</if>"), "nest deeper"),
        ("<state>" * 100, "nesting goes deeper than 64 levels"),
        ("<state>" * 50 + "</state>" * 50, "nesting goes deeper than 64 levels"),
        ("<state>", "3:3: this is not well-formed XML: mismatched tag"),
        ("", "1:1: <scxml>: it holds no state"),
        (" " * 1_000_000, "the file is larger than 1,000,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_document_is_refused(body, message):
    assert message in refusal(document(body))


def test_no_entity_is_expanded():
    source = '<!DOCTYPE scxml [<!ENTITY name "a">]>' + document('<state id="&name;"/>')
    assert "<!DOCTYPE> is refused" in refusal(source)


def test_a_refused_file_leaves_the_output_alone(cli, tmp_path):
    source, output = tmp_path / "m.scxml", tmp_path / "m.yaml"
    source.write_text(document("<stat/>"))
    output.write_text("mine")
    assert cli("import", source, "-o", output).status == 1
    assert output.read_text() == "mine"


def test_the_input_is_never_overwritten(cli, tmp_path):
    source = tmp_path / "m.scxml"
    source.write_text(document("<state/>"))
    assert cli("import", source, "-o", source).status == 2
    assert source.read_text() == document("<state/>")


def test_a_licence_may_stand_above_the_declaration_and_lines_keep_their_numbers():
    source = '<!-- mine -->\n\n<?xml version="1.0"?>\n' + document('<state id="a" initial="b"/>')
    assert "m.scxml:5:1: <state>: no state has the id 'b'" in refusal(source)


def test_a_raise_with_a_delay_waits():
    result = imported(
        '<state id="a"><onentry><raise event="go" delay="1s"/></onentry>'
        '<transition event="go" target="b"/></state><state id="b"/>'
    )
    agent = Agent(result.definition)
    assert agent.now.state == "a"
    agent.wait("1s")
    assert agent.now.state == "b"
    assert "read as a <send>" in result.losses[0]


def test_the_onentry_of_an_initial_runs_before_its_transition():
    result = imported(
        '<state id="a"><onentry><log label="1"/></onentry><initial>'
        '<transition target="b"><log label="3"/></transition><onentry><log label="2"/></onentry>'
        '</initial><state id="b"><onentry><log label="4"/></onentry></state></state>'
    )
    assert [output.data["label"] for output in Agent(result.definition).outputs] == list("1234")
    assert "runs first in the initial <transition>" in result.losses[0]


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("a.mmd", "%% door\nstateDiagram-v2\r\n  [*] --> a\n", "2:1: this is a Mermaid diagram"),
        ("a.md", "# Door\n```mermaid\nflowchart LR\n```\n", "3:1: this is a Mermaid diagram"),
        ("a.puml", "\ufeff@startuml\n[*] --> a\n@enduml\n", "1:1: this is a PlantUML diagram"),
        ("a.json", "digraph { a -> b }", "1:1: this is a Graphviz diagram"),
        ("a.yaml", "machine: door\n", "1:1: this is already a machine's YAML"),
    ],
)
def test_another_format_is_named_with_those_that_are_read(cli, tmp_path, name, text, told):
    (tmp_path / name).write_bytes(text.encode())
    ran = cli("import", tmp_path / name)
    assert (ran.status, ran.out) == (1, "")
    assert f"{name}:{told}; only SCXML and XState's JSON can be imported" in ran.err


KEYPAD = """<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0" datamodel="ecmascript">
  <datamodel><data id="last" expr="''"/><data id="held" expr="0"/></datamodel>
  <state id="ready">
    <transition event="key" cond="_event.data.ms &gt; 0">
      <assign location="last" expr="_event.name"/><assign location="held" expr="_event.data.ms"/>
    </transition>
    <transition event="*"><assign location="last" expr="_event.name"/></transition>
  </state>
</scxml>"""


@pytest.mark.parametrize(
    ("event", "held"), [("key", 5), ("key.seven", 5), ("key.shift.a", 5), ("keyboard", 0)]
)
def test_a_longer_event_keeps_its_name_and_data_and_unread_data_is_dropped(event, held):
    pad = Agent(import_scxml(KEYPAD.encode(), "pad.scxml").definition)
    pad.send(event, ms=5, x=40)
    assert pad.vars == {"last": event, "held": held}


def test_a_field_that_the_chart_reads_is_still_checked():
    pad = Agent(import_scxml(KEYPAD.encode(), "pad.scxml").definition)
    with pytest.raises(InputError, match=r"key\.seven: .*'ms'"):
        pad.send("key.seven", ms="long")


def test_the_step_log_keeps_the_data_of_an_event_that_is_not_listed():
    pad = Agent(import_scxml(KEYPAD.encode(), "pad.scxml").definition, store=":memory:")
    pad.send("key.seven", ms=5, x=40)
    assert pad.engine.steps()[-1].data == {"event_name": "key.seven", "ms": 5}
