"""An exported machine behaves the same, or the difference is reported."""

from dataclasses import replace
from xml.etree import ElementTree

from statemachine.exchange.scxml_export import export_scxml
from statemachine.exchange.scxml_import import import_scxml
from tests.kernel.charts import Chart, words
from tests.support import Agent, machine


def there_and_back(definition):
    return import_scxml(export_scxml(definition)[0].encode(), "m.scxml").definition


def test_random_charts_keep_their_traces():
    for seed in range(12):
        chart = Chart(seed, rich=True)
        for move in (move for state in chart.states for move in state.moves):
            # The two things here that SCXML cannot say in the subset that is imported.
            move.on = "c.*" if move.on == "c" else move.on
            move.reenter |= move.source.kind == "parallel"
        definition = replace(chart.definition(), record=())
        one, other = Agent(definition), Agent(there_and_back(definition))
        for event in chart.events:
            assert words(one.send(event)) == words(other.send(event)), seed
            assert one.now.configuration == other.now.configuration, seed


def test_the_exit_actions_of_a_top_level_final_state_never_run_in_scxml_either():
    definition = machine("vars: {n: int}\nstates: {end: {type: final, exit: [n = 1]}}")
    assert Agent(definition).vars == {"n": 0}
    assert "onexit" not in export_scxml(definition)[0]


def test_a_timer_starts_on_entry_and_stops_on_exit():
    definition = machine("""
        params: {patience: 10s}
        events: {poke: {}}
        states:
          a: {transitions: [{after: patience, to: b}, {on: poke, to: a}]}
          b: {}
    """)
    agent = Agent(there_and_back(definition))
    agent.wait("9s")
    agent.send("poke")
    agent.wait("9s")
    assert agent.now.state == "a"
    agent.wait("1s")
    assert agent.now.state == "b"


def test_an_exact_name_does_not_take_longer_ones():
    text, _ = export_scxml(
        machine("""
        events: {run: {n: int}, run.failed: {}}
        states: {a: {transitions: [{on: run, when: event.n > 1 or event.n < 0, to: a}]}}
    """)
    )
    assert ElementTree.fromstring(text).find(".//{*}transition").get("cond") == (
        '_event.name !== "run.failed" && ((_event.data.n > 1) || (_event.data.n < 0))'
    )


def test_each_thing_left_out_is_reported_at_its_place():
    _, losses = export_scxml(
        machine("""
        vars: {runs: set}
        events: {go: {}}
        record: [{on: go, do: [runs.clear()]}]
        states:
          a:
            entry: [runs.add('x')]
            transitions: [{when: len(runs) > 1, to: a}]
        overlays: {o: {while: len(runs) > 0}}
    """)
    )
    assert losses[1:] == [
        "m.yaml:1:8: left out: 'runs' is a set",
        "m.yaml:3:10: this 'record' entry is left out",
        "m.yaml:6:13: \"runs.add('x')\" is left out: 'runs' is a set",
        "m.yaml:7:19: this transition never fires: 'runs' is a set",
        "m.yaml:8:12: the overlay 'o' is left out",
    ]


def test_the_command_writes_the_document_to_stdout_and_the_losses_to_stderr(cli):
    ran = cli("export", "office")
    assert ran.status == 0
    assert ElementTree.fromstring(ran.out).get("initial") == "idle"
    assert "the overlay 'meeting' is left out" in ran.err


def test_a_machine_that_reads_event_fields_comes_back_the_same():
    definition = machine("""
        vars: {total: int, who: str, sure: bool}
        events:
          run: {n: int, ok: bool, by: "str?", size: {type: int, default: 3}, unread: "json?"}
          run.failed: {}
          name: {n: str}
        states:
          a:
            transitions:
              - on: run
                when: event.n > 1
                to: b
                do: [total += event.n // 2 + event.size, "who = event.by or 'nobody'",
                     sure = event.ok and total > 4]
              - {on: name, do: [who = event.n]}
          b:
            transitions:
              - {on: [run, run.failed], when: event.n is None, to: a}
              - {after: 1s * total, to: a}
    """)
    one, other = Agent(definition), Agent(there_and_back(definition))
    for event, data in [
        ("run.failed", {}),
        ("run", {"n": 1, "ok": True}),
        ("run", {"n": 5, "ok": True, "unread": [1]}),
        ("run", {"n": 0, "ok": False}),
        ("run.failed", {}),
        ("name", {"n": "Bo"}),
        ("run", {"n": 2, "ok": False, "by": "Ann", "size": 0}),
        *[("run", {"n": 0, "ok": False})] * 3,
    ]:
        for agent in (one, other):
            agent.send(event, **data)
            agent.wait("2s")
        assert (one.now.state, one.vars) == (other.now.state, other.vars)
    assert (other.now.state, other.vars["total"]) == ("a", 6)


def test_children_messages_deferrals_and_loops_are_named_as_lost():
    _, losses = export_scxml(
        machine("""
        events: {go: {}}
        vars: {n: int, t: timer}
        states:
          a:
            defer: [go]
            invoke: {id: task, machine: delegation}
            entry:
              - {send: go, to: other}
              - {for_each: "[1, 2]", do: [n += item]}
              - n = n ** 2
              - t.pause()
    """)
    )
    for named in (
        "defers go",
        "invoke task",
        "send go to other",
        "for each",
        "n ** 2",
        "t.pause()",
    ):
        assert named in "\n".join(losses)


def test_empty_text_is_sent_and_does_not_give_way_to_the_default():
    definition = machine("""
        events: {go: {}, said: {text: {type: str, default: hello}}}
        states:
          a:
            transitions:
              - {on: go, do: [{raise: said, data: {text: ""}}]}
              - {on: said, when: "event.text == ''", to: b}
          b: {}
    """)
    agent = Agent(there_and_back(definition))
    agent.send("go")
    assert agent.now.state == "b"


def test_a_field_that_was_left_out_equals_none():
    """It is `undefined` in ECMAScript, which equals `null` only loosely."""
    definition = machine("""
        events: {go: {n: "int?"}}
        vars: {last: "int?"}
        states:
          a:
            transitions:
              - {on: go, when: event.n != last, to: a}
              - {on: go, when: "event.n in [None, 1]", to: a}
    """)
    root = ElementTree.fromstring(export_scxml(definition)[0])
    assert [item.get("cond") for item in root.iterfind(".//{*}transition")] == [
        "(_event.data.n != last)",
        "(_event.data.n == null || _event.data.n === 1)",
    ]
