"""SCXML as editors and people write it: metadata, scripts, event data and invoked documents."""

# ruff: noqa: E501  (an element reads best on one line)

import pytest

from statemachine import InputError, load
from statemachine.definition.loader import bind
from statemachine.exchange.scxml_import import import_scxml
from tests.exchange.test_scxml_import import document, imported, on_entry, started
from tests.support import Agent

GO = '<transition event="go" {} target="b"/>'


@pytest.mark.parametrize(
    ("attributes", "inside"),
    [
        (
            'xmlns:qt="urn:qt" qt:v="4"',
            "<qt:editorinfo/><onentry><qt:x/></onentry>" + GO.format(""),
        ),
        ('datamodel="jexl" initialstate="a"', GO.format("")),
        ("", GO.format('type="External"')),
        ('datamodel="null"', GO.format('cond="In(a)"')),
        ("", GO.format(r'''cond="'\u{41}\ud83d\ude00' === 'A😀'"''')),
    ],
)
def test_an_ordinary_file_needs_nothing_filled_in(attributes, inside):
    source = f'<scxml {attributes}><state id="a">{inside}</state><state id="b"/></scxml>'
    agent = Agent(import_scxml(source.encode(), "m.scxml").definition)
    agent.send("go")
    assert agent.now.state == "b"


@pytest.mark.parametrize(
    ("inside", "leaf"),
    [
        ('<state><transition target="in use"/></state><state id="in use"/>', "in_use"),
        ('<initial><transition event="T1" target="y"/></initial><state/><state id="y"/>', "y"),
        ('<state id="x"><history/></state>', "x"),
        (
            '<state><transition target="h"/></state><state id="p" initial="y">'
            '<history id="h"><transition target="p"/></history><state/><state id="y"/></state>',
            "p.y",
        ),
        (
            '<state><onentry><raise event="e" priority="1" target="x"/></onentry>'
            '<transition event="e" target="y"/></state><state id="y"/>',
            "y",
        ),
    ],
    ids=["spaced id", "labelled initial", "idle history", "history of parent", "extra attributes"],
)
def test_what_the_standard_forbids_is_read_if_its_meaning_is_plain(inside, leaf):
    assert list(started(f'<state id="a">{inside}</state>').now.configuration) == [f"a.{leaf}"]


def test_an_invoke_among_actions_is_a_host_function():
    call = '<invoke src="beep" type="device"/>'
    (function,) = imported(on_entry(call)).definition.functions.values()
    assert function.description == call


def test_code_becomes_host_functions_that_keep_its_variables_in_the_context():
    result = imported("""
        <datamodel><data id="cart">[1]</data><data id="most" expr="2"/></datamodel>
        <state id="a">
          <transition event="add" cond="cart.length &lt; most &amp;&amp; In('a')">
            <script>cart.push(_event.data.item)</script></transition>
          <transition event="add" target="full"/>
        </state><state id="full"/>""")
    assert [loss.split("function ")[1] for loss in result.losses if "function" in loss] == [
        "is_cart_length_most(context, most, in_a) -> bool: 'cart' is not a typed variable",
        "script(context, event_item) -> map[str, json]",
    ]
    assert result.definition.functions["script"].description == "cart.push(_event.data.item)"
    functions = {
        "is_cart_length_most": lambda context, most, in_a: len(context["cart"]) < most and in_a,
        "script": lambda context, item: {"cart": [*context["cart"], item]},
    }
    agent = Agent(bind(result.definition, functions))
    agent.send("add", item={"sku": 7})
    agent.send("add", item=3)
    assert (agent.now.state, agent.vars["context"]) == ("full", {"cart": [1, {"sku": 7}]})


@pytest.mark.parametrize(
    "content",
    [
        "<script>n = 5</script>",
        '<script src="lib.js"/>',
        '<if cond="n++ > 3"/>',
        '<assign location="n" expr="f()"/>',
        '<assign location="n" expr="true"/>',
        '<foreach array="[1]" item="n"/>',
        '<my:set xmlns:my="urn:my" name="n"/>',
    ],
)
def test_a_variable_that_code_may_change_is_never_read_as_if_it_had_not(content):
    body = on_entry(f'{content}<if cond="n > 1"/>', '<data id="n" expr="1"/>')
    definition = imported(body).definition
    assert list(definition.variables) == ["context"]
    assert "n > 1" in [function.description for function in definition.functions.values()]


@pytest.mark.parametrize("code", ["1 == '1'", "1 +", "(" * 400, "null >= 0"], ids=lambda c: c[:9])
def test_a_guard_without_a_translation_is_the_hosts(code):
    (function,) = imported(on_entry(f'<if cond="{code}"/>')).definition.functions.values()
    assert function.description == code


def test_another_language_is_not_read_as_ecmascript():
    source = (
        '<scxml datamodel="jexl"><state><onentry><if cond="7 / 2 == 3"/></onentry></state></scxml>'
    )
    assert "the data model is 'jexl'" in import_scxml(source.encode(), "m.scxml").losses[0]


