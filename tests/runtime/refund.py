"""A machine with commands, a refusal and a task."""

REFUND = """
    reasons: [asked, too_much, cooling, paid, failed]
    reason: asked
    params: {limit: 500}
    vars: {amount: int, receipt: "str?", rest: timer}
    commands:
      propose: {by: model, description: Propose a refund., fields: {amount: {type: int, min: 1}}}
      approve: {by: person}
      withdraw: {}
    refuse:
      - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
      - {on: propose, when: rest.running, reason: cooling, note: Wait a minute}
    tasks:
      pay: {args: {amount: int}, returns: str, timeout: 30s, attempts: 3, backoff: 1s}
    states:
      open:
        transitions: [{on: propose, to: proposed, do: [amount = event.amount]}]
      proposed:
        transitions: [{on: approve, to: paying}, {on: withdraw, to: open, do: [rest.start(1m)]}]
      paying:
        invoke: {id: payment, task: pay, data: {amount: "{amount}"}}
        transitions:
          - {on: done.invoke.payment, to: paid, reason: paid, do: [receipt = event.result]}
          - {on: error.invoke.payment, to: open, reason: failed, note: "{event.error}"}
          - {on: withdraw, to: open}
      paid: {type: final}
"""
