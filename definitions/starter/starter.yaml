# After each edit:
#
#   statemachine check starter.yaml             errors and likely mistakes
#   statemachine test starter.scenarios.yaml    the examples beside this file
#   statemachine verify starter.yaml            the promises at the end of it
#   statemachine diagram starter.yaml -o starter.svg

machine: starter
description: Takes tasks, rests after a failure, and may step out when no task is open.

# Every move says why it happened, with one of these.
reasons:
  ready: There is nothing to do.
  task_open: A task is open.
  task_failed: A task failed a moment ago.
  stepped_out: It said that it would be back.

# Numbers that a host, or a variant of this file, may set.
params:
  rest_time: 5m

# An event is a fact, which cannot be refused. A field's type that ends in ? is optional.
events:
  task.started: {task: str}
  task.finished: {task: str}
  task.failed: {task: str, error: "str?"}
  came_back: {}

# A command is a request. It is refused unless a transition that names it takes it.
commands:
  step_out:
    description: Leave the desk for up to an hour.
    by: [model, person]

# More grounds for refusing a command, each with what to tell whoever gave it.
refuse:
  - {on: step_out, when: busy, reason: task_open, note: "Finish {tasks} first"}

# What each agent remembers.
vars:
  tasks: set

# Names for expressions, which keep guards and diagrams short.
let:
  busy: len(tasks) > 0

# Facts. These run for every event, whatever the state, before any move is chosen.
record:
  - {on: task.started, do: [tasks.add(event.task)]}
  - {on: [task.finished, task.failed], do: [tasks.discard(event.task)]}

# An agent starts in the first state. A transition fires `on` an event, `after` a time, or,
# with neither, as soon as its `when` holds. A state's transitions hold in the states inside it.
states:
  available:
    transitions:
      - on: task.failed
        to: resting
        note: "{event.task} failed: {default(event.error, 'no cause given')}"
    states:
      idle:
        reason: ready
        transitions:
          - {when: busy, to: working}
      working:
        reason: task_open
        note: "Working on {tasks}"
        transitions:
          - {when: not busy, to: idle}
  resting:
    reason: task_failed
    transitions:
      - {after: rest_time, to: idle}

# An overlay hides the states that it covers. They carry on beneath it, and show again when it closes.
overlays:
  away:
    covers: [available]
    reason: stepped_out
    open: [{on: step_out}]
    close: [{on: came_back}, {after: 1h}]

# Promises, which `verify` proves over every order of events and timers.
properties:
  never_idle_with_a_task:
    never: active('idle') and busy
  a_failure_always_shows:
    on: task.failed
    always: snapshot.state == 'resting'
  open_work_is_not_left:
    never: entered('away') and busy
  work_can_go_on_while_away:
    reachable: active('away') and active('working')