def test_event_data_becomes_fields_with_the_types_of_their_uses():
    agent = started("""
        <datamodel><data id="sum" expr="0"/><data id="text" expr="''"/></datamodel>
        <state id="a">
          <transition event="pay" cond="_event.data.n > 1">
            <send event="paid" target="#_internal"><param name="twice" expr="_event.data.n * 2"/></send>
          </transition>
          <transition event="paid" cond="_event.name == 'paid'" target="b">
            <assign location="sum" expr="sum + _event.data.twice"/></transition>
        </state>
        <state id="b"><transition event="greet" target="c"/></state>
        <state id="c"><onentry><assign location="text" expr="'Hi ' + _event.data.who"/></onentry></state>""")
    with pytest.raises(InputError):
        agent.send("pay", n="2")
    agent.send("pay")
    agent.send("pay", n=2.5)
    agent.send("greet", who="Ann")
    assert (agent.vars["sum"], agent.vars["text"]) == (5, "Hi Ann")


@pytest.mark.parametrize(
    ("delay", "milliseconds"),
    [
        ('delay="1.5s"', 1500),
        ('delay="0.4ms"', 1),
        ('delay="500"', 500),
        ('delayexpr="n"', 30),
        ("delayexpr=\"n * 2 + 's'\"", 60_000),
    ],
)
def test_a_delay_is_as_long_as_in_other_interpreters(delay, milliseconds):
    """The state that sends is passed through. SCION 4.3 fires each of these in this millisecond."""
    agent = started(f"""
        <datamodel><data id="n" expr="30"/></datamodel>
        <state id="a"><onentry><send event="t" {delay}/></onentry><transition target="b"/></state>
        <state id="b"><transition event="t" target="c"/></state><state id="c"/>""")
    agent.wait(f"{milliseconds - 1}ms")
    assert agent.now.state == "b"
    agent.wait("1ms")
    assert agent.now.state == "c"


def test_a_stored_id_cancels_its_send():
    agent = started("""
        <datamodel><data id="key"/></datamodel>
        <state id="a"><onentry><send event="t" delay="1s" idlocation="key"/></onentry>
          <transition event="stop"><cancel sendidexpr="key"/></transition>
          <transition event="t" target="b"/></state><state id="b"/>""")
    agent.send("stop")
    agent.wait("2s")
    assert agent.now.state == "a"


def test_what_is_sent_or_invoked_outside_becomes_an_output():
    agent = started("""
        <state id="a">
          <onentry><send event="e" target="#_parent" delay="2s"><param name="n" expr="1"/></send></onentry>
          <invoke id="job" type="java" src="Job"/><transition event="done.invoke" target="b"/>
        </state><state id="b"/>""")
    agent.send("done.invoke.job")
    assert [(output.output, output.data) for output in agent.outputs] == [
        ("send", {"event": "e", "target": "#_parent", "type": None, "after": 2, "data": {"n": 1}}),
        ("invoke", {"id": "job", "src": "Job", "type": "java", "data": None}),
        ("cancel_invoke", {"id": "job"}),
    ]


COUNTER = """
    <datamodel><data id="n" expr="0"/><data id="step" expr="n * 10"/></datamodel>
    <state id="on">
      <onentry><log expr="n"/><send target="#_parent" event="up" namelist="n"/></onentry>
      <transition event="add" target="off"><assign location="n" expr="step + _event.data.more"/></transition>
    </state>
    <final id="off"><donedata><param name="total" expr="n"/></donedata></final>"""


@pytest.mark.parametrize(
    "invoke",
    ['src="file:c.scxml">', f"><content>{document(COUNTER)}</content>"],
    ids=["file", "inline"],
)
def test_an_invoked_document_becomes_a_child(cli, tmp_path, invoke):
    (tmp_path / "c.scxml").write_text(document(COUNTER))
    (tmp_path / "p.scxml").write_text(
        document(f"""
        <state id="a"><invoke id="kid" {invoke}<param name="n" expr="4"/></invoke>
          <transition event="up" cond="_event.data.n == 4">
            <send target="#_kid" event="add"><param name="more" expr="2"/></send></transition>
          <transition event="done.invoke.kid" cond="_event.data.total == 42" target="pass"/>
          <transition event="*" cond="_event.data.total != 42" target="fail"/>
        </state><state id="pass"/><state id="fail"/>""")
    )
    ran = cli("import", tmp_path / "p.scxml", "-o", tmp_path / "out" / "p.yaml")
    assert "this machine is written to p.kid.yaml" in ran.err
    assert Agent(load(tmp_path / "out" / "p.yaml")).now.state == "pass"


@pytest.mark.parametrize("name", ["p.scxml", "../secret.scxml", "missing.scxml"])
def test_a_document_that_is_not_at_hand_is_left_to_the_host(cli, tmp_path, name):
    (folder := tmp_path / "in").mkdir()
    (tmp_path / "secret.scxml").write_text(document("<state/>"))
    (folder / "p.scxml").write_text(document(f'<state><invoke id="k" src="{name}"/></state>'))
    assert "the host must run 'k'" in cli("import", folder / "p.scxml", "-o", folder / "p.yaml").err
    assert [path.name for path in folder.glob("*.yaml")] == ["p.yaml"]


@pytest.mark.parametrize(("code", "rounded"), [("x > 0 ? x : 0", 6), ("x % 4", 2), ("x - 1", 5)])
def test_round_takes_the_whole_of_its_argument(code, rounded):
    agent = started(f"""
        <datamodel><data id="x" expr="5.75"/></datamodel>
        <state id="a"><transition cond="Math.round({code}) == {rounded}" target="b"/></state>
        <state id="b"/>""")
    assert agent.now.state == "b"
