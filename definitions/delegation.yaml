machine: delegation
kind: delegation
description: One task, from the choice of who does it to a verdict.

# How to read this file
#
#   1. Words      the states that people see, and the reasons
#   2. Settings   names, topics and limits
#   3. Events     what the host tells us, and what we tell it
#   4. Memory     what we remember, and the questions that we ask of that
#   5. Moves      the legal transitions
#   6. Facts      how each event changes the memory
#   7. Promises   what must stay true, however the rest is edited
#
# Only a valid envelope decides a task. That the runtime calls it "done" decides nothing.
# The brief, and the office's view of a board, run this machine to learn who must decide what.
# `&name` marks a value, and `*name` repeats it.

# ---------------------------------------------------------------------------------------- 1. Words

reasons:
  unknown: Nothing has been asked yet.
  mode_chosen: The lightest mode that meets every flag was chosen.
  already_sent: Someone else dispatched it, and we follow.
  packet_incomplete: A child with no context cannot start from this packet.
  dependency_wait: It waits for other tasks, or for its time.
  released: What it waited for is over.
  nobody_claimed: It has been ready for too long.
  claimed: Someone is working on it.
  claim_expired: Its worker has gone silent.
  interrupted: Its worker stopped without a result.
  cannot_proceed: The role needs someone to step in.
  unblocked: Someone lifted the block.
  review_requested: Its role has handed it to a reviewer.
  changes_requested: Its reviewer has sent it back.
  output_received: Something came back.
  envelope_invalid: What came back is not a valid envelope.
  verdict_go: The role said go.
  verdict_no_go: The role said no_go.
  verdict_refine: The role wants more evidence, or a tighter scope.
  owner_decision: The owner has to decide.
  orchestrator_decision: The orchestrator has to decide.
  answered: The escalation was answered.
  declined: The answer to the escalation was no.
  reopened: It is to be done again.
  cancelled: It is no longer wanted.

public:
  new: {description: Not yet requested., color: "#57606a", glyph: ○}
  needs_packet: {description: Held back until its packet is full., color: "#9a6700", glyph: ◌}
  lost: {description: Interrupted in a mode that cannot resume., color: "#cf222e", glyph: ∅}
  waiting: {description: Not yet free to start., color: "#9a6700", glyph: ◔}
  dispatched: {description: Ready for its role to take., color: "#0969da", glyph: ▷}
  unclaimed: {description: "Ready, but nobody has taken it in time.", color: "#7d4e00", glyph: ▹}
  in_progress: {description: Being worked on., color: "#1a7f37", glyph: ●}
  stalled: {description: "Claimed, but silent past its deadline.", color: "#7d4e00", glyph: ▽}
  in_review: {description: "With a reviewer, or waiting for one.", color: "#0969da", glyph: ◎}
  refining: {description: Back with the role for another round., color: "#1b7c83", glyph: ◐}
  needs_handoff: {description: Ended without a valid envelope., color: "#bf3989", glyph: ◇}
  blocked: {description: Cannot go on until someone steps in., color: "#bc4c00", glyph: ■}
  escalated: {description: Waits for a decision., color: "#8250df", glyph: ▲}
  accepted: {description: A valid envelope said go., color: "#1a7f37", glyph: ✓}
  rejected: {description: "The verdict, or the answer, was no.", color: "#cf222e", glyph: ×}
  cancelled: {description: No longer wanted., color: "#57606a", glyph: –}

meta:
  title: "{title}"
  role: "{role}"
  mode: "{None if active('new') else mode}"
  on_board: "{on_board}"
  verdict: "{verdict}"
  escalated_to: null        # owner or orchestrator
  rounds: "{rounds}"
  blocks: "{blocks}"
  loops: "{loops}"
  interruptions: "{interruptions}"
  flagged: "{flagged}"
  needs_person: "{need}"    # blocker, answer or error
  needs_person_note: "{None if need is None else announced_note}"

