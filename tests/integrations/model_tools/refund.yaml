machine: refund
description: Refunds one order.
reasons: [asked, too_much, denied, paid, failed]
reason: asked
params: {limit: 500, rest: 1m}
vars: {amount: int, checked: bool, receipt: "str?", pause: timer}
events: {order.cancelled: {}}
commands:
  order.check: {by: [model, person], description: Look the order up.}
  propose:
    by: model
    description: Propose a refund.
    fields:
      amount: {type: int, min: 1}
      small: {type: bool, derived: event.amount <= 20}
  withdraw: {by: model}
  pay: {by: model, description: Pay an approved refund.}
  status: {by: model, fields: {config: "str?", self: "str?"}}
  approve: {by: person}
  deny: {by: person}
  reset: {}
refuse:
  - {on: propose, when: pause.running, reason: denied, note: Wait a little}
  - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
  - {on: propose, when: not checked, note: Call order_check first}
tasks:
  transfer: {args: {amount: int}, returns: str}
states:
  live:
    transitions:
      - {on: status}
      - {on: [reset, order.cancelled], to: open, do: [checked = false]}
    states:
      open:
        transitions:
          - {on: order.check, do: [checked = true]}
          - {on: propose, when: event.small, to: approved, do: [amount = event.amount]}
          - {on: propose, to: proposed, do: [amount = event.amount]}
      proposed:
        transitions:
          - {on: approve, to: approved}
          - {on: deny, to: open, do: [pause.start(rest)]}
          - {on: withdraw, to: open}
      approved:
        transitions:
          - {on: pay, to: paying}
          - {on: withdraw, to: open}
      paying:
        invoke: {id: payment, task: transfer, data: {amount: "{amount}"}}
        transitions:
          - {on: done.invoke.payment, to: paid, reason: paid, do: [receipt = event.result]}
          - {on: error.invoke.payment, to: open, reason: failed, note: "{event.error}"}
  paid: {type: final, note: "Receipt {receipt}"}
