"""A target for definitions with cases, loops, children, messages and deferrals, in every tool."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from statemachine import DefinitionError, StateMachineError, load
from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.lint.linter import lint
from statemachine.analysis.stubs import stub_text
from statemachine.analysis.verify.verifier import verify
from tests.analysis.test_cases_and_loops import VOTE
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.fuzz.targets import exercise
from tests.runtime.stores.test_messaging import OPINION, PANEL, PLAYER
from tests.support import source

KETTLE = """
events: {fill: {cups: "map[str, int]"}, lift: , drop: }
outputs: {poured: {cup: str}}
vars: {boil: timer, cups: "map[str, int]", left: duration}
let: {thirst: {cases: [{when: not cups, then: 0}, {then: "{sum(cups.values())}"}]}}
record:
  - {on: fill, do: [{for_each: event.cups, as: cup, do: ["cups[cup] += event.cups[cup]"]}]}
states:
  cold: {transitions: [{on: fill, when: thirst > 0, to: hot, do: [boil.start(1m)]}]}
  hot:
    defer: [fill]
    note: {cases: [{when: boil.paused, then: "Lifted, {left} to go"}, {then: Boiling}]}
    transitions:
      - {on: lift, do: [boil.pause(), left = boil.remaining]}
      - {on: drop, do: [boil.resume(), {send: lift, to: other, after: 1s, id: nudge}]}
      - on: boil.expired
        to: cold
        do: [{for_each: cups, do: [{emit: poured, data: {cup: "{item}"}}]}, {cancel: nudge}]
"""
PROPERTY = "\nproperties: {p: {never: snapshot.reason != snapshot.reason}}"


def loaded(text):
    with TemporaryDirectory() as folder:
        Path(folder, "opinion.yaml").write_text(source(OPINION))
        (file := Path(folder, "m.yaml")).write_bytes(text.encode(errors="replace"))
        return load(file)


@cache
def machines():
    texts = [source(text) for text in (KETTLE, PANEL, PLAYER, VOTE)]
    texts = [text if "properties:" in text else text + PROPERTY for text in texts]
    return [(text, loaded(text)) for text in texts]


def new_features(chance):
    text, original = chance.choice(machines())
    own = {key: value for key, value in original.document.items() if key.isidentifier()}
    is_text = chance.random() < 0.5
    try:
        new = loaded(mutate_text(text, chance) if is_text else json.dumps(mutate_data(own, chance)))
    except DefinitionError:
        return
    lint(new)
    compile(stub_text(new), "stubs", "exec")
    list(report_lines(Comparison(original, new).changes))
    with suppress(StateMachineError):
        verify(new, max_steps=200, runs=1)
    with suppress(StateMachineError):
        exercise(new, chance, chance.choice([None, original]))