# ------------------------------------------------------------------------------------- 2. Settings

params:
  orchestrator: Athena
  owner: the owner
  # An escalation with one of these as its target goes to the orchestrator, and any other to the
  # owner. Case, spaces and hyphens do not matter.
  orchestrator_topics: [orchestrator, routing, context, workspace ownership, artifact shape]
  # An escalation that speaks of one of these goes to the owner, whatever its target.
  # Both lists are also written into the instruction that a role is given.
  owner_topics:
    - budget
    - spend
    - spending
    - strategy
    - strategic
    - permission
    - public exposure
    - risk appetite
    - long-term direction
  refine_rounds: {type: int, default: 3, min: 0}    # one more `refine` than this escalates
  crash_limit: {type: int, default: 3, min: 1}      # this many interruptions in a row need a person
  claim_time: 15m           # a claim lasts this long after the last sign of life
  unclaimed_after: 2h       # a task that has been ready this long shows as unclaimed

enums:
  Mode: [orchestrator, role_card, delegate_task, kanban, live_profile]
  Verdict: [go, no_go, refine, blocked]
  Decider: [owner, orchestrator]
  Outcome: [approved, denied, answered, cleared, withdrawn]

types:
  Reading:                  # what an envelope says; with faults, it has no verdict
    verdict: "Verdict?"
    remark: {type: str, default: ""}
    question: {type: str, default: ""}
    target: "str?"

functions:
  read_role_output: {args: {written: "json?"}, returns: Reading}
  envelope_role: {args: {written: "json?"}, returns: "str?"}
  packet_faults: {args: {written: "json?"}, returns: str}
  is_one_of: {args: {name: "str?", names: "list[str]"}, returns: bool}
  escalates_about:
    description: Whether its escalation speaks of one of `topics` that is not among `but_not`.
    args: {written: "json?", topics: "list[str]", but_not: "list[str]"}
    returns: bool
  task_id_fault:
    description: Says so if it is a valid envelope that names another task. Otherwise it is empty.
    args: {written: "json?", task: "str?"}
    returns: str

# --------------------------------------------------------------------------------------- 3. Events

events:
  task.requested:
    title: str
    role: "str?"
    packet: "json?"
    perspective: &flag {type: bool, default: false}     # needs a role's point of view
    parallel: *flag         # short reasoning, beside other work
    durable: *flag          # must survive a restart
    multi_role: *flag       # crosses roles
    human_input: *flag      # may need a person
    audit: *flag            # needs a trail
    role_memory: *flag      # needs the role's own memory
    role_is_live: "bool?"   # `meta.live` of the role's own machine, if the host runs that
  task.found: {title: str, role: "str?", on_board: *flag}   # someone else dispatched it
  task.listed: {board: str}     # which board it was read from
  task.assigned: {role: "str?"}
  task.deferred: {reason: "str?"}
  task.released: {warning: "str?"}      # with a warning if it should not have been
  task.flagged: {parent: str, verdict: str}     # released by a parent that did not say go

  # `by` names the worker. Once another has claimed the task, news from the earlier one is ignored.
  task.claimed: {by: "str?", expires_in: "duration?"}
  task.progressed: {by: "str?", expires_in: "duration?"}
  task.commented: {author: "str?", text: "str?"}
  task.interrupted: {by: "str?", reason: "str?"}
  task.blocked: {by: "str?", reason: str}
  task.unblocked: {reason: "str?"}
  task.reopened: {}
  task.cancelled: {reason: "str?"}

  review.requested: {by: "str?", reason: "str?"}
  review.returned: {reason: "str?"}     # a review that passes ends with `output.received`

  output.received:
    role_output: "json?"
    by: "str?"              # without it, the envelope's `role` is taken for the sender
    amended: *flag          # it replaces the last one
    task_id: "str?"         # this task's id, which the envelope's own must not contradict
  escalation.answered:      # `proceed` decides. The words of `answer` are only shown.
    answer: "str?"
    proceed: {type: bool, default: true}

