import pytest

from statemachine.analysis.verify.verifier import verify
from tests.support import machine, problems

LIFT = """
reasons: [r, called]
reason: r
events: {call: {floor: {type: int, min: 0}}, halt: }
outputs: {chime: {floor: int}}
vars: {floor: int, fan: timer}
meta: {lit: false}
states:
  parked:
    transitions:
      - {on: call, when: event.floor > 0, do: [floor = event.floor], to: closing, reason: called}
  moving:
    meta: {lit: true}
    entry: [fan.start(1m), raise: left]
    transitions:
      - {on: halt, to: parked}
      - {after: 5s, do: [{emit: chime, data: {floor: "{floor}"}}], to: parked}
    states:
      closing: {transitions: [{to: rising}]}
      rising:
overlays:
  airing: {covers: [parked], while: fan.running}
"""


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ("always: snapshot.meta.lit == active('moving')", "holds"),
        ("never: snapshot.state == 'closing'", "holds"),
        ("never: entered('closing')", "fails"),
        ("never: snapshot.beneath == 'parked'", "fails"),
        ("reachable: snapshot.reason == 'r' and snapshot.confidence == 1", "holds"),
        ("""reachable: "moved('parked', 'moving') and moved('closing', 'rising')" """, "holds"),
        ("""reachable: "moved('parked', 'rising')" """, "fails"),
        ("never: left('moving'), except: [halt, after.moving]", "holds"),
        ("never: left('moving'), except: halt", "fails"),
        ("on: fan.expired, always: left('airing')", "holds"),
        ("on: call, when: changed(floor), always: floor == event.floor", "holds"),
        ("on: call, always: floor == event.floor", "fails"),
        ("when: entered('moving'), always: before(active('parked'))", "holds"),
        ("on: halt, never: emitted('chime')", "holds"),
        ("""never: "emitted('chime', output.floor == 0)" """, "holds"),
        ("""never: "emitted('chime', output.floor == 7)" """, "fails"),
        ("always: [floor >= 0, floor < 9]", "fails"),
        ("never: entered('parked'), over: halt", "fails"),
    ],
)
def test_conditions_read_the_view_the_step_and_its_outputs(keys, outcome):
    proof = verify(machine(f"{LIFT}properties: {{p: {{{keys}}}}}"), max_steps=9999, runs=0)
    assert proof.verdicts[-1].outcome == outcome


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("always: flor > 0", "unknown name 'flor'; did you mean 'floor'?"),
        ("always: floor", "'floor' is int, not a condition; compare it"),
        ("reachable: rising", "'rising' is a state, not a condition; write active('rising')"),
        ("never: snapshot.state == 'parkd'", "unknown state 'parkd'; did you mean 'parked'?"),
        ("never: snapshot.reason == 'caled'", "unknown reason 'caled'; did you mean 'called'?"),
        ("never: snapshot.meta.lti", "nothing sets the meta 'lti'; did you mean 'lit'?"),
        ("never: snapshot.stat == 'a'", "the snapshot has no 'stat'; did you mean 'state'?"),
        ("never: left('movin')", "unknown state 'movin'; did you mean 'moving'?"),
        ("never: moved('moving')", "write moved('from', 'to')"),
        ("never: enterd('moving')", "unknown function 'enterd'; did you mean 'entered'?"),
        ("never: emitted('chim')", "unknown output 'chim'; did you mean 'chime'?"),
        ("never: changed(fan)", "a timer cannot be compared; try changed(fan.running)"),
        (
            "never: before(left('moving'))",
            "before() and changed() take a value, and cannot contain before(), changed(),"
            " entered(), left(), moved(), emitted() or refused()",
        ),
        (
            "never: event.floor > 1",
            "there is no event here, so 'event.floor' cannot be read;"
            " read it in a rule that has 'on', or save it in a variable",
        ),
        ("never: now > now", "a property cannot read 'now'; ask whether a timer is running"),
        (
            "description: x",
            "a property has exactly one of always, never, reachable, always_reachable",
        ),
        (
            "always_reachable: left('moving')",
            "'always_reachable' tests states, not steps, so it cannot use 'on', 'except',"
            " 'when', or functions such as before() and entered()",
        ),
        ("never: false, on: cal", "unknown event 'cal'; did you mean 'call'?"),
        (
            "never: false, on: left",
            "'left' is only raised by the machine itself; list the event that causes it instead",
        ),
        (
            "never: false, over: fan.expired",
            "'fan.expired' is a timer's event, and every search includes the timers;"
            " remove it from 'over'",
        ),
        (
            "never: false, over: [[call], halt]",
            "write a list of events or a list of lists, not a mix",
        ),
        (
            "never: false, samples: {flor: 1}",
            "no event has the field 'flor'; did you mean 'floor'?",
        ),
        ("never: false, samples: {call.floor: [1, -1]}", "-1 is below the minimum, 0"),
        ("never: false, samples: {floor: null}", "expected int, found None"),
        ("never: false, samples: {floor: []}", "give at least one value; null leaves it out"),
    ],
)
def test_a_faulty_property_is_one_placed_error(keys, message):
    [problem] = problems(f"{LIFT}properties:\n  p: {{{keys}}}")
    assert problem.startswith("m.yaml:23:")
    assert problem.split(": ", 1)[1] == message


def test_a_name_that_could_not_be_a_file_is_refused():
    [problem] = problems(f"{LIFT}properties: {{../p: {{never: false}}}}")
    assert "'../p' cannot name a property" in problem


def test_a_guard_cannot_read_what_only_a_property_can():
    [problem] = problems("states: {a: {transitions: [{when: left('a'), to: a}]}}")
    assert "unknown function 'left'" in problem
