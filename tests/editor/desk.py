"""A small machine that uses a name in every way that the language allows."""

from tests.editor.client import CURSOR

DESK = """\
machine: desk
reasons:
  ready: Nothing to do.
  asked: Someone asked.
public:
  idle: {description: Free for work.}
  working: {}
  resting: {}
  out: {}
enums:
  Size: [small, large]
types:
  Job: {title: str, size: Size}
params:
  rest_time: 5m             # after each task
  limit: {type: "map[Size, int]", default: {small: 3, large: 1}, description: Tasks at once.}
functions:
  weigh: {args: {title: str}, returns: int, description: How hard it is.}
events:
  "*": {note: "str?"}
  task.started: {task: str, size: Size}
  task.finished: {task: str}
  left: {}
outputs:
  report: {text: str}
vars:
  tasks: {type: set, description: Those that are *open*.}
  job: {type: Job, initial: {title: none, size: small}}
  spare: int
allow: [unused spare]
let:
  busy: len(tasks) > 0
  full: len(tasks) >= limit[job.size] or weigh(job.title) > 3
record:
  - on: task.started
    when: event.size != 'large' or not full
    do: ["tasks.add(event.task, 1h, note=event.note)", job = job]
  - {on: task.finished, do: [tasks.discard(event.task)]}
  - {on: tasks.expired, do: [{raise: nudged}, {send: chased, after: 1m, id: chase}]}
reason: ready
states:
  present:
    description: At the desk.
    initial: idle
    states:
      idle:
        transitions:
          - {id: begin, when: busy and not active('away'), to: present.working, reason: asked}
      working:
        note: "Working on {tasks}"
        exit: [{cancel: chase}, {emit: report, data: {text: "{job.title}"}}]
        transitions:
          - {on: [task.*, nudged, chased], when: not busy, to: resting}
      resting:
        transitions:
          - {after: rest_time, to: idle}
overlays:
  away:
    covers: [present]
    shows: out
    open: [{on: left}]
    close: [{after: 1h}]
properties:
  rests:
    on: after.resting
    always: moved('resting', 'idle') and snapshot.state in ['idle', 'working', 'out']
    samples: {task.started.size: [small], task: a}
  reports:
    when: left('working')
    always: emitted('report', output.text != '') and snapshot.reason != 'asked'
"""


def pointing(marked, text=DESK):
    """The text with the cursor where `marked` has it."""
    return changed(marked.replace(CURSOR, ""), marked, text)


def changed(old, new, text=DESK):
    assert text.count(old) == 1
    return text.replace(old, new)
