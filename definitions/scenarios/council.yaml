machine: council

scenarios:
  It waits for every role, and then gives the brief:
    - &convened
      send: council.convened
      data: {question: "Launch in May?", roles: [cto, legal]}
      expect: {state: asking, reason: convened}
    - expect:
        agent: ./task/legal
        state: dispatched
        outputs: [{output: dispatch, data: {role: legal, packet: {goal: "Launch in May?"}}}]
    - &cto_says_go
      send: output.received
      to: ./task/cto
      data: {role_output: {role: cto, verdict: go, summary: It scales.}}
    - expect: {state: gathering, note: Waiting for legal}
    - send: output.received
      to: ./task/legal
      data: {role_output: {role: legal, verdict: go}}
      expect:
        state: agreed
        reason: all_answered
        outputs: [{output: brief, data: {verdict: go, summaries: {cto: It scales.}, missing: []}}]
    - expect: {agent: ./task/cto, state: accepted}

  One no_go holds it:
    - *convened
    - *cto_says_go
    - send: output.received
      to: ./task/legal
      data: {role_output: {role: legal, verdict: no_go}}
      expect: {state: held, note: "Held: no_go from legal; go from cto"}

  A quorum is enough, and the other tasks are cancelled:
    - {send: council.convened, data: {question: "Launch?", roles: [cto, legal], quorum: 1}}
    - *cto_says_go
    - expect: {state: agreed, reason: quorum_met, meta: {missing: [legal]}}
    - expect: {agent: ./task/legal, state: cancelled, note: The council has ended}

  At the deadline it briefs on what it has:
    - *convened
    - *cto_says_go
    - {wait: 119m, expect: gathering}
    - wait: 1m
      expect:
        state: incomplete
        reason: deadline_passed
        outputs: [{output: brief, data: {verdict: null, missing: [legal]}}]

  A role that is lost is asked once more, and then left out:
    - *convened
    - &legal_is_lost {send: task.interrupted, to: ./task/legal}
    - expect: {agent: ./task/legal, snapshots: [lost, dispatched], outputs: [lost, dispatch]}
    - *legal_is_lost
    - expect: {agent: ./task/legal, state: lost}
    - *cto_says_go
    - expect:
        state: incomplete
        reason: roles_missing
        note: "Incomplete: go from cto; nothing from legal"

  A role whose task is cancelled is not waited for:
    - *convened
    - {send: task.cancelled, to: ./task/legal, expect: asking}
    - *cto_says_go
    - expect: {state: incomplete, reason: roles_missing}

  An escalated task counts only once it is answered:
    - {send: council.convened, data: {question: "Launch?", roles: [cfo]}}
    - send: output.received
      to: ./task/cfo
      data: {role_output: {role: cfo, verdict: go, escalation: {needed: true, target: budget}}}
      expect: asking
    - {send: escalation.answered, to: ./task/cfo, expect: agreed}

  It needs a person while one of its tasks does:
    - {send: council.convened, data: {question: "Launch?", roles: [cto, legal, cfo]}}
    - {send: task.blocked, to: ./task/legal, data: {reason: No access}}
    - {send: task.blocked, to: ./task/cto, data: {reason: No key}}
    - expect:
        meta:
          needs_person: blocker
          needs_person_id: ./task/legal
          needs: ["legal: Launch? is blocked: No access", "cto: Launch? is blocked: No key"]
    - {send: task.unblocked, to: ./task/legal}
    - expect: {meta: {needs_person_id: ./task/cto}, outputs: [person_needed]}
    - {send: task.unblocked, to: ./task/cto}
    - expect: {meta: {needs_person: null, needs: []}, outputs: [{output: person_released, data: {outcome: cleared}}]}
    - {send: task.blocked, to: ./task/cfo, data: {reason: No figures}}
    - wait: 2h
      expect: {meta: {needs_person: null}, outputs: [{output: person_released, data: {outcome: withdrawn}}, brief]}

  An answer that is taken back no longer counts:
    - *convened
    - *cto_says_go
    - {send: task.reopened, to: ./task/cto}
    - expect: {state: asking, meta: {verdicts: {}}}
    - *cto_says_go
    - {send: output.received, to: ./task/cto, data: {amended: true, role_output: {role: cto, verdict: blocked}}}
    - expect: {state: asking, meta: {verdicts: {}, needs_person: blocker}}

  A call for the brief waits for the first answer:
    - *convened
    - {send: council.closed, expect: {state: asking, snapshots: []}}
    - *cto_says_go
    - expect: {snapshots: [gathering, incomplete], reason: closed_early}

  Cancelling it cancels its tasks, and gives no brief:
    - *convened
    - {send: council.cancelled, expect: {state: cancelled, outputs: []}}
    - expect: {agent: ./task/cto, state: cancelled}

  It can be cancelled before it is convened:
    - {send: council.cancelled, data: {reason: Not now}, expect: {state: cancelled, note: Not now}}

  With no roles it ends at once:
    - send: council.convened
      data: {question: "Launch?", roles: []}
      expect: {state: incomplete, outputs: [brief]}
