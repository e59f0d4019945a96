machine: office
kind: office
description: What one agent in the office is doing, and why.

# How to read this file
#
#   1. Words      the ten states that people see, and the nine reasons
#   2. Numbers    every time and limit
#   3. Events     what the runtime tells us, what the host may ask, and what we tell the host
#   4. Memory     what we remember of it, and the questions that we ask of that
#   5. Moves      the legal transitions
#   6. Overlays   what can cover a state for a while
#   7. Facts      what is refused, and how each event changes the memory
#   8. Promises   what must stay true, however the rest is edited
#
# When several things are true, the first of these shows:
#
#   error > meeting > blocked > waiting > an override > a signal
#         > overloaded > recovering > degraded > focused > working > idle
#
# A stretch is unbroken time with at least one open run. A subrun is the run of a sub-agent.

# ---------------------------------------------------------------------------------------- 1. Words

reasons:
  task_active: A run is open.
  approval_pending: Someone has to approve a step or answer a question.
  dependency_wait: Something that the work needs is missing.
  meeting_active: In a meeting.
  high_load: There is, or just was, too much to do.
  recent_failure: Something failed.
  runtime_signal: It follows from what the agent has reported.
  manual_override: A person set this state.
  unknown: Nothing reliable has been heard.

# What each name means, whether a state, an override or a signal made it show.
#   sign           the shape that it holds up in a 3D office, to be seen from across the room
#   pace           how fast it moves there: 1 is the usual speed
#   presence       the nearest of Claw3D's four states
#   available      free to pick something up now
#   interruptible  a question would do little harm
#   routing        its place in the queue for new work: 1 is first, null is not at all.
#                  To change who gets work, edit `takes_work`, which `run.assign` reads too.
#   held_back      why a state that usually takes work does not
#   bulletin       what the office is told, after the agent's name
public:
  idle:
    description: Free to take work.
    color: "#57606a"
    glyph: ○
    pace: 0.8
    meta:
      presence: idle
      available: "{unhindered and linked}"
      interruptible: true
      routing: "{rank}"
      held_back: "{held_back}"
  working:
    description: Doing ordinary work.
    color: "#1a7f37"
    glyph: ●
    meta:
      presence: working
      interruptible: true
      routing: "{rank}"
      held_back: "{held_back}"
  focused:
    description: Deep in a task, and best left alone.
    color: "#0969da"
    glyph: ◎
    pace: 1.2
    meta: {presence: working}
  waiting:
    description: Paused until an approval or a dependency arrives.
    color: "#9a6700"
    glyph: ◔
    sign: circle
    pace: 0.3
    meta: {presence: idle, interruptible: true}
  blocked:
    description: Cannot go on until someone steps in.
    color: "#bc4c00"
    glyph: ■
    sign: square
    pace: 0.5
    meta:
      presence: error
      interruptible: true
      bulletin: "{'blocked waiting on approval' if approvals and not blockers else 'blocked'}"
  overloaded:
    description: Has too many runs, too long a queue or too full a context.
    color: "#bf3989"
    glyph: ▲
    pace: 1.8
    meta: {presence: working, bulletin: overloaded}
  recovering:
    description: Cooling down after a failure or hard work, before taking on more.
    color: "#1b7c83"
    glyph: ◐
    pace: 0.6
    meta: {presence: idle, interruptible: true}
  degraded:
    description: Able to work, but slower or less reliable than usual.
    color: "#5e6f00"
    glyph: ▽
    pace: 0.4
    meta:
      presence: "{'working' if busy else 'idle'}"
      available: "{unhindered and linked and not busy}"
      interruptible: true
      routing: "{rank}"
      held_back: "{held_back}"
      bulletin: "{'degraded after provider failure' if provider_trouble.running else 'degraded'}"
  meeting:
    description: In a meeting. Its work carries on beneath.
    color: "#8250df"
    glyph: ◆
    meta: {presence: meeting}
  error:
    description: A run failed, and someone should look.
    color: "#cf222e"
    glyph: ×
    sign: triangle
    pace: 1.5
    meta: {presence: error, interruptible: true, bulletin: hit an error}

