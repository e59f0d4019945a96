"""A target for the tools that read a definition with commands, tasks and calendars."""

import json
from contextlib import suppress
from xml.etree.ElementTree import fromstring

from statemachine import DefinitionError, InputError, StepError, to_transitions
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.lint.linter import lint
from statemachine.analysis.stubs import stub_text
from statemachine.definition.loader import load_text
from statemachine.exchange.scxml_export import export_scxml
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.step import Kernel
from tests.fuzz.language_targets import START, TILL, original
from tests.fuzz.mutations import mutate_data, mutate_text


def governed_edits(chance):
    """No tool fails on an edit that loads, and one that `diff` calls no change behaves the same."""
    old = original().definition
    is_text = chance.random() < 0.5
    text = (
        mutate_text(TILL, chance)
        if is_text
        else json.dumps(mutate_data(dict(old.document), chance))
    )
    try:
        new = load_text(text.encode(errors="replace"))
    except DefinitionError:
        return
    lint(new)
    fromstring(export_scxml(new)[0])
    compile(stub_text(new), "stubs", "exec")
    with suppress(InputError, StepError):
        to_transitions(new)
    if not Comparison(old, new).changes:
        script = [
            (
                chance.choice([0, 70_000, 40_000_000]),
                chance.choice(["ask", "pay"]),
                chance.choice([1, 9]),
            )
            for _ in range(20)
        ]
        assert list(behaviour(original(), script)) == list(behaviour(Kernel(new), script))


def behaviour(kernel, script):
    state, now = kernel.start(START), START
    for wait, command, amount in script:
        now += wait
        data = kernel.intake.check(command, {"amount": amount} if command == "ask" else {})
        state, steps = advance_alone(state, now, command, data)
        yield [
            (step.state.view, step.state.refusal and step.state.refusal.reason) for step in steps
        ]
