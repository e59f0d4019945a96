"""What it costs to govern: `allowed`, a command and a refusal, each beside a plain event."""

import time
from functools import partial

from statemachine.definition.loader import load_text
from statemachine.kernel.commands import allowed
from statemachine.kernel.step import Kernel
from tests.benchmarks.figures import print_ratio

ROUNDS, CALLS = 15, 5_000
DESK = """
machine: desk
reasons: [asked, too_much]
reason: asked
params: {limit: 500}
vars: {amount: int, tries: int}
events: {noted: {amount: int}}
commands: {ask: {fields: {amount: int}}, read: {}, approve: {}, deny: {}, pay: {}, close: {}}
refuse: [{on: ask, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}]
record: [{on: [ask, noted], do: [tries += 1]}]
states:
  open:
    transitions:
      - {on: [ask, noted], when: tries > 0, to: open, do: [amount = event.amount]}
      - {on: read}
      - {on: close, when: amount > limit, to: closed}
      - {on: approve, when: amount > 0 and tries < 3, to: approved}
  approved: {transitions: [{on: [pay, deny], to: closed}]}
  closed: {type: final}
"""


def microseconds(call):
    started = time.process_time()
    for _ in range(CALLS):
        call()
    return (time.process_time() - started) / CALLS * 1e6


def main():
    kernel = Kernel(load_text(DESK))
    state = kernel.start(0)
    step = partial(kernel.step, state, now=0)
    event = partial(step, "noted", {"amount": 5})
    print("Microseconds for the kernel's step on an event, then for each call, and their ratio")
    for name, call in {
        "allowed, of six commands": partial(allowed, state, 0),
        "an accepted command": partial(step, "ask", {"amount": 5}),
        "refused by a refuse entry": partial(step, "ask", {"amount": 900}),
        "refused by its state": partial(step, "pay", {}),
        "refused by a guard": partial(step, "approve", {}),
    }.items():
        pairs = [(microseconds(event), microseconds(call)) for _ in range(ROUNDS)]
        print_ratio(name, *zip(*pairs, strict=True), form=".2f")
