# Examples of what the machine does. Each has a new agent, on a clock that moves only by `wait`.
machine: starter.yaml
scenarios:
  A task is worked on until it finishes:
    - expect: idle
    - send: task.started
      data: {task: report}
      expect: {state: working, reason: task_open, note: Working on report}
    - {send: task.finished, data: {task: report}, expect: idle}

  A failure is followed by a rest:
    - {send: task.started, data: {task: report}}
    - {send: task.failed, data: {task: report}, expect: resting}
    - {wait: 4m 59s, expect: resting}
    - {wait: 1s, expect: idle}

  It cannot step out while a task is open:
    - {send: task.started, data: {task: report}}
    - {send: step_out, refused: task_open, expect: working}

  Work carries on beneath an absence:
    - {send: step_out, expect: away}
    - {send: task.started, data: {task: report}, expect: {state: away, beneath: working}}
    - {send: came_back, expect: working}

  An absence ends by itself:
    - send: step_out
    - {wait: 1h, expect: idle}
