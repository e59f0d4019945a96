machine: office
description: What the office machine promises, one example a rule. Times are the default ones.

scenarios:

  # ------------------------------------------------------------------------------------------ Work

  Until something is heard, an agent is idle for no known reason:
    - expect: {state: idle, reason: unknown, meta: {available: true, routing: 1}}

  An agent works while it has a run open:
    - send: run.started
      data: {run: a, note: Writing the release notes}
      expect: {state: working, reason: task_active, note: Writing the release notes}
    - send: run.finished
      data: {run: a}
      expect: {state: idle, reason: runtime_signal, note: null}

  Overlapping runs end in idle only when the last one does:
    - {send: run.started, data: {run: a}}
    - {send: run.started, data: {run: b}}
    - {send: run.finished, data: {run: a}, expect: {state: working, vars: {runs: [b]}}}
    - {send: run.aborted, data: {run: b}, expect: idle}

  The snapshot tells a finished turn from an interrupted one:
    - {send: run.started, data: {run: a}, expect: {meta: {last_turn: null}}}
    - {send: run.finished, data: {run: a}, expect: {meta: {last_turn: finished, last_turn_run: a}}}
    - {send: run.started, data: {run: b}, expect: {meta: {last_turn: null, last_turn_run: null}}}
    - {send: run.aborted, data: {run: b}, expect: {meta: {last_turn: interrupted, last_turn_run: b}}}
    - {send: run.started, data: {run: c}}
    - {wait: 1h, expect: {meta: {last_turn: lost}}}
    - {send: run.failed, data: {run: d}, expect: {meta: {last_turn: failed}}}

  A dropped run that reports its end decides the turn, and no other run does:
    - {send: run.started, data: {run: a}}
    - {wait: 1h, expect: {meta: {last_turn: lost, last_turn_run: null}}}
    - {send: run.finished, data: {run: b}, expect: {meta: {last_turn: lost}}}
    - {send: run.finished, data: {run: a}, expect: {meta: {last_turn: finished, last_turn_run: a}}}
    - {send: run.started, data: {run: c}}
    - {send: run.started, data: {run: d, parent: c}}
    - wait: 1h
    - {send: run.finished, data: {run: d}, expect: {meta: {last_turn: lost}}}
    - {send: run.aborted, data: {run: c}, expect: {meta: {last_turn: interrupted, last_turn_run: c}}}

  A dropped run decides nothing once another turn has ended:
    - {send: run.started, data: {run: a}}
    - wait: 1h
    - {send: run.started, data: {run: b}}
    - {send: run.aborted, data: {run: b}}
    - {send: run.finished, data: {run: a}, expect: {meta: {last_turn: interrupted, last_turn_run: b}}}

  A dropped run decides nothing once another stretch has begun:
    - {send: run.started, data: {run: a}}
    - wait: 1h
    - {send: run.started, data: {run: s, parent: b}}
    - {send: run.finished, data: {run: a}}
    - {send: run.aborted, data: {run: s}, expect: {meta: {last_turn: interrupted, last_turn_run: s}}}

  A sub-agent that is dropped does not make a finished turn lost:
    - {send: run.started, data: {run: a}}
    - {send: run.started, data: {run: b, parent: a}}
    - {send: run.finished, data: {run: a}}
    - {wait: 1h, expect: {meta: {last_turn: finished, last_turn_run: a}}}

  A turn ends as its own run did, once its sub-agents have ended too:
    - {send: run.started, data: {run: a}}
    - {send: run.started, data: {run: b, parent: a}}
    - {send: run.started, data: {run: c, parent: a}}
    - {send: run.finished, data: {run: b}, expect: {meta: {last_turn: null}}}
    - {send: run.aborted, data: {run: a}, expect: {meta: {last_turn: null}}}
    - {send: run.finished, data: {run: c}, expect: {meta: {last_turn: interrupted, last_turn_run: a}}}

  Two minutes of unbroken work is focus:
    - {send: run.started, data: {run: a}}
    - {wait: 1m 59s, expect: working}
    - {wait: 1s, expect: {state: focused, meta: {interruptible: false, routing: null}}}

  A run can ask for focus from its start:
    - {send: run.started, data: {run: a, focus: true}, expect: {snapshots: [focused]}}

  Progress of a run whose start was missed opens it:
    - {send: run.progressed, data: {run: a}, expect: working}

  Late news of an ended run is ignored:
    - {send: run.started, data: {run: a}}
    - {send: run.finished, data: {run: a}}
    - {send: run.progressed, data: {run: a}, expect: {state: idle, snapshots: []}}
    - {send: run.failed, data: {run: a}, expect: {state: idle, snapshots: []}}

  Half an hour of work earns a cool-down:
    params: {silent_after: 1h}
    steps:
      - {send: run.started, data: {run: a}}
      - wait: 30m
      - {send: run.finished, data: {run: a}, expect: {state: recovering, reason: high_load}}
      - {wait: 60s, expect: idle}

  # ------------------------------------------------------------------------------------- Assigning

  An assigned run opens, up to the tier's limit:
    - {send: agent.configured, data: {tier: probation}}
    - {send: run.assign, data: {run: a, note: Triage}, expect: {state: working, note: Triage, meta: {routing: 2}}}
    - {send: run.assign, data: {run: b}, expect: {meta: {routing: null}}}
    - {send: run.assign, data: {run: c}, refused: high_load, expect: {vars: {runs: [a, b]}}}
    - {wait: 2m, expect: focused}

  A run that asks for focus keeps others away, even beneath degraded:
    - {send: run.assign, data: {run: a, focus: true}, expect: focused}
    - {send: provider.degraded, expect: {state: degraded, meta: {routing: null, held_back: Deep in a task.}}}
    - {send: run.assign, data: {run: b}, refused: task_active}

  An error and its cool-down keep work away, even beneath a signal:
    - {send: run.failed, data: {run: a, note: HTTP 401}}
    - {send: run.assign, data: {run: b}, refused: "Its error has not been cleared: HTTP 401", expect: error}
    - send: error.cleared
    - send: signal.reported
      data: {state: idle}
      expect: {state: idle, meta: {routing: null, available: false, held_back: Cooling down.}}
    - {send: run.assign, data: {run: b}, refused: recent_failure}
    - wait: 60s
    - {send: run.assign, data: {run: b}, expect: {vars: {runs: [b]}}}

  A wait, a meeting, an override, a report and a lost link each refuse with their own reason:
    - {send: approval.requested, data: {approval: p}}
    - {send: run.assign, data: {run: a}, refused: approval_pending}
    - {send: approval.resolved, data: {approval: p}}
    - {send: meeting.joined, data: {meeting: standup}}
    - {send: run.assign, data: {run: a}, refused: meeting_active}
    - {send: meeting.left, data: {meeting: standup}}
    - {send: override.set, data: {state: focused}}
    - {send: run.assign, data: {run: a}, refused: manual_override}
    - send: override.cleared
    - {send: signal.reported, data: {state: overloaded}}
    - {send: run.assign, data: {run: a}, refused: runtime_signal}
    - wait: 2m
    - send: link.lost
    - {send: run.assign, data: {run: a}, refused: unknown}

  The id of a run that has just ended cannot be assigned:
    - {send: run.finished, data: {run: a}}
    - {send: run.assign, data: {run: a}, refused: has ended}

  # ------------------------------------------------------------------------------------ Sub-agents

  Sub-agents keep their agent working, and do not overload it:
    - {send: agent.configured, data: {tier: intern}}
    - {send: run.started, data: {run: a}}
    - {send: run.started, data: {run: b, parent: a}}
    - {send: run.started, data: {run: c, parent: a}, expect: working}
    - {send: run.finished, data: {run: a}, expect: {state: working, meta: {routing: 2}}}
    - {send: run.finished, data: {run: b}, expect: working}
    - {send: run.finished, data: {run: c}, expect: {snapshots: [idle]}}

  A sub-agent that fails while other work goes on is only noted:
    - {send: run.started, data: {run: a, note: Planning}}
    - {send: run.started, data: {run: b, parent: a}}
    - send: run.failed
      data: {run: b, note: The search timed out}
      expect: {state: working, note: "Planning. A sub-agent failed: The search timed out", outputs: []}
    - {send: run.finished, data: {run: a}, expect: idle}
    - {send: run.started, data: {run: c}, expect: {note: null}}

  A sub-agent that fails as the last open run is an error:
    - {send: run.started, data: {run: b, parent: a}}
    - {send: run.failed, data: {run: b}, expect: error}

  # ----------------------------------------------------------------------------------------- Waits

  A question waits as an approval does:
    - {send: run.started, data: {run: a}}
    - send: question.asked
      data: {question: q, note: which colour}
      expect:
        state: waiting
        reason: approval_pending
        note: "Needs an answer: which colour"
        meta: {needs_person: answer}
        outputs: [{output: person_needed, data: {kind: answer, note: "Needs an answer: which colour"}}]
    - send: question.answered
      data: {question: q}
      expect: {state: working, outputs: [{output: person_released, data: {kind: answer}}]}

  A question that nobody answers lapses:
    - {send: question.asked, data: {question: q, expires_in: 15m}}
    - {wait: 15m, expect: {snapshots: [blocked, idle], outputs: [person_released]}}

  Waits end with their own run, and with no other:
    - {send: approval.requested, data: {approval: p, run: a}}
    - {send: approval.requested, data: {approval: q, run: a}}
    - {send: question.asked, data: {question: p, run: b}}
    - wait: 10m
    - {send: run.aborted, data: {run: a}, expect: {state: blocked, vars: {approvals: [], questions: [p]}}}
    - {send: run.finished, data: {run: b}, expect: {snapshots: [idle], outputs: [person_released]}}
    - {send: approval.requested, data: {approval: r, run: a}, expect: idle}

  A run whose approval has lapsed does not look healthy until it is heard from:
    - {send: run.started, data: {run: a}}
    - {send: approval.requested, data: {approval: p}}
    - {wait: 30m, expect: {snapshots: [blocked, degraded]}}
    - {send: run.progressed, data: {run: a}, expect: focused}

  The host is told of the first need that holds:
    - {send: approval.requested, data: {approval: p}}
    - {send: question.asked, data: {question: q}, expect: {outputs: []}}
    - send: run.failed
      data: {run: a, note: HTTP 401}
      expect: {outputs: [{output: person_needed, data: {kind: error, note: HTTP 401}}]}
    - {send: error.cleared, expect: {outputs: [{output: person_needed, data: {kind: approval}}]}}

  Every open need can be read, and each is told as it comes to the front:
    - {send: approval.requested, data: {approval: p, note: deploy}}
    - {send: question.asked, data: {question: q, note: which colour}}
    - send: approval.requested
      data: {approval: r, note: delete}
      expect:
        outputs: []
        meta: {needs_person_id: p, needs: ["Needs approval: deploy", "Needs approval: delete", "Needs an answer: which colour"]}
    - send: approval.resolved
      data: {approval: p, approved: true}
      expect:
        outputs: [{output: person_needed, data: {kind: approval, note: "Needs approval: delete"}}]
        meta: {needs_person_id: r}
    - send: approval.resolved
      data: {approval: r}
      expect: {outputs: [{output: person_needed, data: {kind: answer}}], meta: {needs: ["Needs an answer: which colour"]}}

  A need that ends behind the front one is no news:
    - {send: blocker.raised, data: {blocker: a}}
    - {send: blocker.raised, data: {blocker: b}}
    - {send: blocker.cleared, data: {blocker: b}, expect: {outputs: []}}

  A release says how the need ended:
    - {send: approval.requested, data: {approval: p}}
    - send: approval.resolved
      data: {approval: p, approved: true, by: ops}
      expect: {outputs: [{output: person_released, data: {kind: approval, outcome: approved}}]}
    - {send: approval.requested, data: {approval: q}}
    - send: approval.resolved
      data: {approval: q, approved: false}
      expect: {outputs: [{output: person_released, data: {outcome: denied}}]}
    - {send: approval.requested, data: {approval: r}}
    - {send: approval.resolved, data: {approval: r}, expect: {outputs: [{output: person_released, data: {outcome: answered}}]}}
    - {send: approval.requested, data: {approval: s}}
    - {wait: 30m, expect: {outputs: [{output: person_released, data: {outcome: lapsed}}]}}
    - {send: blocker.raised, data: {blocker: b}}
    - {send: blocker.cleared, data: {blocker: b}, expect: {outputs: [{output: person_released, data: {outcome: cleared}}]}}
    - {send: question.asked, data: {question: q, run: a}}
    - {send: run.aborted, data: {run: a}, expect: {outputs: [{output: person_released, data: {outcome: withdrawn}}]}}
    - {send: run.failed, data: {run: b}}
    - {send: run.started, data: {run: c}, expect: {outputs: [{output: person_released, data: {outcome: cleared}}]}}

  An approval pauses the work, which then resumes where it was:
    - {send: run.started, data: {run: a, focus: true}}
    - send: approval.requested
      data: {approval: p, note: restart production}
      expect: {state: waiting, reason: approval_pending, note: "Needs approval: restart production"}
    - {send: approval.resolved, data: {approval: p}, expect: {snapshots: [focused]}}

  Ten minutes of waiting is blocked:
    - send: dependency.awaited
      data: {dependency: build}
      expect: {state: waiting, reason: dependency_wait}
    - {wait: 9m 59s, expect: waiting}
    - {wait: 1s, expect: {state: blocked, reason: dependency_wait, meta: {presence: error}}}
    - {send: dependency.resolved, data: {dependency: build}, expect: idle}

  An approval that nobody answers lapses:
    - {send: approval.requested, data: {approval: p}}
    - {wait: 30m, expect: {snapshots: [blocked, idle], event: approvals.expired}}

  A blocker blocks at once, and clearing it uncovers a wait:
    - {send: blocker.raised, data: {blocker: key}, expect: {state: blocked, note: "Blocked by: key"}}
    - {send: approval.requested, data: {approval: p}, expect: blocked}
    - {send: blocker.cleared, data: {blocker: key}, expect: waiting}

  Focus does not carry over to a stretch that began during a pause:
    - {send: run.started, data: {run: a, focus: true}}
    - {send: dependency.awaited, data: {dependency: build}}
    - {send: run.finished, data: {run: a}}
    - {send: run.started, data: {run: b}, expect: waiting}
    - {send: dependency.resolved, data: {dependency: build}, expect: {snapshots: [working]}}

  # ------------------------------------------------------------------------------------------ Load

  More runs than the tier allows is overloaded:
    - {send: agent.configured, data: {tier: intern}}
    - send: run.started
      data: {run: a}
      expect: {state: working, meta: {routing: null, held_back: At its limit of open runs.}}
    - send: run.started
      data: {run: b}
      expect: {state: overloaded, reason: high_load, note: "2 open runs, over the limit of 1"}
    - {send: run.finished, data: {run: b}, expect: working}

  A stretch that was overloaded ends in a cool-down:
    - {send: run.started, data: {run: a}}
    - {send: load.reported, data: {context: 0.95}, expect: overloaded}
    - {send: run.finished, data: {run: a}, expect: {state: recovering, reason: high_load}}
    - {wait: 60s, expect: idle}

  A full context overloads until it falls well below the mark:
    - {send: run.started, data: {run: a}}
    - {send: load.reported, data: {context: 0.9}, expect: {note: Context is nearly full}}
    - {send: load.reported, data: {context: 0.8}, expect: overloaded}
    - {send: load.reported, data: {context: 0.79}, expect: working}

  A long queue overloads an agent with no run open:
    - {send: load.reported, data: {queued: 10}, expect: idle}
    - {send: load.reported, data: {queued: 11}, expect: overloaded}
    - {send: load.reported, data: {queued: 0}, expect: idle}

  Overload shows above a cool-down:
    - {send: run.failed, data: {run: a}}
    - {send: error.cleared, expect: recovering}
    - {send: load.reported, data: {queued: 11}, expect: overloaded}
    - {send: load.reported, data: {queued: 0}, expect: recovering}

  # -------------------------------------------------------------------------------------- Failures

  An error stands until it is cleared, and a cool-down follows:
    - {send: run.started, data: {run: a}}
    - send: run.failed
      data: {run: a}
      expect: {state: error, reason: recent_failure, note: Run a failed}
    - {wait: 1d, expect: error}
    - {send: error.cleared, expect: {state: recovering, reason: recent_failure, note: "After a failure: Run a failed"}}
    - {wait: 59s, expect: recovering}
    - {wait: 1s, expect: idle}

  A new run ends an error, but still waits out the cool-down:
    - {send: run.failed, data: {run: a}}
    - {send: run.started, data: {run: b}, expect: {state: recovering, meta: {presence: working}}}
    - {wait: 60s, expect: working}

  A second failure shows in place of the first:
    - {send: run.failed, data: {run: a, note: HTTP 401}}
    - {send: run.failed, data: {run: b, note: Disk full}, expect: {snapshots: [error], note: Disk full}}

  A run that was already open does not end an error:
    - {send: run.started, data: {run: a}}
    - {send: run.started, data: {run: b}}
    - {send: run.failed, data: {run: a}}
    - {send: run.progressed, data: {run: b}, expect: error}

  # ---------------------------------------------------------------------------------------- Health

  Provider trouble degrades an agent until it recovers:
    - {send: run.started, data: {run: a}}
    - send: provider.degraded
      expect: {state: degraded, reason: recent_failure, beneath: working, meta: {routing: 3}}
    - {send: provider.recovered, expect: working}

  Provider trouble is forgotten after ten minutes:
    - send: provider.degraded
    - {wait: 10m, expect: {snapshots: [idle]}}

  Three QA failures within an hour degrade an agent, and a pass restores it:
    - send: qa.failed
    - wait: 1h
    - send: qa.failed
    - {send: qa.failed, expect: idle}
    - {send: qa.failed, expect: {state: degraded, note: QA keeps failing}}
    - {send: qa.passed, expect: idle}

  A silent run is doubted, and then dropped:
    - {send: run.started, data: {run: a}}
    - wait: 10m
      expect: {state: degraded, reason: runtime_signal, beneath: focused, confidence: 0.5}
    - {wait: 50m, expect: {state: idle, reason: unknown, vars: {runs: []}}}

  A lost link keeps the state, but marks it stale:
    - {send: run.started, data: {run: a}}
    - send: link.lost
      expect: {state: working, confidence: 0.5, meta: {stale: true, routing: null}}
    - {send: link.restored, expect: {confidence: 1, meta: {stale: false}}}

  An agent that cannot be reached is not available:
    - {send: link.lost, expect: {state: idle, meta: {available: false}}}
    - {send: provider.degraded, expect: {state: degraded, meta: {available: false}}}
    - {send: link.restored, expect: {state: degraded, meta: {available: true}}}

  # -------------------------------------------------------------------------------------- Meetings

  After a meeting an agent is back in its prior state:
    - {send: run.started, data: {run: a, focus: true}}
    - send: meeting.joined
      data: {meeting: standup}
      expect: {state: meeting, reason: meeting_active, beneath: focused, active: gathering}
    - {send: meeting.started, data: {meeting: standup}, expect: {active: in_progress}}
    - {send: meeting.left, data: {meeting: standup}, expect: {state: focused, overlays: []}}

  A run that ends during a meeting is not lost:
    - {send: run.started, data: {run: a}}
    - {send: meeting.joined, data: {meeting: standup}}
    - {send: run.finished, data: {run: a}, expect: {state: meeting, beneath: idle}}
    - {send: meeting.left, data: {meeting: standup}, expect: idle}

  A meeting hides no error:
    - {send: meeting.joined, data: {meeting: standup}}
    - {send: run.failed, data: {run: a}, expect: {state: error, overlays: [meeting]}}
    - {send: error.cleared, expect: {state: meeting, beneath: recovering}}

  A meeting does not hide that a person is needed:
    - {send: meeting.joined, data: {meeting: standup}}
    - send: approval.requested
      data: {approval: p, note: deploy}
      expect:
        state: meeting
        meta: {needs_person: approval, needs_person_note: "Needs approval: deploy"}
        outputs: [person_needed]

  A meeting that nobody ends is over after two hours:
    - {send: meeting.joined, data: {meeting: standup}}
    - {wait: 1h 59m, expect: meeting}
    - {wait: 1m, expect: {state: idle, vars: {meetings: []}}}

  # ------------------------------------------------------------------------- Overrides and signals

  An override shows for an hour:
    - send: override.set
      data: {state: focused, note: Do not disturb}
      expect: {state: focused, reason: manual_override, note: Do not disturb, beneath: idle}
    - {wait: 1h, expect: idle}

  An override hides no wait:
    - {send: override.set, data: {state: focused}}
    - {send: approval.requested, data: {approval: p}, expect: waiting}
    - {send: approval.resolved, data: {approval: p}, expect: focused}
    - {send: override.cleared, expect: idle}

  Nobody can override an agent into an error:
    - {send: override.set, data: {state: error}, refused: unknown Override 'error', expect: idle}

  A provider's own verdict shows until it goes stale:
    - send: signal.reported
      data: {state: working, confidence: 0.7}
      expect: {state: working, reason: runtime_signal, confidence: 0.7}
    - {wait: 2m, expect: {state: idle, confidence: 1}}

  An error or a block that the agent reports needs a person while it stands:
    - send: signal.reported
      data: {state: error, note: HTTP 401}
      expect: {outputs: [{output: person_needed, data: {kind: error, note: HTTP 401}}]}
    - {send: signal.reported, data: {state: error, note: HTTP 401}, expect: {outputs: []}}
    - {send: error.cleared, expect: {state: idle, outputs: [{output: person_released, data: {outcome: cleared}}]}}
    - {send: signal.reported, data: {state: blocked}, expect: {meta: {needs_person: blocker, needs_person_id: signal}}}
    - {send: meeting.joined, data: {meeting: standup}, expect: {meta: {needs_person: blocker, bulletin: blocked}}}
    - {wait: 2m, expect: {outputs: [{output: person_released, data: {kind: blocker, outcome: lapsed}}]}}

  An override shows above a signal:
    - {send: override.set, data: {state: recovering}}
    - send: signal.reported
      data: {state: working}
      expect: {state: recovering, overlays: [override, signal]}
