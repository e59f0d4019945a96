"""A target for definitions with commands, tasks and calendars, run and edited in the kernel."""

import json
from contextlib import suppress
from functools import cache

from msgspec.json import encode as to_json

from statemachine import DefinitionError, InputError, StepError
from statemachine.definition.loader import load_text
from statemachine.kernel import tasks
from statemachine.kernel.advance import advance_alone
from statemachine.kernel.codec import dump_state
from statemachine.kernel.commands import accepted_at, allowed
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.step import Kernel
from statemachine.runtime.stores.formats import read_state
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.support import source

TILL = source("""
params: {limit: 5, tries: 2}
vars: {amount: int, last: time, receipt: "str?"}
let: {small: {value: amount < limit, description: It is small}}
calendars:
  open: {zone: America/Santiago, hours: ["Mon-Fri 09:00-17:00", "Sat,Sun 22:00-01:30"]}
  staffed: {zone: UTC, hours: 00:00-24:00, except: [2027-01-16]}
commands:
  ask: {by: [model, host], description: Ask., fields: {amount: {type: int, min: 1}}}
  pay: {by: person}
tasks: {send: {args: {amount: int}, returns: str, timeout: 30s, attempts: tries, backoff: 1m}}
refuse: [{on: "*", when: not staffed, note: "Closed at {amount}"}]
record: [{on: ask, do: [amount = event.amount]}]
states:
  idle:
    transitions:
      - {on: ask, when: small and now - last > 1m, do: [last = now]}
      - {on: pay, to: paying}
  paying:
    invoke: {id: it, task: send, data: {amount: "{amount}"}}
    transitions:
      - {on: done.invoke.it, to: idle, do: [receipt = event.result]}
      - {on: error.invoke.it, to: idle, note: "{event.error}"}
overlays: {shut: {while: not open, covers: idle, defer: done.*}}
""")
START = 1_800_000_000_000


@cache
def original():
    return Kernel(load_text(TILL))


def governed_machines(chance):
    document = original().definition.document
    is_text = chance.random() < 0.5
    text = mutate_text(TILL, chance) if is_text else json.dumps(mutate_data(dict(document), chance))
    try:
        kernel = Kernel(load_text(text.encode(errors="replace")))
    except DefinitionError:
        return
    with suppress(InputError, StepError, MisfitError):
        state = play(original().start(START), chance)
        play(Migration(original(), kernel).carry(state, state.now), chance)
    with suppress(InputError, StepError):
        play(kernel.start(START), chance)


def play(state, chance):
    kernel, now = Kernel.of(state), state.now
    for _ in range(12):
        now += chance.choice([0, 1000, 100_000, 40_000_000])
        state, _ = advance_alone(state, now)
        offered = {command.name: json.dumps(command.schema) for command in allowed(state, now)}
        for name, command in kernel.definition.commands.items():
            given = {field.name: chance.choice([1, 9]) for field in command.fields}
            data = kernel.intake.check(name, given)
            if time := accepted_at(state, name, data, now, state.deadline):
                assert kernel.step(state, name, data, time).refusal is None
            after = kernel.step(state, name, data, now)
            assert after.refusal or name in offered
            if chance.random() < 0.5 and not after.refusal:
                state = after
                break
        for seen in tasks.invocations(state):
            if progress := report(state, seen, now, chance):
                state, _ = advance_alone(progress.state, now, progress.event, progress.data)
        state = read_state(kernel, to_json(dump_state(state)))
    return state


def report(state, seen, now, chance):
    if seen.phase == "ready":
        return tasks.claimed(state, seen, "worker", now)
    if chance.random() < 0.2:
        return tasks.lost(state, seen, now)
    if chance.random() < 0.3:
        return tasks.failed(state, seen, "no", now)
    return tasks.succeeded(state, seen, chance.choice(["r", 7, None, object(), "\ud800"]), now)