# What holds unless a name above says otherwise.
#   needs_person   what a person is needed for first, whatever shows: error, blocker, approval or answer
#   needs          a line for each open need
#   last_turn      how the latest stretch ended: finished, interrupted, failed or lost
meta:
  presence: idle
  available: false
  interruptible: false
  routing: null
  held_back: null
  bulletin:
    cases:
      - {when: announced is None, then: null}
      - {when: stuck and announced == 'approval', then: blocked waiting on approval}
      - {when: stuck or announced == 'blocker', then: blocked}
      - {when: announced == 'approval', then: needs approval}
      - {when: announced == 'answer', then: needs an answer}
      - {then: hit an error}
  stale: "{not linked}"
  needs_person: "{announced}"
  needs_person_id: "{announced_id}"
  needs_person_note: "{None if announced is None else need_note}"
  needs: "{need_lines}"
  last_turn:
    cases:
      - {when: busy, then: null}
      - {when: lost_run, then: lost}
      - {then: "{turn_end}"}
  last_turn_run: "{None if busy or lost_run else turn_run}"
confidence: "{certainty}"

# -------------------------------------------------------------------------------------- 2. Numbers

params:
  focus_after: 2m           # a stretch this long is focused
  intense_after: 30m        # a stretch this long earns a cool-down
  cooldown_time: 60s
  blocked_after: 10m        # waiting this long is blocked
  approval_time: 30m        # an approval or a question lapses, unless it names its own time
  silent_after: 10m         # open runs this quiet are degraded
  lost_after: 60m           # a run this quiet is dropped
  remember_runs: 10m        # late news of an ended run is ignored for this long
  provider_time: 10m        # provider trouble is forgotten
  qa_limit: 3               # this many QA failures ...
  qa_window: 1h             # ... within this time are degraded
  meeting_limit: 2h
  override_time: 1h
  signal_time: 2m
  needs_listed: 20          # more needs of one kind than this share a line in `meta.needs`
  queue_limit: 10           # more than this queued is overloaded
  context_high: 0.9         # context use that overloads ...
  context_low: 0.8          # ... until it falls below this
  stale_confidence: 0.5     # the most that we claim while runs are silent or the link is lost
  run_limit:                # more open runs than this is overloaded; subruns do not count
    type: map[Tier, int]
    default: {intern: 1, probation: 2, contractor: 2, employee: 3, senior: 4, lead: 6}

enums:
  Tier: [intern, probation, contractor, employee, senior, lead]
  Override: [focused, blocked, recovering, degraded]
  Outcome: [approved, denied, answered, cleared, lapsed, withdrawn]
  TurnEnd: [finished, interrupted, failed, lost]

# --------------------------------------------------------------------------------------- 3. Events

events:
  "*": {note: "str?"}       # every event may carry a few words for people

  agent.configured: {name: "str?", tier: "Tier?"}

  run.started:
    run: str
    focus: {type: bool, default: false}
    parent: "str?"          # the run that handed this one to a sub-agent
  run.progressed: {run: str}
  run.finished: {run: str}
  run.aborted: {run: str}
  run.failed: {run: str}    # for good: retries and fallbacks are over
  error.cleared: {}

  approval.requested: {approval: str, expires_in: "duration?", run: "str?"}   # it ends with `run`
  approval.resolved: {approval: str, approved: "bool?", by: "str?"}
  question.asked: {question: str, expires_in: "duration?", run: "str?"}
  question.answered: {question: str}
  dependency.awaited: {dependency: str}
  dependency.resolved: {dependency: str}
  blocker.raised: {blocker: str}
  blocker.cleared: {blocker: str}

  load.reported:
    queued: {type: "int?", min: 0}
    context: {type: "float?", min: 0, max: 1}
  provider.degraded: {}
  provider.recovered: {}
  qa.failed: {}
  qa.passed: {}

  meeting.joined: {meeting: str}
  meeting.started: {meeting: str}
  meeting.left: {meeting: str}

  override.set: {state: Override, expires_in: "duration?"}
  override.cleared: {}
  signal.reported:          # a provider's own verdict, or a richer stack's
    state: Public
    confidence: {type: float, default: 1.0, min: 0, max: 1}
    expires_in: "duration?"

  link.lost: {}
  link.restored: {}

commands:
  run.assign:
    description: Give the agent a run, if it can take one now.
    fields:
      run: str
      focus: {type: bool, default: false}

outputs:
  person_needed: {kind: str, note: str}           # a need came to the front
  person_released: {kind: str, outcome: Outcome}  # the last need ended

# --------------------------------------------------------------------------------------- 4. Memory

allow: [unused name]        # no rule reads it, but the host does