outputs:
  dispatch: {mode: Mode, on_board: bool, title: str, role: "str?", packet: "json?"}
  escalate: {to: Decider, name: str, question: str}
  flag: {parent: str, verdict: str}
  needs_profile: {role: "str?"}     # a task wanted the memory of a role that is only a card
  person_needed: {kind: str, note: str}
  person_released: {kind: str, outcome: Outcome}

  # Each outcome is told under the name of its state. `reopened` takes one back.
  accepted: &outcome {title: "str?", role: "str?", note: "str?"}
  rejected: *outcome
  refining: *outcome
  needs_handoff: *outcome
  in_review: *outcome
  blocked: *outcome
  stalled: *outcome
  unclaimed: *outcome
  lost: *outcome
  cancelled: *outcome
  reopened: *outcome

# --------------------------------------------------------------------------------------- 4. Memory

allow: [unused board]       # no rule reads it, but the board's follower does

vars:
  title: "str?"
  role: "str?"
  mode: {type: Mode, initial: orchestrator}
  on_board: bool
  board: "str?"
  lacking: str              # what is wrong with the packet

  overdue: {type: bool, description: it has been ready for too long}
  claim: {type: timer, description: "the worker's claim, which has lapsed when it is done"}
  asked_role: "str?"        # the role in the request, which any worker's envelope may repeat
  holder: "str?"            # the worker that claimed the work last
  reviewer: "str?"          # the one that claimed its review last
  replaced: {type: set, description: the workers from whom another worker or a reviewer has taken the task}
  crashes: int              # interruptions in a row, up to `crash_limit`
  grounds: "str?"           # the words that came with the latest news, for an outcome's note
  reading: {type: Reading, initial: {}}
  verdict: {type: "Verdict?", description: "the last envelope's verdict, if it was valid"}
  remark: str               # that envelope's summary, or its faults
  question: {type: str, description: the envelope asks someone to decide something}
  decider: {type: Decider, initial: owner}

  declined: bool            # the answer to its escalation was no

  rounds: int
  blocks: int
  loops: int                # times that it was made ready or claimed while it waited for a person
  interruptions: int
  flagged: "str?"

  announced: {type: "str?", description: what the host was last told that a person is needed for}
  announced_note: str
  outcome: {type: Outcome, initial: cleared}    # how the latest escalation was answered

let:
  by_a_child: {value: mode == 'delegate_task', description: a sub-agent does the work}
  underbriefed: {value: by_a_child and lacking != '', description: a sub-agent would get an incomplete packet}
  with_role: {value: active('underway') or active('returned'), description: its role has the task}
  need:
    description: why a person is needed, which is that it is blocked, is escalated to the owner or keeps being interrupted
    cases:
      - {when: active('blocked'), then: blocker}
      - {when: active('escalated') and decider == 'owner', then: answer}
      - {when: crashes >= crash_limit, then: error}
  need_note:
    cases:
      - {when: need == 'blocker', then: "{title} is blocked{': ' + grounds if grounds else ''}"}
      - {when: need == 'answer', then: "{title} needs a decision: {question}"}
      - {then: "{title} was interrupted {crashes} times in a row{': ' + grounds if grounds else ''}"}
  caption: flagged or title
  role_finished: {value: "verdict in ['go', 'no_go']", description: the role said go or no_go}
  out_of_rounds: verdict == 'refine' and rounds > refine_rounds
  decider_name: owner if decider == 'owner' else orchestrator

# ---------------------------------------------------------------------------------------- 5. Moves

initial: {to: new, reason: unknown}
transitions:
  - {on: task.cancelled, when: not active('decided'), to: cancelled, note: "{event.reason}"}
  - when: need != announced
    description: The host is told when a person is needed, and when no longer.
    do:
      - if: need is None
        do:
          - emit: person_released
            data: {kind: "{default(announced, '')}", outcome: "{outcome if announced == 'answer' else 'cleared'}"}
        else:
          - announced_note = need_note
          - {emit: person_needed, data: {kind: "{default(need, '')}", note: "{announced_note}"}}
      - announced = need

