"""More cases of the public suite's kind, through `import` and `run`.

Each step is the milliseconds to wait, the event, and the leaves that must then be active.
"""

# ruff: noqa: E501  (a state reads best on one line)

import json

import pytest

from tests.exchange.test_scxml_conformance import disagreements

CASES = {
    "a cancelled send never comes, and its twin does": (
        """<state id="a"><onentry><send event="late" id="one" delay="20ms"/>
             <send event="late" id="two" delay=".05s"/><cancel sendid="one"/></onentry>
           <transition event="late" target="b"/></state><state id="b"/>""",
        "a", [(30, "poke", "a"), (30, "poke", "b")],
    ),
    "raised events come before sent ones, and eventless moves before both": (
        """<state id="a"><onentry><send event="z"/><raise event="y"/><send event="x" target="#_internal"/></onentry>
             <transition target="b"/><transition event="*" target="fail"/></state>
           <state id="b"><transition event="y" target="c"/><transition event="*" target="fail"/></state>
           <state id="c"><transition event="x" target="d"/><transition event="*" target="fail"/></state>
           <state id="d"><transition event="z" target="pass"/></state>
           <final id="pass"/><final id="fail"/>""",
        "pass", [(0, "z", "pass")],
    ),
    "sends fall due by their delays, and ties in the order sent": (
        """<state id="a"><onentry><send event="3" delay="2s"/><send event="1" delay="1s"/><send event="2" delay="1000ms"/></onentry>
             <transition event="1" target="b"/></state>
           <state id="b"><transition event="2" target="c"/></state>
           <state id="c"><transition event="3" target="d"/></state><state id="d"/>""",
        "a", [(1000, "poke", "c"), (1000, "poke", "d")],
    ),
    "deep history restores both regions": (
        """<state id="top"><history id="h" type="deep"><transition target="l1"/></history>
             <transition event="out" target="away"/>
             <parallel id="p">
               <state id="l"><state id="l1"><transition event="go.left" target="l2"/></state><state id="l2"/></state>
               <state id="r"><state id="r1"><transition event="go" target="r2"/></state><state id="r2"/></state>
             </parallel></state>
           <state id="away"><transition event="back" target="h"/></state>""",
        "l1 r1", [(0, "go.leftover", "l1 r2"), (0, "out", "away"), (0, "back", "l1 r2")],
    ),
    "a parallel state is done when its last region is": (
        """<parallel id="job.all"><transition event="done.state.job.all" target="end"/>
             <state id="x-1"><state id="x"><transition event="one both" target="xf"/></state><final id="xf"/></state>
             <state id="y-1"><state id="y"><transition event="two both" cond="In('xf')" target="yf"/></state><final id="yf"/></state>
           </parallel><state id="end"/>""",
        "x y", [(0, "both", "xf y"), (0, "two", "end")],
    ),
    "only an external transition re-enters its source": (
        """<datamodel><data id="n" expr="0"/></datamodel>
           <state id="s"><onentry><assign location="n" expr="n + 1"/></onentry>
             <transition event="in" type="internal" target="s2"/><transition event="ex" target="s1"/>
             <transition cond="n &gt;= 2 &amp;&amp; !In('s2')" target="twice"/>
             <state id="s1"/><state id="s2"/></state><state id="twice"/>""",
        "s1", [(0, "in", "s2"), (0, "in", "s2"), (0, "ex", "twice")],
    ),
    "branches nest, and text compares": (
        """<datamodel><data id="Var1" expr="'a'"/><data id="Var2"/></datamodel>
           <state id="s"><transition event="t">
               <if cond="Var1 == 'b'"><raise event="win"/>
               <elseif cond="!Var2"/><assign location="Var2" expr="1"/>
               <else/><if cond="Var2 === 1"><assign location="Var1" expr="'b'"/></if></if>
             </transition><transition event="win" target="won"/></state><state id="won"/>""",
        "s", [(0, "t", "s"), (0, "t", "s"), (0, "t", "won")],
    ),
    "a variable is undefined until it is assigned": (
        """<datamodel><data id="Var1"/></datamodel>
           <state id="s"><transition event="t" cond="typeof Var1 === 'undefined'"><assign location="Var1" expr="2"/></transition>
             <transition event="t" cond="typeof Var1 !== 'undefined' &amp;&amp; Math.abs(-Var1) == Math.max(1, 2)" target="b"/></state><state id="b"/>""",
        "s", [(0, "t", "s"), (0, "t", "b")],
    ),
    "ids that YAML would read as something else": (
        """<state id="null"><transition event="true" target="1"/></state>
           <state id="1"><transition event="on" target="off"/></state><state id="off"><transition event="1.5" target="true"/></state><state id="true"/>""",
        "null", [(0, "true", "1"), (0, "on", "off"), (0, "1.5", "true")],
    ),
    "a state with no id, and a guard that never holds": (
        """<state><state><transition event="t" cond="false" target="a"/><transition event="t" cond="1 == 1" target="b"/></state></state>
           <state id="a"/><state id="b"/>""",
        "state_2", [(0, "t", "b")],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_case_passes(cli, tmp_path, name):
    body, start, steps = CASES[name]
    case, machine = tmp_path / "case.scxml", tmp_path / "case.yaml"
    case.write_text(f'<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0">{body}</scxml>')
    events = [
        {"after": wait, "event": {"name": event}, "nextConfiguration": leaves.split()}
        for wait, event, leaves in steps
    ]
    script = {"initialConfiguration": start.split(), "events": events}
    case.with_suffix(".json").write_text(json.dumps(script))
    ran = cli("import", case, "-o", machine)
    assert ran.status == 0, ran.err
    assert list(disagreements(cli, case, machine)) == []
