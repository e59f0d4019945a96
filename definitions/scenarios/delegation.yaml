machine: delegation

# `&name` marks a step or a value, and `*name` repeats it.
scenarios:

  # Choosing a mode

  With no flag the orchestrator does it alone:
    - expect: {state: new, meta: {mode: null}}
    - send: task.requested
      data: {title: File these notes}
      expect:
        state: dispatched
        reason: mode_chosen
        meta: {mode: orchestrator}
        outputs: [{output: dispatch, data: {mode: orchestrator, on_board: false}}]

  A point of view needs only a role card:
    - send: task.requested
      data: {title: Is this price sane?, role: cfo, perspective: true}
      expect: {meta: {mode: role_card, role: cfo}}

  Parallel reasoning goes to a child, with its packet:
    - &to_a_child
      send: task.requested
      data:
        title: Compare two queues
        perspective: true
        parallel: true
        packet: {goal: Pick a queue., context: One host., role: cto, expected_output: A choice.}
      expect:
        state: dispatched
        outputs: [{output: dispatch, data: {mode: delegate_task, packet: {role: cto}}}]

  A child is not dispatched without a full packet:
    - send: task.requested
      data: {title: Compare two queues, parallel: true, packet: {goal: Pick a queue., role: " "}}
      expect:
        state: needs_packet
        note: "...context is missing; role: it is empty; expected_output is missing"
        outputs: []
    - *to_a_child

  Durable work goes on the board, even if it is parallel:
    - &on_the_board
      send: task.requested
      data: {title: Review the storage design, role: cto, parallel: true, durable: true}
      expect: {outputs: [{output: dispatch, data: {mode: kanban, on_board: true}}]}

  A role's own memory needs a live profile, which the board can carry:
    - send: task.requested
      data: {title: Review the quarter, role_memory: true, audit: true}
      expect: {meta: {mode: live_profile, on_board: true}}

  A role that is only a card gets no work as a live profile:
    - send: task.requested
      data: {title: Review the quarter, role: cfo, role_memory: true, role_is_live: false}
      expect:
        outputs:
          - {output: dispatch, data: {mode: role_card}}
          - {output: needs_profile, data: {role: cfo}}

  A live role that is asked only for a point of view is still played as a card:
    - send: task.requested
      data: {title: Is this sane?, role: cto, perspective: true, role_is_live: true}
      expect: {outputs: [{output: dispatch, data: {mode: role_card}}]}

  A task is sent once:
    - *on_the_board
    - {send: task.requested, data: {title: Again}, expect: {meta: {mode: kanban}, outputs: []}}

  A task that someone else sent is followed, and not sent again:
    - send: task.found
      data: {title: Launch, on_board: true}
      expect: {state: dispatched, reason: already_sent, meta: {mode: kanban}, outputs: []}

  # Claims

  An interruption loses a child:
    - *to_a_child
    - &claim {send: task.claimed, expect: in_progress}
    - {send: task.interrupted, data: {reason: The session closed}, expect: lost}
    - *on_the_board

  A task on the board survives an interruption:
    - *on_the_board
    - *claim
    - send: task.interrupted
      expect: {state: dispatched, reason: interrupted, meta: {interruptions: 1}}
    - {wait: 1h, expect: {snapshots: []}}
    - *claim

  A claim that goes silent has a deadline:
    - *on_the_board
    - *claim
    - {wait: 14m, expect: in_progress}
    - {send: task.commented, data: {author: cto, text: Still reading}}
    - {wait: 14m, expect: in_progress}
    - *claim
    - {wait: 15m, expect: {state: stalled, reason: claim_expired}}
    - {send: task.progressed, data: {expires_in: 1m}, expect: in_progress}
    - {wait: 1m, expect: stalled}

  A task that nobody takes is unclaimed, until someone does:
    - *on_the_board
    - {wait: 119m, expect: dispatched}
    - wait: 1m
      expect:
        state: unclaimed
        note: "cto has not claimed it in 2h: Review the storage design"
        outputs: [{output: unclaimed, data: {role: cto}}]
    - *claim
    - {send: task.interrupted, expect: dispatched}
    - {wait: 2h, expect: unclaimed}

  A task that should not have been released says so:
    - *on_the_board
    - {send: task.deferred}
    - {send: task.released, data: {warning: Nobody approved it}}
    - {send: task.claimed, expect: {note: Nobody approved it, meta: {flagged: Nobody approved it}}}

  A task released by a parent that did not say go is flagged:
    - *on_the_board
    - {send: task.deferred, data: {reason: Waits for the legal check}, expect: waiting}
    - send: task.flagged
      data: {parent: legal-check, verdict: no_go}
      expect: {outputs: [{output: flag, data: {parent: legal-check}}]}
    - send: task.released
      expect: {state: dispatched, note: "Released by legal-check, whose verdict was no_go"}

  # Reviews

  A review is no interruption, and may send the work back:
    - *on_the_board
    - *claim
    - &to_review
      send: review.requested
      data: {reason: Ready to read}
      expect: {state: in_review, note: Ready to read, outputs: [{output: in_review}]}
    - {wait: 1d, expect: in_review}
    - {send: task.claimed, data: {by: qa}, expect: {state: in_review, meta: {role: qa}}}
    - send: review.returned
      data: {reason: No test}
      expect: {state: dispatched, reason: changes_requested, note: No test, meta: {interruptions: 0}}

  A reviewer's claim has a deadline too:
    - *on_the_board
    - {send: output.received, expect: needs_handoff}
    - *to_review
    - {send: task.claimed}
    - {wait: 15m, expect: {state: stalled, reason: claim_expired, outputs: [{output: stalled}]}}
    - {send: task.progressed, expect: in_review}
    - {send: task.interrupted}
    - {wait: 1h, expect: {state: in_review, meta: {interruptions: 1}}}
    - {send: output.received, data: {role_output: {role: qa, verdict: go}}, expect: accepted}

  # Verdicts

  Go is accepted, and stays so:
    - *on_the_board
    - *claim
    - &go
      send: output.received
      data: {role_output: {role: cto, verdict: go, summary: SQLite is enough.}}
      expect:
        state: accepted
        reason: verdict_go
        note: SQLite is enough.
        snapshots: [accepted]
        outputs: [{output: accepted, data: {role: cto, note: SQLite is enough.}}]
    - send: output.received
      data: {role_output: &no_go {role: cto, verdict: NO-GO}}
      expect: {state: accepted, meta: {verdict: go}}
    - {send: task.cancelled, expect: accepted}

  No go is rejected:
    - *on_the_board
    - {send: output.received, data: {role_output: *no_go}, expect: rejected}

  An amended envelope is judged again:
    - *on_the_board
    - *go
    - {send: output.received, data: {role_output: *no_go, amended: true}, expect: rejected}

  A decided task can be reopened:
    - *on_the_board
    - *go
    - {send: task.reopened, expect: {state: dispatched, reason: reopened}}
    - {send: output.received, expect: needs_handoff}
    - {send: task.blocked, data: {reason: Its notes are lost}, expect: blocked}

  Done is not a verdict:
    - *on_the_board
    - send: output.received
      data: {role_output: "All done, and it looks great!"}
      expect: {state: needs_handoff, reason: envelope_invalid, meta: {verdict: null}}
    - send: output.received
      data: {role_output: {verdict: maybe}}
      expect: {state: needs_handoff, note: "role is missing; verdict: 'maybe' is not one of ..."}
    - *go

  Another task's envelope decides nothing:
    - *on_the_board
    - send: output.received
      data: {task_id: t2, role_output: &for_t1 {role: cto, verdict: go, task_id: t1}}
      expect: {state: needs_handoff, note: "task_id: it names 't1', but this task is 't2'"}
    - {send: output.received, data: {task_id: t1, role_output: *for_t1}, expect: accepted}

  Refining has three rounds, and then it escalates:
    - *on_the_board
    - send: output.received
      data: &refine {role_output: {role: cto, verdict: refine}}
      expect: {state: refining, note: Round 1 of 3}
    - *claim
    - {send: output.received, data: *refine, expect: {state: refining, note: Round 2 of 3}}
    - {send: output.received, data: *refine, expect: {state: refining, note: Round 3 of 3}}
    - send: output.received
      data: *refine
      expect: {state: escalated, outputs: [{output: escalate, data: {to: owner}}, person_needed]}
    - send: escalation.answered
      data: {answer: Leave out the search.}
      expect: {state: dispatched, reason: answered, meta: {rounds: 0}}

  # Blocks and escalations

  Only an explicit event ends a block, and loops are counted:
    - *on_the_board
    - send: task.blocked
      data: {reason: No access}
      expect:
        state: blocked
        note: No access
        meta: {needs_person: blocker}
        outputs: [{output: blocked, data: {note: No access}}, {output: person_needed, data: {kind: blocker}}]
    - {send: task.released}
    - {send: task.claimed}
    - {send: task.interrupted}
    - {wait: 30d, expect: {state: blocked, note: No access, meta: {blocks: 1, loops: 2}}}
    - {send: task.unblocked, expect: {state: dispatched, reason: unblocked}}
    - send: output.received
      data: {role_output: {role: cto, verdict: blocked, summary: Still no access.}}
      expect: {state: blocked, note: Still no access., meta: {blocks: 2}}
    - {send: task.cancelled, expect: cancelled}

  A go that changes the budget waits for the owner:
    - *on_the_board
    - &over_budget
      send: output.received
      data:
        role_output:
          role: cto
          verdict: go
          escalation: {needed: true, target: budget, decision_needed: Pay for a second host?}
      expect:
        state: escalated
        reason: owner_decision
        note: "For the owner: Pay for a second host?"
        meta: {escalated_to: owner}
    - {send: output.received, data: {role_output: {role: cto, verdict: go}}}
    - {send: task.unblocked}
    - {wait: 30d, expect: escalated}
    - send: escalation.answered
      data: {answer: Go ahead.}
      expect: {state: accepted, note: "Told to proceed: Go ahead.", meta: {escalated_to: null}}

  A child that is interrupted between rounds is lost:
    - {send: task.found, data: {title: Review}}
    - {send: output.received, data: {role_output: {role: cto, verdict: refine}}, expect: refining}
    - {send: task.interrupted, expect: lost}

  The owner may say no:
    - *on_the_board
    - *over_budget
    - send: escalation.answered
      data: {proceed: false, answer: Not this year.}
      expect:
        state: rejected
        reason: declined
        note: Not this year.
        outputs: [{output: rejected, data: {note: Not this year.}}, {output: person_released, data: {outcome: denied}}]

  The owner keeps a budget matter, whatever its target:
    - *on_the_board
    - send: output.received
      data: &to_athena
        role_output: {role: cto, verdict: go, escalation: {target: Athena, reason: Raise the budget?}}
      expect: {state: escalated, reason: owner_decision}

  An owner may hand a topic to the orchestrator:
    params: {orchestrator_topics: [budget]}
    steps:
      - *on_the_board
      - {send: output.received, data: *to_athena, expect: {reason: orchestrator_decision}}

  The orchestrator is asked by topic or by name, and the owner about anything else:
    params: {orchestrator: Juno}
    steps:
      - *on_the_board
      - send: output.received
        data:
          role_output: {role: cto, verdict: blocked, escalation: {needed: true, target: Artifact-shape}}
        expect: &for_juno
          reason: orchestrator_decision
          outputs: [{output: escalate, data: {to: orchestrator, name: Juno}}]
      - &answer {send: escalation.answered, expect: dispatched}
      - send: output.received
        data: {role_output: {role: cto, verdict: blocked, escalation: {needed: true, target: juno}}}
        expect: *for_juno
      - *answer
      - send: output.received
        data: {role_output: {role: cto, verdict: blocked, escalation: {needed: true, target: hr}}}
        expect: {reason: owner_decision}

  A need ends when its task is cancelled:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - send: task.blocked
      data: {reason: No access}
      expect: {meta: {needs_person_note: "Plan is blocked: No access"}}
    - send: task.cancelled
      expect: {meta: {needs_person: null}, outputs: [cancelled, {output: person_released, data: {outcome: withdrawn}}]}

  # Workers

  A crash loop needs a person, and a result still ends it:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - *claim
    - &crash {send: task.interrupted, data: {reason: Out of memory}}
    - *claim
    - *crash
    - {send: task.claimed, expect: {meta: {needs_person: null}}}
    - <<: *crash
      expect:
        state: dispatched
        outputs: [{output: person_needed, data: {kind: error, note: "Plan was interrupted 3 times in a row: Out of memory"}}]
    - *claim
    - {<<: *crash, expect: {outputs: [], meta: {needs_person: error}}}
    - send: output.received
      data: {role_output: {role: cto, verdict: go}}
      expect: {state: accepted, outputs: [accepted, person_released]}

  A replaced worker can no longer move the task:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {send: task.interrupted, data: {by: analyst}, expect: in_progress}
    - {send: task.blocked, data: {by: analyst, reason: Lost}, expect: in_progress}
    - {send: output.received, data: {by: analyst, role_output: {role: cto, verdict: no_go}}, expect: in_progress}
    - {send: output.received, data: {role_output: {role: Analyst, verdict: no_go}}, expect: in_progress}
    - {send: output.received, data: {by: auditor, role_output: {role: analyst, verdict: go}}, expect: accepted}

  An envelope that repeats the requested role does not name its sender:
    - {send: task.requested, data: {title: Plan, role: analyst, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - send: output.received
      data: {role_output: {role: analyst, verdict: go}}
      expect:
        state: needs_handoff
        note: It may be from a worker who was replaced; send it again with `by`
        outputs: [needs_handoff]
    - {send: output.received, data: {by: auditor, role_output: {role: analyst, verdict: go}}, expect: accepted}

  An envelope that names the new worker needs no by:
    - {send: task.requested, data: {title: Plan, role: analyst, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {send: output.received, data: {role_output: {role: Auditor, verdict: go}}, expect: accepted}

  A worker that nobody has replaced may answer late:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - *crash
    - {send: output.received, data: {by: analyst, role_output: {role: analyst, verdict: go}}, expect: accepted}

  A worker that handed something back is replaced too:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: output.received, data: {by: analyst, role_output: All done!}, expect: needs_handoff}
    - {send: task.claimed, data: {by: auditor}}
    - {send: output.received, data: {by: analyst, role_output: {role: cto, verdict: go}}, expect: in_progress}
    - {send: output.received, data: {by: auditor, role_output: {role: cto, verdict: no_go}}, expect: rejected}

  So is one whose task another claims while it is blocked:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.blocked, data: {by: analyst, reason: No access}}
    - {send: task.claimed, data: {by: auditor}, expect: blocked}
    - {send: task.unblocked}
    - {send: output.received, data: {by: analyst, role_output: {role: cto, verdict: go}}, expect: dispatched}

  A replaced worker's comment does not renew its successor's claim:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {wait: 15m, expect: stalled}
    - {send: task.commented, data: {author: analyst}, expect: stalled}
    - {send: task.commented, data: {author: auditor}, expect: in_progress}

  A second reviewer replaces the first:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: review.requested}
    - {send: task.claimed, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {send: output.received, data: {by: analyst, role_output: {role: cto, verdict: go}}, expect: in_review}

  A worker cannot pass its own work once a reviewer has it:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: review.requested, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {send: task.interrupted, data: {by: analyst}}
    - {send: task.claimed, data: {by: analyst}}
    - &passes_itself {send: output.received, data: {by: analyst, role_output: {role: cto, verdict: go}}}
    - {send: output.received, data: {role_output: {role: analyst, verdict: go}}, expect: in_review}
    - {send: output.received, data: {by: auditor, role_output: Looks wrong}, expect: needs_handoff}
    - *passes_itself
    - {send: output.received, data: {by: auditor, role_output: {role: cto, verdict: no_go}}, expect: rejected}
    - {send: output.received, data: {by: analyst, amended: true, role_output: {role: cto, verdict: go}}, expect: rejected}

  An amendment cannot overturn a no, until the task is reopened:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: output.received, data: {role_output: {role: cto, verdict: go, escalation: {reason: budget}}}}
    - {send: escalation.answered, data: {proceed: false}}
    - {send: output.received, data: &amendment {amended: true, role_output: {role: cto, verdict: go}}, expect: rejected}
    - {send: task.reopened, expect: {outputs: [reopened]}}
    - {send: output.received, data: {role_output: {role: cto, verdict: no_go}}}
    - {send: output.received, data: *amendment, expect: accepted}

  A task that a review sends back is its worker's again:
    - {send: task.requested, data: {title: Plan, durable: true}}
    - {send: task.claimed, data: {by: analyst}}
    - {send: review.requested, data: {by: analyst}}
    - {send: task.claimed, data: {by: auditor}}
    - {send: output.received, data: {by: auditor, role_output: {role: cto, verdict: refine}}}
    - {send: review.requested, data: {by: analyst}, expect: in_review}
    - {send: task.claimed, data: {by: auditor}}
    - {send: review.returned}
    - {send: output.received, data: {role_output: {role: cto, verdict: go}}, expect: accepted}