states:
  unsent:
    description: Nobody has it.
    transitions:
      - {on: task.requested, when: underbriefed, to: needs_packet}
      - on: task.requested
        to: dispatched
        reason: mode_chosen
        do:
          - emit: dispatch
            data:
              mode: "{mode}"
              on_board: "{on_board}"
              title: "{event.title}"
              role: "{role}"
              packet: "{event.packet}"
          - if: event.role_memory and not default(event.role_is_live, true)
            do: [{emit: needs_profile, data: {role: "{role}"}}]
      - {on: task.found, to: dispatched, reason: already_sent}
    states:
      new: {}
      needs_packet: {reason: packet_incomplete, note: "{lacking}"}
      lost:
        description: Request it again.
        reason: interrupted
        entry: [{emit: lost, data: &news {title: "{title}", role: "{role}", note: "{grounds}"}}]

  underway:
    description: With its role.
    transitions:
      - {on: task.claimed, to: in_progress}
      - {on: task.deferred, to: waiting, note: "{event.reason}"}
      - {on: task.interrupted, when: by_a_child, to: lost, note: "{event.reason}"}
      - {on: task.blocked, to: blocked, note: "{event.reason}"}
      - {on: output.received, to: judging}
      - &to_review {on: review.requested, to: in_review}
    states:
      dispatched:
        note: "{caption}"
        entry: [&back_to_its_worker "replaced.discard(default(holder, ''))"]
        exit: [overdue = false]
        transitions:
          - {after: unclaimed_after, do: [overdue = true]}
      waiting:
        reason: dependency_wait
        transitions:
          - {on: task.released, to: dispatched, reason: released}
      claimed:
        exit: [claim.stop()]
        transitions:
          - on: task.interrupted
            when: not by_a_child
            to: dispatched
            reason: interrupted
            note: "{event.reason}"
          - {on: task.claimed, description: A second claim only renews the first.}
        states:
          in_progress:
            reason: claimed
            note: "{caption}"
            transitions:
              - {when: claim.done, to: stalled}
          stalled:
            reason: claim_expired
            entry: [{emit: stalled, data: &silence {title: "{title}", role: "{role}"}}]
            transitions:
              - {when: claim.running, to: in_progress}
      under_review:
        description: A claim here is the reviewer's, and has a deadline like any other.
        entry: [{emit: in_review, data: *news}]
        exit: [claim.stop()]
        transitions:
          - {on: review.returned, to: dispatched, reason: changes_requested, note: "{event.reason}"}
          - {on: [task.claimed, review.requested], description: The review goes on.}
          - on: task.progressed
            when: claim.running or claim.done
            do: ["claim.start(default(event.expires_in, claim_time))"]
          - on: task.interrupted
            when: not by_a_child
            description: It waits for another reviewer.
            do: [claim.stop()]
        states:
          in_review:
            reason: review_requested
            note: "{grounds or caption}"
            transitions:
              - {when: claim.done, to: review_stalled}
          review_stalled:
            shows: stalled
            reason: claim_expired
            entry: [{emit: stalled, data: *silence}]
            transitions:
              - {when: not claim.done, to: in_review}

  judging:
    description: Passed through at once.
    reason: output_received
    allow: [not_public]
    transitions:
      - when: question
        to: escalated
        description: The envelope asks for a decision, or it is one refine more than refine_rounds.
      - {when: verdict == 'go', to: accepted}
      - {when: verdict == 'no_go', to: rejected}
      - {when: verdict == 'refine', to: refining}
      - {when: verdict == 'blocked', to: blocked, note: "{remark}"}
      - {when: verdict is None, to: needs_handoff}

  returned:
    description: Its role must hand back another envelope.
    transitions:
      - {on: output.received, to: judging}
      - {on: task.claimed, to: in_progress}
      - {on: task.blocked, to: blocked, note: "{event.reason}"}
      - {on: task.interrupted, when: by_a_child, to: lost, note: "{event.reason}"}
      - *to_review
    states:
      refining:
        reason: verdict_refine
        note: "Round {rounds} of {refine_rounds}{': ' + remark if remark else ''}"
        entry: [*back_to_its_worker, {emit: refining, data: *news}]
      needs_handoff:
        reason: envelope_invalid
        note: "{remark}"
        entry: [{emit: needs_handoff, data: *news}]

  blocked:
    description: Needs a person, and never times out.
    reason: cannot_proceed
    entry: [blocks += 1, {emit: blocked, data: *news}]
    transitions:
      - {on: task.unblocked, to: dispatched, reason: unblocked, note: "{event.reason}"}

  escalated:
    description: Needs an answer, and never times out.
    reason: "{'owner_decision' if decider == 'owner' else 'orchestrator_decision'}"
    note: "For {decider_name}: {question}"
    meta: {escalated_to: "{decider}"}
    entry:
      - {emit: escalate, data: {to: "{decider}", name: "{decider_name}", question: "{question}"}}
    exit: [question = '']
    transitions:
      - on: escalation.answered
        when: not event.proceed
        to: rejected
        reason: declined
        note: "{event.answer}"
        do: [declined = true]
      - on: escalation.answered
        when: role_finished
        to: judging
        reason: answered
        description: The role's verdict now stands.
      - on: escalation.answered
        to: dispatched
        reason: answered
        note: "{event.answer}"
        do: [rounds = 0]

  decided:
    note: "{remark}"
    transitions:
      - {on: output.received, when: event.amended, to: judging}
      - on: task.reopened
        to: dispatched
        reason: reopened
        do: [{emit: reopened, data: {title: "{title}", role: "{role}"}}]
    states:
      accepted: {reason: verdict_go, entry: [{emit: accepted, data: *news}]}
      rejected: {reason: verdict_no_go, entry: [{emit: rejected, data: *news}], exit: [declined = false]}

  cancelled:
    type: final
    reason: cancelled
    entry:
      - {emit: cancelled, data: *news}
      # Nothing runs after a final state's entry, so a need has to end here.
      - {if: announced is not None, do: [{emit: person_released, data: {kind: "{announced}", outcome: withdrawn}}]}
      - crashes = 0

