"""A fault in an `invoke`, or in a pattern of events, is one message at its place."""

import pytest

from statemachine import DefinitionError, load
from tests.support import source

CHILD = source("events: {begin: {}}\nstates: {a: }")
PARENT = source("""
events: {go: {}}
vars: {names: set, n: int}
tasks: {work: }
record: [{on: go, do: [{send: begin, to: ./kid/x}, {raise: inner}]}]
states:
  a:
    invoke:
      - {id: kid, machine: child.yaml, for_each: names, start: begin}
      - {id: job, task: work}
    transitions: [{after: 1s, to: a}]
properties: {p: {always: n == 0, over: go}}
""")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("id: job", "id: j.b", "9:14: 'j.b' cannot be an id; use letters"),
        ("id: job", "id: kid", "9:14: another invoke has the id 'kid'"),
        ("{go: {}}", "{go: {}, done.invoke.job: {}}", "9:14: 'done.invoke.job' is already an"),
        ("tasks:", "functions: {work: {returns: int}}\ntasks:", "4:9: the name 'work' is already"),
        ("n: int", "n: int, item: int", "8:40: the name 'item' is already in use"),
        ("for_each: names", "for_each: n", "8:50: each child is named by its member"),
        ("start: begin", "start: begn", "8:64: m has no event 'begn'; did you mean 'begin'?"),
        ("./kid/x", "./kin/x", "4:24: no 'invoke' has the id 'kin'; did you mean 'kid'?"),
        ("raise: inner", "raise: done.invoke.job", "4:52: 'done.invoke.job' is sent automatically"),
        ("on: go", "on: inner", "4:15: 'inner' is only raised, and 'ignore' and 'record' do not"),
        ("over: go", "over: after.a", "11:40: 'after.a' is a timer's event"),
        ("over: go", "over: inner", "11:40: 'inner' is only raised by the machine itself"),
    ],
)
def test_the_fault_is_reported_once(tmp_path, old, new, problem):
    (tmp_path / "child.yaml").write_text(CHILD)
    (file := tmp_path / "parent.yaml").write_text(PARENT.replace(old, new))
    with pytest.raises(DefinitionError) as caught:
        load(file)
    [found] = caught.value.problems
    assert str(found).startswith(f"{file}:{problem}")
