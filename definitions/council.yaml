machine: council
kind: council
description: One question, put to several roles, and the brief that comes of their answers.

# Each role gets a task of its own: a child that runs the delegation machine, named
# COUNCIL/task/ROLE. The host carries out each task's `dispatch`, and sends what the role does to
# that name. The council only counts the outcomes.

reasons:
  unknown: Nothing has been asked yet.
  convened: The question has gone to every role.
  first_answer: A role has answered.
  all_answered: Every role has answered.
  quorum_met: Enough roles have answered.
  roles_missing: Every role that is left has answered.
  deadline_passed: The time to answer has run out.
  closed_early: Someone called for the brief.
  cancelled: It is no longer wanted.

public:
  new: {description: Not yet convened., color: "#57606a", glyph: ○}
  asking: {description: No role has answered yet., color: "#0969da", glyph: ▷}
  gathering: {description: Some roles have answered., color: "#1b7c83", glyph: ◐}
  agreed: {description: "Enough roles answered, and all said go.", color: "#1a7f37", glyph: ✓}
  held: {description: A role said no_go., color: "#cf222e", glyph: ×}
  incomplete: {description: Too few roles answered., color: "#9a6700", glyph: ◌}
  cancelled: {description: No longer wanted., color: "#57606a", glyph: –}

meta:
  question: "{question}"
  verdicts: "{verdicts}"
  missing: "{missing}"
  needs_person: "{announced}"       # that of the task which has needed a person longest
  needs_person_id: "{None if announced is None else './task/' + announced_role}"
  needs_person_note: "{None if announced is None else need_notes.get(announced_role)}"
  needs: "{[] if announced is None else need_notes.values()}"

params:
  deadline: 2h              # unless the event gives its own
  retries: {type: int, default: 1, min: 0}      # how often a role that is lost is asked again
  expected_output: A verdict on the question, with its reasons.

enums:
  Verdict: [go, no_go]
  Outcome: [approved, denied, answered, cleared, withdrawn]

events:
  council.convened:
    question: str
    roles: "list[str]"
    context: "str?"         # what a role needs to know beyond the question
    quorum: {type: "int?", min: 1}      # this many answers are enough; by default, all
    deadline: "duration?"
    durable: {type: bool, default: false}       # the tasks go on the board
  council.closed: {}        # brief now, or as soon as there is an answer to brief on
  council.cancelled: {reason: "str?"}

outputs:
  brief:
    question: str
    standing: str           # one line, such as "Held: no_go from legal; go from cto"
    verdict: "Verdict?"     # the most cautious one; null if that is go, but from too few roles
    verdicts: "map[str, Verdict]"
    summaries: "map[str, str]"
    missing: "list[str]"
  person_needed: {kind: str, note: str}
  person_released: {kind: str, outcome: Outcome}

vars:
  question: str
  context: str
  roles: set
  quorum: int
  allowed: duration
  durable: bool
  verdicts: "map[str, Verdict]"
  summaries: "map[str, str]"
  losses: "map[str, int]"
  given_up: set
  need_kinds: "map[str, str]"       # by role, for each task that needs a person
  need_notes: "map[str, str]"
  announced: {type: "str?", description: what the host was last told that a person is needed for}
  announced_role: str
  outcome: {type: Outcome, initial: cleared}

let:
  missing:
    value: "[role for role in roles if role not in verdicts]"
    description: some role has not answered
  awaited:
    value: "[role for role in missing if role not in given_up]"
    description: an answer can still come
  in_favour: "[role for role in roles if verdicts.get(role) == 'go']"
  against: "[role for role in roles if verdicts.get(role) == 'no_go']"
  is_quorate: {value: len(verdicts) >= quorum and len(verdicts) > 0, description: enough roles have answered}
  need_changed:
    value: need_kinds.get(announced_role) != announced or announced is None and len(need_kinds) > 0
    description: the task that needs a person first is not the one last told of

initial: {to: new, reason: unknown}