overlays:
  left_waiting:
    description: It is still dispatched beneath, and a claim takes it as usual.
    covers: [dispatched]
    while: overdue
    shows: unclaimed
    reason: nobody_claimed
    note: "{role or 'Its role'} has not claimed it in {unclaimed_after}: {caption}"
    entry: [{emit: unclaimed, data: *silence}]

# ---------------------------------------------------------------------------------------- 6. Facts
#
# These run for every event, in order and whatever the state, before any move is chosen.

ignore:
  - on: [task.requested, task.found]
    when: not active('unsent')
    description: A task is sent once, and keeps its mode.
  - on: output.received
    when: not with_role and not (active('decided') and event.amended)
    description: No result is expected.
  - on: [task.progressed, task.interrupted, task.blocked, review.requested, output.received]
    when: >-
      event.by in replaced if event.by is not None else
      replaced and is_one_of(envelope_role(event.role_output), [name for name in replaced])
      and not is_one_of(envelope_role(event.role_output), [default(asked_role, '')])
    description: Another worker has taken the task over.
  - on: task.claimed
    when: active('under_review') and event.by is not None and event.by == holder and event.by in replaced
    description: Its worker cannot take the review from a reviewer.
  - on: [output.received, escalation.answered]
    when: active('rejected') and declined
    description: Neither an amendment nor a second answer overturns a no.

