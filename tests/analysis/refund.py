"""A machine with commands, refusals, a task and a calendar, for the tests of each tool."""

from statemachine.definition.loader import load_text

REFUND = """\
machine: refund
reasons: [asked, too_much, closed, paid, failed]
reason: asked
params: {limit: 500, patience: 30s}
vars: {amount: int, receipt: "str?"}
note: "{receipt}"
calendars:
  staffed: {zone: Europe/Berlin, hours: ["Mon-Fri 09:00-17:00"], description: The desk is open.}
commands:
  propose:
    description: Propose a refund.
    by: model
    fields: {amount: {type: int, min: 1}}
  approve: {by: person}
refuse:
  - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
  - {on: "*", when: not staffed, reason: closed}
tasks:
  pay: {args: {sum: int}, returns: str, timeout: patience, attempts: 3, description: Sends money.}
states:
  open:
    transitions: [{on: propose, to: proposed, do: [amount = event.amount]}]
  proposed:
    transitions: [{on: approve, to: paying}, {on: staffed.ended, to: open}]
  paying:
    invoke: {id: payment, task: pay, data: {sum: "{amount}"}}
    transitions:
      - {on: done.invoke.payment, to: paid, reason: paid, do: [receipt = event.result]}
      - {on: error.invoke.payment, to: open, reason: failed, note: "{event.error}"}
  paid: {type: final}
"""


def edited(*pairs):
    """The text, with each of the words in `pairs` replaced by the one after it."""
    text = REFUND
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new, 1)
    return text


def refund(*pairs):
    return load_text(edited(*pairs), "refund.yaml")
