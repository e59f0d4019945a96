"""A machine with commands, a task and a calendar, for the tests of both pages."""

REFUND = """
machine: refund
reasons: [asked, too_much, too_soon, paid, failed]
reason: asked
params: {limit: 500}
vars: {amount: int, receipt: "str?", pause: timer}
calendars:
  open: {zone: Europe/Berlin, hours: ["Mon-Fri 09:00-17:00"]}
commands:
  approve: {by: person, description: Pay the refund.}
  propose:
    description: Propose a refund, for a person to approve.
    by: [model, person]
    fields: {amount: {type: int, min: 1}}
  deny: {by: person, fields: {why: str}}
refuse:
  - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
  - {on: propose, when: pause.running, reason: too_soon, note: One was just denied}
tasks:
  pay: {args: {amount: int}, returns: str}
states:
  new:
    transitions: [{on: propose, to: proposed, do: [amount = event.amount]}]
  proposed:
    transitions:
      - {on: approve, to: paying}
      - {on: deny, to: new, note: "{event.why}", do: [pause.start(10m)]}
  paying:
    invoke: {id: payment, task: pay, data: {amount: "{amount}"}}
    transitions:
      - {on: done.invoke.payment, to: paid, reason: paid, do: [receipt = event.result]}
      - {on: error.invoke.payment, to: new, reason: failed, note: "{event.error}"}
  paid: {type: final}
"""