record:
  - on: task.requested
    description: Choose the lightest mode that meets every flag.
    do:
      - on_board = event.durable or event.multi_role or event.human_input or event.audit
      - assign: mode
        cases:
          - {when: "event.role_memory and default(event.role_is_live, true)", then: live_profile}
          - {when: on_board, then: kanban}
          - {when: event.parallel, then: delegate_task}
          - {when: event.perspective or event.role_memory, then: role_card}
          - {then: orchestrator}
      - lacking = packet_faults(event.packet)
  - on: task.found
    do: [on_board = event.on_board, "mode = 'kanban' if on_board else 'delegate_task'"]
  - {on: task.listed, do: [board = event.board]}
  - {on: [task.requested, task.found], do: [title = event.title, asked_role = event.role]}
  - {on: [task.requested, task.found, task.assigned], do: [role = event.role]}
  - on: task.flagged
    do:
      - "flagged = 'Released by ' + event.parent + ', whose verdict was ' + event.verdict"
      - {emit: flag, data: {parent: "{event.parent}", verdict: "{event.verdict}"}}
  - {on: task.released, when: event.warning, do: [flagged = event.warning]}

  # Signs of life
  - on: task.claimed
    when: with_role
    do:
      - claim.start(default(event.expires_in, claim_time))
      - role = default(event.by, role)
  - on: [task.claimed, task.assigned]
    description: >-
      A worker replaces the last worker. A reviewer replaces the last reviewer, and the worker until the task goes back.
      A worker that is given the task again may answer for it.
    do:
      - {if: event.role is not None, do: [replaced.discard(event.role)]}
      - if: event.by is not None and (with_role or active('blocked') or active('escalated'))
        do:
          - {if: holder is not None, do: [replaced.add(holder)]}
          - if: active('under_review')
            do:
              - {if: reviewer is not None, do: [replaced.add(reviewer)]}
              - reviewer = event.by
            else: [holder = event.by]
          - replaced.discard(event.by)
          - role = event.by
  - on: [task.progressed, task.commented]
    when: active('claimed')
    do:
      - if: not (event.author is not None and event.author in replaced)
        do: ["claim.start(default(event.expires_in, claim_time))"]
  - {on: task.interrupted, when: with_role, do: [interruptions += 1, "crashes = min(crashes + 1, crash_limit)"]}
  - on: [output.received, review.requested, task.blocked, task.unblocked]
    description: A worker got somewhere, or a person has stepped in.
    do: [crashes = 0]
  - on: [task.released, task.claimed]
    when: active('blocked') or active('escalated')
    do: [loops += 1]

  # Results
  - on: output.received
    do:
      - reading = read_role_output(event.role_output)
      - verdict = reading.verdict
      - remark = reading.remark
      - question = reading.question
      # A role cannot take a decision away from the owner by naming another target.
      - assign: decider
        cases:
          - {when: "escalates_about(event.role_output, owner_topics, orchestrator_topics)", then: owner}
          - {when: "is_one_of(reading.target, orchestrator_topics + [orchestrator])", then: orchestrator}
          - {then: owner}
  - on: output.received
    description: Another task's envelope is no envelope here.
    when: task_id_fault(event.role_output, event.task_id)
    do: [verdict = None, question = '', "remark = task_id_fault(event.role_output, event.task_id)"]
  - on: output.received
    description: After a take-over, an envelope counts only if it is known to be the new worker's.
    when: >-
      event.by is None and replaced
      and (role == asked_role or not is_one_of(envelope_role(event.role_output), [default(role, '')]))
    do:
      - verdict = None
      - question = ''
      - "remark = 'It may be from a worker who was replaced; send it again with `by`'"
  - on: output.received
    when: verdict == 'refine'
    do: ["rounds = max(rounds, 1) if event.amended else rounds + 1"]
  - on: output.received
    when: out_of_rounds and not question
    do:
      - "question = 'Still not settled after ' + str(refine_rounds) + ' rounds of refining'"
      - decider = 'owner'
  - on: escalation.answered
    when: active('escalated') and event.proceed and event.answer
    do: ["remark = 'Told to proceed: ' + event.answer"]

  # The words for an outcome
  - on: [task.blocked, task.interrupted, task.cancelled, review.requested]
    do: [grounds = event.reason]
  - on: [output.received, escalation.answered]
    do:
      - grounds = remark if default(event.proceed, true) else event.answer
      - outcome = 'approved' if default(event.proceed, true) else 'denied'