vars:
  name: "str?"
  tier: {type: Tier, initial: employee}
  linked: {type: bool, initial: true}
  heard: bool               # false at first, and after a lost run

  runs: set
  subruns: set              # those of `runs` that have a parent
  failed_subruns: {type: set, description: the subruns that failed in this stretch while other work went on}
  ended: {type: set, description: the runs that ended a short while ago}
  turn_end: "TurnEnd?"      # how the latest run of this stretch ended; a subrun counts only if no other has
  turn_run: "str?"
  lost_run: "str?"          # the dropped run that ended this stretch, whose own end may yet come
  failure: "str?"           # what the latest error was
  asked_focus: bool         # a run in this stretch started with `focus`
  strained: bool            # this stretch was overloaded at some time
  warmup: {type: timer, description: the time until a stretch counts as focused}
  marathon: {type: timer, description: the time until a stretch earns a cool-down}
  silence: {type: timer, description: the time until the open runs count as silent}

  approvals: set
  questions: set
  dependencies: set
  blockers: set
  patience: {type: timer, description: the time until waiting counts as blocked}
  announced: {type: "str?", description: what the host was last told that a person is needed for}
  announced_id: "str?"
  outcome: {type: Outcome, initial: cleared}   # how the latest need ended

  approval_run: "map[str, str]"   # the run that an approval ends with, if it named one
  question_run: "map[str, str]"

  queued: int
  pressure: bool            # context use is high

  cooldown: {type: timer, description: the rest after a failure or hard work}
  cooling_from: {type: Reason, initial: recent_failure}

  provider_trouble: {type: timer, description: the time until the provider's trouble is forgotten}
  provider_note: "str?"
  qa_failures: set

  meetings: set

  override_left: {type: timer, description: the time that a person's override has left}
  overridden: {type: Override, initial: focused}
  override_note: "str?"

  signal_left: {type: timer, description: the time until the agent's own report goes stale}
  signalled: {type: Public, initial: idle}
  signal_confidence: {type: float, initial: 1.0}
  signal_note: "str?"

let:
  busy: {value: len(runs) > 0, description: a run is open}
  deep: {value: asked_focus or warmup.done, description: a run asked for focus or the stretch has lasted long enough}
  pending:
    value: len(approvals) > 0 or len(questions) > 0 or len(dependencies) > 0
    description: "an approval, a question or a dependency is open"
  stuck: {value: len(blockers) > 0 or patience.done, description: a blocker stands or the wait has lasted too long}
  wait_note:
    cases:
      - {when: blockers, then: "Blocked by: {blockers}"}
      - {when: approvals, then: "Needs approval: {approvals}"}
      - {when: questions, then: "Needs an answer: {questions}"}
      - {then: "Waiting for: {dependencies}"}
  need:
    description: what a person is needed for first
    cases:
      - {when: active('error'), then: error}
      - {when: blockers, then: blocker}
      - {when: approvals, then: approval}
      - {when: questions, then: answer}
      - {when: signals_need, then: "{'error' if signalled == 'error' else 'blocker'}"}
  need_id:
    cases:
      - {when: active('error'), then: run}
      - {when: blockers, then: "{[id for id in blockers][0]}"}
      - {when: approvals, then: "{[id for id in approvals][0]}"}
      - {when: questions, then: "{[id for id in questions][0]}"}
      - {when: signals_need, then: signal}
  announced_is_first:
    description: the need that the host was last told of is still the first
    cases:
      - {when: announced_id is None, then: false}
      - {when: active('error'), then: "{announced_id == 'run'}"}
      - {when: blockers, then: "{announced_id in blockers}"}
      - {when: approvals, then: "{announced_id in approvals}"}
      - {when: questions, then: "{announced_id in questions}"}
      - {then: "{announced_id == 'signal'}"}
  signals_need: signal_left.running and (signalled == 'error' or signalled == 'blocked')
  failure_line: default(failure, 'A run failed')
  signal_line: signal_note or ('It reports an error' if signalled == 'error' else 'It reports that it is blocked')
  need_note:
    cases:
      - {when: active('error'), then: "{failure_line}"}
      - {when: blockers or approvals or questions, then: "{wait_note}"}
      - {when: signals_need, then: "{signal_line}"}
  asks: len(blockers) + len(approvals) + len(questions)
  need_lines:
    cases:
      - {when: announced is None, then: []}
      # One need is the usual case, and its line costs far less than the lists below.
      - {when: not signals_need and asks == (0 if active('error') else 1), then: "{[default(need_note, '')]}"}
      - {then: "{failure_lines + blocker_lines + approval_lines + question_lines + signal_lines}"}
  failure_lines: "[failure_line] if active('error') else []"
  signal_lines: "[signal_line] if signals_need else []"
  blocker_lines: >-
    ['Blocked by: ' + str(blockers)] if len(blockers) > needs_listed
    else ['Blocked by: ' + blockers.note(id) for id in blockers]
  approval_lines: >-
    ['Needs approval: ' + str(approvals)] if len(approvals) > needs_listed
    else ['Needs approval: ' + approvals.note(id) for id in approvals]
  question_lines: >-
    ['Needs an answer: ' + str(questions)] if len(questions) > needs_listed
    else ['Needs an answer: ' + questions.note(id) for id in questions]
  own_runs: len(runs) - len(subruns) if subruns else len(runs)
  too_many_runs: own_runs > run_limit[tier]
  overload:
    value: too_many_runs or queued > queue_limit or pressure
    description: "it has too many runs, too long a queue or too full a context"
  cooling: {value: cooldown.running, description: the cool-down is running}
  rested: {value: not overload and not cooling, description: it is neither overloaded nor cooling down}
  faulty:
    value: provider_trouble.running or len(qa_failures) >= qa_limit
    description: the provider is in trouble or QA keeps failing
  silent: {value: busy and silence.done, description: its open runs have gone silent}
  has_room: linked and own_runs < run_limit[tier]
  away:
    value: covered_except('override', 'signal', 'degraded')
    description: it is in a meeting, or under an overlay that a variant adds
  set_aside: active('override') and overridden != 'degraded'
  reports_no_room: active('signal') and signalled not in ['idle', 'working', 'degraded']
  unhindered: (active('idle') or active('working')) and not away and not set_aside and not reports_no_room
  takes_work:
    value: unhindered and has_room
    description: >-
      it is idle or working beneath whatever shows, is connected and under its run limit, and no
      meeting, override or signal keeps work away
  rank:
    cases:
      - {when: not takes_work, then: null}
      - {when: active('degraded') or active('override') or active('signal') and signalled == 'degraded', then: 3}
      - {when: busy or active('signal') and signalled == 'working', then: 2}
      - {then: 1}
  held_back:
    cases:
      - {when: takes_work, then: null}
      - {when: active('error'), then: "Its error has not been cleared: {failure_line}"}
      - {when: away, then: "In a meeting, or otherwise away."}
      - {when: active('paused'), then: "{wait_note}"}
      - {when: set_aside, then: "A person has set it to {overridden}."}
      - {when: reports_no_room, then: "It reports the state {signalled}."}
      - {when: active('overloaded'), then: Overloaded.}
      - {when: active('recovering'), then: Cooling down.}
      - {when: active('focused'), then: Deep in a task.}
      - {when: not linked, then: "The link is lost, so its state may be stale."}
      - {when: not has_room, then: At its limit of open runs.}
      - {then: Not free for work.}
  certainty: 1.0 if linked and not silent else stale_confidence

# ---------------------------------------------------------------------------------------- 5. Moves

initial: idle

# These hold in every state, and move nothing. The last two run once the moves below have settled.
transitions:
  - {on: run.assign, description: "It is accepted unless refused, and opens the run."}
  - when: need != announced
    description: The host is told when a person is needed, and when no longer.
    do:
      - if: need is None
        do: [{emit: person_released, data: {kind: "{default(announced, '')}", outcome: "{outcome}"}}]
        else: &tell [{emit: person_needed, data: {kind: "{default(need, '')}", note: "{default(need_note, '')}"}}]
      - announced = need
      - announced_id = need_id
  - when: announced is not None and not announced_is_first
    description: The host is told when another need of the same kind comes to the front.
    do:
      - {if: announced_id is not None, do: *tell}   # an agent stored with no id has been told already
      - announced_id = need_id

states:
  operational:
    description: No failure stands.
    transitions:
      - on: run.failed
        when: event.run not in failed_subruns
        to: error
        note: "{failure}"
        description: Unless a sub-agent failed amid other work.
    states:

      on_duty:
        description: Needs nothing from anyone.
        transitions:
          - {when: stuck, to: blocked}
          - {when: pending, to: waiting}
        states:
          resume: {type: deep_history, description: Wherever the agent was before it paused.}

          steady:
            description: Under an ordinary load.
            transitions:
              - {when: overload, to: overloaded}
              - {when: cooling, to: recovering}
            states:
              idle:
                reason: "{'runtime_signal' if heard else 'unknown'}"
                transitions:
                  - {when: busy and rested, to: engaged}
              engaged:
                description: At least one run is open.
                reason: task_active
                note:
                  cases:
                    - {when: not failed_subruns, then: "{runs.notes}"}
                    - {then: "{runs.notes + '. ' if runs.notes else ''}A sub-agent failed: {failed_subruns}"}
                transitions:
                  - {when: not busy and rested, to: idle}
                states:
                  working:
                    transitions:
                      - {when: deep, to: focused}
                  focused:
                    transitions:
                      - when: busy and not deep
                        to: working
                        description: A new stretch began while the agent was paused.

          stretched:
            description: Should be given nothing more for now.
            transitions:
              - {when: rested and busy, to: engaged}
              - {when: rested and not busy, to: idle}
            states:
              overloaded:
                reason: high_load
                note:
                  cases:
                    - {when: too_many_runs, then: "{own_runs} open runs, over the limit of {run_limit[tier]}"}
                    - {when: queued > queue_limit, then: "{queued} queued, over the limit of {queue_limit}"}
                    - {then: Context is nearly full}
                transitions:
                  - {when: cooling and not overload, to: recovering}
              recovering:
                reason: "{cooling_from}"
                note: "{'After hard work' if cooling_from == 'high_load' else 'After a failure: ' + failure_line}"
                meta: {presence: "{'working' if busy else 'idle'}"}
                transitions:
                  - {when: overload, to: overloaded}

      paused:
        description: Needs an answer, a result or a fix from someone else.
        reason: "{'approval_pending' if (approvals or questions) and not blockers else 'dependency_wait'}"
        note: "{wait_note}"
        transitions:
          - {when: not pending and not stuck, to: resume, reason: runtime_signal}
        states:
          waiting:
            transitions:
              - {when: stuck, to: blocked}
          blocked:
            transitions:
              - {when: pending and not stuck, to: waiting}

  error:
    reason: recent_failure
    entry: [heard = true]
    exit: [cooldown.start(cooldown_time), cooling_from = 'recent_failure', outcome = 'cleared']
    transitions:
      - on: [error.cleared, run.opened]
        to: recovering
        description: Someone cleared the error, or a new run was heard from. A run that was open already does not end it.
      - on: run.failed
        when: event.run not in failed_subruns
        to: error
        note: "{failure}"
        description: The newer failure shows.

# ------------------------------------------------------------------------------------- 6. Overlays
#
# An overlay hides the states that it covers, while the moves above carry on beneath it. The first
# one here wins. None covers `error`, and only a meeting covers a wait.

overlays:
  meeting:
    description: Covers everything but an error.
    covers: [operational]
    shows: meeting
    reason: meeting_active
    note: "{meetings.notes}"
    open:
      - {when: len(meetings) > 0}
    close:
      - {when: len(meetings) == 0}
      - {after: meeting_limit, do: [meetings.clear()]}
    states:
      gathering:
        description: Joined, and waiting for the start.
        transitions:
          - {on: meeting.started, when: event.meeting in meetings, to: in_progress}
      in_progress:
        description: The meeting has started.

  override:
    description: A person's choice. It never hides a wait, a blocker or a failed run.
    covers: [on_duty]
    while: override_left.running
    shows: "{overridden}"
    reason: manual_override
    note: "{override_note}"

  signal:
    description: The provider's own verdict, until it goes stale.
    covers: [on_duty]
    while: signal_left.running
    shows: "{signalled}"
    reason: runtime_signal
    note: "{signal_note}"
    confidence: "{min(signal_confidence, certainty)}"

  degraded:
    description: The provider is in trouble, QA keeps failing, or the open runs have gone silent.
    covers: [steady]
    while: faulty or silent
    reason: "{'recent_failure' if faulty else 'runtime_signal'}"
    note:
      cases:
        - {when: provider_trouble.running, then: "{provider_note or 'The model provider is in trouble'}"}
        - {when: faulty, then: QA keeps failing}
        - {then: "No word from its runs for {silent_after}"}

# ---------------------------------------------------------------------------------------- 7. Facts
#
# These run for every event, in order and whatever the state, before any move is chosen.

refuse:
  - on: run.assign
    when: not takes_work and (active('error') or away or active('paused'))
    description: The reason is the one that shows.
    note: "{held_back}"
  - on: run.assign
    when: not takes_work
    description: The reason may lie beneath what shows.
    note: "{held_back}"
    reason:
      cases:
        - {when: set_aside, then: manual_override}
        - {when: reports_no_room, then: runtime_signal}
        - {when: active('recovering'), then: "{cooling_from}"}
        - {when: active('overloaded'), then: high_load}
        - {when: active('focused'), then: task_active}
        - {when: linked and not has_room, then: high_load}
        - {then: unknown}

ignore:
  - {on: run.*, when: event.run in ended, description: Late news of a run that has ended.}
  - on: [approval.requested, question.asked]
    when: event.run is not None and event.run in ended
    description: The run that asked has ended.

record:
  # Runs
  - &stretch_begins
    on: [run.started, run.progressed]
    when: not busy
    description: A stretch begins.
    do: [warmup.start(focus_after), marathon.start(intense_after)]
  - &run_opens
    on: [run.started, run.progressed]
    description: A run opens, or shows that it is alive.
    do:
      - if: event.run not in runs
        do: [{raise: run.opened}, {if: not busy, do: [turn_end = None, lost_run = None]}]
      - runs.add(event.run, lost_after, note=event.note)
  - {on: run.started, when: event.focus, do: [asked_focus = true]}
  - {<<: *stretch_begins, on: run.assign}
  - {<<: *run_opens, on: run.assign}
  - {on: run.assign, do: [asked_focus = asked_focus or event.focus]}
  - on: [run.started, run.progressed]
    when: event.parent is not None or event.run in subruns
    do:
      - subruns.add(event.run, lost_after)
  - on: run.failed
    description: A subrun that fails while other work goes on is only noted. Any other is an error.
    do:
      - if: event.run in subruns and len(runs) > 1
        do: ["failed_subruns.add(event.run, remember_runs, note=event.note)"]
        else:
          - failure = event.note or 'Run ' + event.run + ' failed'
          - turn_end = 'failed'
          - turn_run = event.run
          - lost_run = None
  - on: run.finished
    when: &decides_turn event.run in runs and (event.run not in subruns or turn_end is None) or event.run == lost_run
    do: [turn_end = 'finished', turn_run = event.run, lost_run = None]
  - on: run.aborted
    when: *decides_turn
    do: [turn_end = 'interrupted', turn_run = event.run, lost_run = None]
  - on: [run.finished, run.aborted, run.failed]
    description: A run ends. If that ends a hard stretch, the cool-down starts.
    do:
      - if: event.run in runs and len(runs) == 1 and (strained or marathon.done)
        do: [cooldown.start(cooldown_time), cooling_from = 'high_load']
      - runs.discard(event.run)
      - ended.add(event.run, remember_runs)
  - on: run.*
    when: event.run not in runs
    description: What belonged to an ended run goes with it.
    do:
      - {if: subruns, do: [subruns.discard(event.run)]}
      - for_each: approval_run
        do:
          - if: approval_run[item] == event.run
            do: [approvals.discard(item), approval_run.discard(item), outcome = 'withdrawn']
      - for_each: question_run
        do:
          - if: question_run[item] == event.run
            do: [questions.discard(item), question_run.discard(item), outcome = 'withdrawn']
  - on: runs.expired
    when: not busy
    description: The stretch ends with a run dropped for its silence. It is lost, until it reports its end.
    do:
      - heard = false
      - {for_each: event.members, do: ["lost_run = default(lost_run, item)"]}
  - on: subruns.expired
    when: turn_end is not None and lost_run in event.members
    description: A dropped subrun does not make a turn lost that another run has ended.
    do: [lost_run = None]
  - on: [run.*, approvals.expired]
    when: event.run is not None
    description: Word from a run is a sign of life. An approval that lapses is none.
    do: [silence.start(silent_after)]

  # Waits
  - on: [approval.requested, dependency.awaited]
    when: not pending
    do: [patience.start(blocked_after)]
  - on: approval.requested
    when: event.approval not in approvals
    do:
      - approvals.add(event.approval, default(event.expires_in, approval_time), note=event.note)
  - on: approval.resolved
    when: event.approval in approvals
    do:
      - approvals.discard(event.approval)
      - silence.start(silent_after)
      - assign: outcome
        cases:
          - {when: event.approved is None, then: answered}
          - {when: event.approved == true, then: approved}
          - {then: denied}
  - on: question.asked
    when: event.question not in questions
    do:
      - {if: not pending, do: [patience.start(blocked_after)]}
      - questions.add(event.question, default(event.expires_in, approval_time), note=event.note)
  - on: question.answered
    when: event.question in questions
    do: [questions.discard(event.question), silence.start(silent_after), outcome = 'answered']
  - on: [approval.requested, question.asked]
    when: event.run is not None
    description: The wait is tied to its run.
    do:
      - {if: event.approval is not None, do: ["approval_run[event.approval] = event.run"]}
      - {if: event.question is not None, do: ["question_run[event.question] = event.run"]}
  - on: [approval.resolved, approvals.expired, question.answered, questions.expired]
    when: approval_run or question_run
    description: The tie ends with the wait.
    do:
      - for_each: approval_run
        do: [{if: item not in approvals, do: [approval_run.discard(item)]}]
      - for_each: question_run
        do: [{if: item not in questions, do: [question_run.discard(item)]}]
  - on: dependency.awaited
    do:
      - dependencies.add(event.dependency, note=event.note)
  - on: dependency.resolved
    when: event.dependency in dependencies
    do: [dependencies.discard(event.dependency), silence.start(silent_after)]
  - on: blocker.raised
    do:
      - blockers.add(event.blocker, note=event.note)
  - {on: blocker.cleared, do: [blockers.discard(event.blocker)]}
  - {on: [blocker.cleared, signal.reported], do: [outcome = 'cleared']}
  - {on: [approvals.expired, questions.expired, signal_left.expired], do: [outcome = 'lapsed']}

  # Load and health
  - on: agent.configured
    do:
      - name = default(event.name, name)
      - tier = default(event.tier, tier)
  - on: load.reported
    do:
      - queued = default(event.queued, queued)
      - if: event.context is not None
        do: [pressure = event.context >= (context_low if pressure else context_high)]
  - {on: provider.degraded, do: [provider_trouble.start(provider_time), provider_note = event.note]}
  - {on: provider.recovered, do: [provider_trouble.stop()]}
  - {on: qa.failed, do: [qa_failures.mark(qa_window)]}
  - {on: qa.passed, do: [qa_failures.clear()]}
  - {on: link.lost, do: [linked = false]}
  - {on: link.restored, do: [linked = true]}

  # Meetings, overrides and signals
  - on: meeting.joined
    do:
      - meetings.add(event.meeting, note=event.note)
  - {on: meeting.left, do: [meetings.discard(event.meeting)]}
  - on: override.set
    do:
      - overridden = event.state
      - override_note = event.note
      - override_left.start(default(event.expires_in, override_time))
  - {on: override.cleared, do: [override_left.stop()]}
  - on: signal.reported
    do:
      - signalled = event.state
      - signal_confidence = event.confidence
      - signal_note = event.note
      - signal_left.start(default(event.expires_in, signal_time))
  - on: error.cleared
    when: signalled == 'error'
    description: A person can clear an error that the agent reported, too.
    do: [signal_left.stop(), outcome = 'cleared']

  # After every event
  - {on: "*", when: not pending, do: [patience.stop()]}
  - on: "*"
    when: not busy
    description: What was true of a stretch ends with it.
    do:
      - asked_focus = false
      - strained = false
      - failed_subruns.clear()
      - pressure = false
      - warmup.stop()
      - marathon.stop()
      - silence.stop()
  - {on: "*", when: busy and overload, do: [strained = true]}
  - {on: "*", when: busy or pending or stuck or overload, do: [heard = true]}

# ------------------------------------------------------------------------------------- 8. Promises
#
# `statemachine verify office` proves each `always` and `never` for all events together. For the
# rest, and to find what breaks a promise, it searches each list under `over` by itself, exhaustively
# and with every timer. `&name` marks a list, and `*name` repeats it.

properties:
  idle_can_be_got_back_to:
    description: Nothing leaves an agent unable to become idle again.
    always_reachable: snapshot.state == 'idle'
    over:
      - [run.*, error.cleared, load.reported]
      - [run.started, run.finished, approval.*]
      - &meetings [meeting.*, run.started, run.failed, error.cleared, blocker.*]
      - &waits [approval.*, dependency.*, blocker.*, override.*, signal.reported]
      - &health [provider.*, qa.*, link.*, run.failed, error.cleared]
    samples: &few
      run: a
      note: null
      parent: null
      approved: null
      approval.requested.run: null
      approval: a
      dependency: a
      blocker: a
      meeting: a
      expires_in: null
      queued: [0, 11]
      context: null
      signal.reported.state: [idle, error]

  error_leads_to_recovering:
    description: The main state `error` is left only for `recovering`, with the cool-down running.
    when: left('error') and not active('error')
    always: moved('error', 'recovering') and cooling
    over:
      - &work [run.*, error.cleared, approval.*, load.reported]
      - *meetings
    samples: *few

  cooldown_is_respected:
    description: The main state is never idle, working or focused while the cool-down runs.
    when: cooling
    never: active('idle') or active('working') or active('focused')
    over: [*work, *meetings, *health]
    samples: *few

  meeting_hides_no_error:
    description: An error shows, even in a meeting.
    when: active('error')
    always: snapshot.state == 'error'
    over: *meetings
    samples: *few

  meeting_moves_nothing_else:
    description: Meeting events move nothing outside the overlay.
    on: meeting.*
    never:
      - left('idle') or left('working') or left('focused')
      - left('overloaded') or left('recovering')
      - left('waiting') or left('blocked') or left('error')
      - changed(active('override')) or changed(active('signal')) or changed(active('degraded'))
    over: *meetings
    samples: *few

  override_hides_no_wait:
    description: Whatever needs a person shows through an override or a signal.
    when: (pending or stuck) and not active('error') and not active('meeting')
    always:
      - snapshot.state == ('blocked' if stuck else 'waiting')
      - snapshot.reason in ['approval_pending', 'dependency_wait']
    over: *waits
    samples: *few

  nobody_who_needs_a_person_is_missed:
    description: Whatever shows, `needs_person` names the first thing that needs a person.
    always:
      - not active('error') or snapshot.meta.needs_person == 'error'
      - not blockers or snapshot.meta.needs_person in ['error', 'blocker']
      - not approvals or snapshot.meta.needs_person in ['error', 'blocker', 'approval']
      - (snapshot.meta.needs_person is None) == (not (active('error') or blockers or approvals or questions or signals_need))
    over: &needs
      - [run.failed, error.cleared, approval.*, question.*, blocker.*, meeting.joined]
      - [run.failed, approval.requested, question.asked, blocker.raised, override.set, signal.reported]
    samples: &one
      {run: a, approval: a, question: a, blocker: a, meeting: a, expires_in: null, note: null, approved: null,
       approval.requested.run: null, question.asked.run: null,
       override.set.state: focused, signal.reported.state: [idle, blocked, error]}

  every_need_is_announced:
    description: Each change of `needs_person` is an output, and nobody is released while a need stands.
    always:
      - not changed(snapshot.meta.needs_person) or snapshot.meta.needs_person is None or emitted('person_needed')
      - emitted('person_released') == (changed(snapshot.meta.needs_person) and snapshot.meta.needs_person is None)
    over: *needs
    samples: *one

  the_next_need_is_announced:
    description: A need that comes to the front is told, even after another of its kind. Nothing else is.
    always: >-
      emitted('person_needed') == (snapshot.meta.needs_person is not None
      and (changed(snapshot.meta.needs_person) or changed(snapshot.meta.needs_person_id)))
    over: [approval.*, blocker.*]
    samples: {approval: [a, b], blocker: [a, b], approval.requested.run: null, expires_in: null, note: null, approved: null}

  a_wait_ends_with_its_own_run:
    description: The end of a run takes its own approval away, and leaves any other.
    on: run.aborted
    when: before('a' in approvals) and not before(event.run in ended)
    always: ('a' not in approvals) == before('a' in approval_run and approval_run['a'] == event.run)
    over: [run.aborted, approval.*]
    samples: {run: [a, b], approval.requested.run: [null, a, b], approval: [a, b], expires_in: null, note: null, approved: null}

  no_run_is_admitted_at_a_bad_time:
    description: No run is admitted during a cool-down, a wait, a meeting or an error, whatever shows.
    on: run.assign
    when: event.run in runs and not before(event.run in runs)
    never:
      - before(cooling)
      - before(pending or stuck)
      - before(snapshot.state == 'meeting' or away)
      - before(active('error'))
    over: &admission
      - [run.assign, run.failed, error.cleared, signal.reported]
      - [run.assign, approval.requested, meeting.joined, signal.reported]
      - [run.assign, provider.degraded, override.set, link.lost]
    samples: &any_signal
      {run: a, approval: a, meeting: a, expires_in: null, note: null, approval.requested.run: null,
       signal.reported.state: [idle, focused]}

  routing_says_who_is_admitted:
    description: "`run.assign` is accepted exactly when `meta.routing` is set, if the run is a new one."
    on: run.assign
    when: not before(event.run in ended or event.run in runs)
    always: (event.run in runs) == before(snapshot.meta.routing is not None)
    over: *admission
    samples: *any_signal

  no_admitted_run_passes_the_limit:
    on: run.assign
    when: event.run in runs and not before(event.run in runs)
    never: too_many_runs
    over: [run.assign, run.finished, agent.configured]
    samples: {run: [a, b, c], note: null, name: null, tier: [intern, probation], focus: false}

  work_is_counted:
    description: However runs overlap, an agent is never idle with one open, nor engaged with none.
    never:
      - active('idle') and busy
      - active('engaged') and not busy
    over: [run.started, run.finished]
    samples: {parent: null, note: null}

  every_state_is_reachable:
    description: All ten states can show without an override or a signal.
    reachable:
      - snapshot.state == 'idle'
      - snapshot.state == 'working'
      - snapshot.state == 'focused'
      - snapshot.state == 'waiting'
      - snapshot.state == 'blocked'
      - snapshot.state == 'overloaded'
      - snapshot.state == 'recovering'
      - snapshot.state == 'degraded'
      - snapshot.state == 'meeting'
      - snapshot.state == 'error'
    over: [run.*, error.cleared, approval.*, blocker.*, load.reported, provider.*, meeting.*]
    samples: {note: null, approved: null}