states:
  new:
    transitions:
      - on: council.convened
        to: sitting
        reason: convened
        do:
          - question = event.question
          - context = event.context or event.question
          - {for_each: "[role for role in event.roles if role]", do: [roles.add(item)]}
          - quorum = min(default(event.quorum, len(roles)), len(roles))
          - allowed = default(event.deadline, deadline)
          - durable = event.durable
      - {on: council.cancelled, to: cancelled, note: "{event.reason}"}

  sitting:
    description: Leaving it cancels the tasks that are not decided.
    invoke:
      id: task
      machine: delegation
      for_each: roles
      start:
        event: task.requested
        data: &request
          title: "{question}"
          role: "{item}"
          parallel: true
          durable: "{durable}"
          packet:
            goal: "{question}"
            context: "{context}"
            role: "{item}"
            expected_output: "{expected_output}"
      cancel: {event: task.cancelled, data: {reason: The council has ended}}
    exit:
      - if: announced is not None
        do: [{emit: person_released, data: {kind: "{announced}", outcome: "{'withdrawn' if need_kinds else outcome}"}}]
      - announced = None
    transitions:
      - {when: is_quorate and not missing, to: briefed, reason: all_answered}
      - {when: is_quorate, to: briefed, reason: quorum_met}
      - {when: not awaited, to: briefed, reason: roles_missing}
      - {after: allowed, to: briefed, reason: deadline_passed}
      - {on: council.closed, to: briefed, reason: closed_early}
      - {on: council.cancelled, to: cancelled, note: "{event.reason}"}
      - on: task.lost
        when: losses.get(event.item, 0) < retries
        description: The role is asked again.
        do:
          - losses[event.item] = losses.get(event.item, 0) + 1
          - for_each: "[event.item]"
            do: [{send: task.requested, to: "./task/{item}", data: *request}]
      - on: [task.lost, task.cancelled]
        description: The council goes on without the role.
        do: [given_up.add(event.item)]
      - when: need_changed
        description: The host is told of the first task that needs a person, and when none does.
        do:
          - if: need_kinds
            do:
              - announced_role = need_kinds.keys()[0]
              - announced = need_kinds[announced_role]
              - emit: person_needed
                data: {kind: "{need_kinds[announced_role]}", note: "{need_notes[announced_role]}"}
            else:
              - {emit: person_released, data: {kind: "{default(announced, '')}", outcome: "{outcome}"}}
              - announced = None
    states:
      asking:
        reason: convened
        note: "{question}"
        defer: [council.closed]
        transitions:
          - {when: len(verdicts) > 0, to: gathering}
      gathering:
        reason: first_answer
        note: "Waiting for {awaited}"
        transitions:
          - {when: len(verdicts) == 0, to: asking}

  briefed:
    type: final
    shows:
      cases:
        - {when: against, then: held}
        - {when: is_quorate, then: agreed}
        - {then: incomplete}
    note: &standing
      cases:
        - {when: against and in_favour, then: "Held: no_go from {against}; go from {in_favour}"}
        - {when: against, then: "Held: no_go from {against}"}
        - {when: is_quorate, then: "Agreed: go from {in_favour}"}
        - {when: in_favour, then: "Incomplete: go from {in_favour}; nothing from {missing}"}
        - {then: "Incomplete: no role answered"}
    entry:
      - emit: brief
        data:
          question: "{question}"
          standing: *standing
          verdict:
            cases:
              - {when: against, then: no_go}
              - {when: is_quorate, then: go}
              - {then: null}
          verdicts: "{verdicts}"
          summaries: "{summaries}"
          missing: "{missing}"

  cancelled: {type: final, reason: cancelled}

record:
  - {on: task.accepted, do: ["verdicts[event.item] = 'go'"]}
  - {on: task.rejected, do: ["verdicts[event.item] = 'no_go'"]}
  - {on: [task.accepted, task.rejected], do: ["summaries[event.item] = default(event.note, '')"]}
  - on: [task.reopened, task.refining, task.needs_handoff, task.blocked, task.escalate]
    description: A task that is reopened or amended has taken its answer back.
    do: [verdicts.discard(event.item), summaries.discard(event.item)]
  - on: task.person_needed
    do: ["need_kinds[event.item] = event.kind", "need_notes[event.item] = event.item + ': ' + event.note"]
  - on: [task.person_released, task.accepted, task.rejected]
    description: A verdict is heard before its task's release, and may end the council.
    when: event.item in need_kinds
    do:
      - outcome = default(event.outcome, 'answered' if need_kinds[event.item] == 'answer' else 'cleared')
      - need_kinds.discard(event.item)
      - need_notes.discard(event.item)

properties:
  agreed_only_with_a_quorum_and_no_objection:
    description: The brief says go only if enough roles answered, and none said no_go.
    when: emitted('brief', output.verdict == 'go')
    always: len(verdicts) >= quorum and not against
    over: &sitting [council.convened, council.closed, task.accepted, task.rejected, task.lost]
    samples: &two_roles
      question: q
      context: null
      roles: [[a, b]]
      quorum: [null, 1, 2]
      deadline: null
      durable: false
      item: [a, b]

  every_council_can_end:
    description: Whatever the roles do, there is a brief in the end, unless the council is cancelled.
    always_reachable: active('briefed') or active('cancelled')
    over: *sitting
    samples: *two_roles