# ------------------------------------------------------------------------------------- 7. Promises
#
# `statemachine verify delegation` proves these, with the real envelope reader.

properties:
  accepted_only_with_a_valid_go:
    description: Nothing is accepted unless its last envelope was valid and said go.
    when: active('accepted')
    always: verdict == 'go' and not question
    over: &results
      - [task.found, task.claimed, task.interrupted, task.cancelled, output.received, escalation.answered]
      - [task.found, task.blocked, task.unblocked, task.released, task.reopened, output.received]
      - [task.found, task.claimed, task.blocked, review.requested, review.returned, output.received]
    samples: &few
      title: a
      role: null
      role_is_live: null
      warning: null
      task_id: null
      by: null
      expires_in: null
      answer: null
      task.blocked.reason: a
      reason: null
      packet: [null, {goal: a, context: a, role: a, expected_output: a}, {goal: a}]
      role_output:
        - null
        - All done!
        - {verdict: go}
        - {role: cto, verdict: go}
        - {role: cto, verdict: no_go}
        - {role: cto, verdict: refine}
        - {role: cto, verdict: blocked}
        - {role: cto, verdict: go, escalation: {needed: true, target: budget}}

  only_an_envelope_gives_a_verdict:
    description: The verdict changes only when an output arrives.
    except: output.received
    never: changed(verdict)
    over: *results
    samples: *few

  a_verdict_is_the_envelopes_own:
    description: An output that leads to acceptance is itself a valid go.
    on: output.received
    when: entered('accepted')
    always: read_role_output(event.role_output).verdict == 'go'
    over: *results
    samples: *few

  durable_work_goes_on_the_board:
    description: Durable work never goes by delegate_task.
    on: task.requested
    when: event.durable or event.multi_role or event.human_input or event.audit
    never: emitted('dispatch', output.mode == 'delegate_task' or not output.on_board)
    over: &requests [task.requested, task.interrupted]
    samples: *few

  no_child_without_a_packet:
    description: A delegate_task child is dispatched only with a full packet.
    on: task.requested
    when: emitted('dispatch', output.mode == 'delegate_task')
    never: packet_faults(event.packet)
    over: *requests
    samples: *few

  board_work_is_never_lost:
    description: A task on the board survives an interruption.
    never: active('lost') and on_board
    over: *requests
    samples: *few

  only_an_answer_ends_an_escalation:
    description: Only an explicit event ends an escalation.
    except: [escalation.answered, task.cancelled]
    never: left('escalated')
    over: *results
    samples: *few

  only_unblocking_ends_a_block:
    description: Only an explicit event ends a block.
    except: [task.unblocked, task.cancelled]
    never: left('blocked')
    over: *results
    samples: *few

  every_claim_has_a_deadline:
    description: A task is in progress only while its claim's timer runs.
    when: active('in_progress')
    always: claim.running
    over: *results
    samples: *few

  refining_ends:
    description: A task refines for no more rounds than the limit.
    when: active('refining')
    always: rounds <= refine_rounds
    over: *results
    samples: *few

  every_outcome_is_told:
    description: The host hears of each outcome, in the step that brings it about.
    when: changed(snapshot.state)
    never:
      - str(snapshot.state) == 'accepted' and not emitted('accepted')
      - str(snapshot.state) == 'rejected' and not emitted('rejected')
      - str(snapshot.state) == 'refining' and not emitted('refining')
      - str(snapshot.state) == 'needs_handoff' and not emitted('needs_handoff')
      - entered('under_review') and not emitted('in_review')
      - str(snapshot.state) == 'blocked' and not emitted('blocked')
      - str(snapshot.state) == 'escalated' and not emitted('escalate')
      - str(snapshot.state) == 'stalled' and not emitted('stalled')
      - str(snapshot.state) == 'unclaimed' and not emitted('unclaimed')
      - str(snapshot.state) == 'lost' and not emitted('lost')
      - str(snapshot.state) == 'cancelled' and not emitted('cancelled')
    over: *results
    samples: *few

  every_need_is_announced:
    description: A block or a question for the owner needs a person, and each change of that is an output.
    always:
      - not (active('blocked') or active('escalated') and decider == 'owner') or snapshot.meta.needs_person is not None
      - emitted('person_needed') == (changed(snapshot.meta.needs_person) and snapshot.meta.needs_person is not None)
      - emitted('person_released') == (changed(snapshot.meta.needs_person) and snapshot.meta.needs_person is None)
    over: *results
    samples: *few

  a_replaced_worker_decides_nothing:
    description: Once another worker has claimed the task, nothing from the earlier one moves it.
    on: [output.received, task.blocked, task.interrupted]
    when: event.by is not None and before(event.by in replaced)
    never: changed(snapshot.state) or changed(verdict)
    over: [task.found, task.claimed, task.blocked, task.interrupted, output.received]
    samples: {<<: *few, by: [a, b], role_output: [{role: cto, verdict: go}]}

  a_new_worker_replaces_the_last:
    description: Whether the last worker fell silent, was blocked or handed something back.
    on: task.claimed
    when: event.by is not None and active('in_progress')
    always: before(holder) is None or before(holder) == event.by or default(before(holder), '') in replaced
    over: [task.found, task.claimed, review.requested, review.returned, output.received]
    samples: {<<: *few, by: [a, b], role_output: [null, {role: cto, verdict: refine}]}

  a_result_of_unknown_origin_decides_nothing:
    description: After a take-over, a result with no `by` decides the task only if its envelope names the new worker.
    on: output.received
    when: event.by is None and replaced and entered('decided')
    always: role != asked_role and is_one_of(envelope_role(event.role_output), [default(role, '')])
    over: [task.found, task.claimed, output.received]
    samples: {<<: *few, by: [null, a, b], role_output: [{role: cto, verdict: go}, {role: b, verdict: go}]}

  the_owner_keeps_the_owners_matters:
    description: The orchestrator is never asked about one of the owner's topics.
    on: output.received
    when: escalates_about(event.role_output, owner_topics, orchestrator_topics)
    never: emitted('escalate', output.to == 'orchestrator')
    over: &envelopes [task.found, output.received]
    samples: &misdirected
      <<: *few
      task_id: [null, a]
      role_output:
        - {role: cto, verdict: go, task_id: a}
        - {role: cto, verdict: go, task_id: b}
        - {role: cto, verdict: go, escalation: {target: Athena, reason: Which folder?}}
        - {role: cto, verdict: no_go, escalation: {target: Athena, reason: Which folder?}}
        - {role: cto, verdict: go, escalation: {target: Athena, reason: It is over budget.}}

  no_verdict_from_another_tasks_envelope:
    description: An envelope that names another task decides nothing here.
    on: output.received
    when: task_id_fault(event.role_output, event.task_id)
    never: entered('decided')
    over: *envelopes
    samples: *misdirected

  no_work_for_a_profile_that_is_not_there:
    description: A role that its own machine calls a card is never sent work as a live profile.
    on: task.requested
    when: not default(event.role_is_live, true)
    never:
      - emitted('dispatch', output.mode == 'live_profile')
      - event.durable and emitted('dispatch', output.mode != 'kanban')
    over: [task.requested]
    samples: {<<: *few, role_is_live: false, multi_role: false, human_input: false, audit: false}
