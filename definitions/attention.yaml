machine: attention
kind: attention
description: Whether a bot is in the conversation, in text and in voice, and what each turn deserves.

# How to read this file
#
#   1. Words      the two modes, and the reasons
#   2. Numbers    the bot's names, and every time and limit
#   3. Events     what the host tells us, and what we answer
#   4. Memory     what we remember, and the questions that we ask of that
#   5. Moves      when each surface leans in and drifts out
#   6. Overlays   five things that gate voice, and never change a mode
#   7. Facts      the path and reason of each turn, and the life of a thought
#   8. Promises   what must stay true, however the rest is edited
#
# One agent is one social context, such as a channel with its voice room. The machine never
# decides what to say. It gives each turn a path:
#
#   immediate   ask the main model now; it may still choose silence
#   ambient     keep it as context only
#   refused     something else holds the voice floor

# ---------------------------------------------------------------------------------------- 1. Words

public:
  ACTIVE: {description: Engaged on at least one surface., color: "#1a7f37", glyph: ●}
  AMBIENT: {description: "In the room, but not taking the floor.", color: "#57606a", glyph: ○}

# A turn's reason goes into the model's prompt, so these speak to the bot.
reasons:
  cold_ambient: Nobody is talking to you.
  # Text
  mention: They mentioned you.
  reply_to_bot: They replied to your message.
  name_exact: They called you by name.
  name_alias: They called you by another of your names.
  name_in_passing: They used your name, perhaps only to speak of you.
  wake_pattern: They used words that you listen for.
  voice_continued: They are carrying your voice conversation on in text.
  call_continued: They called you a moment ago, and are going on.
  same_author_followup: You answered them, and they are following up.
  bot_replied: You answered someone.
  other_bot: Another bot wrote this.
  other_author: Someone else wrote, and not to you.
  other_addressee: They are talking to someone else.
  other_thread: This is not the thread that you are talking in.
  bystander: This is not for you, but your conversation goes on.
  no_followup_due: They have moved on, or you have not answered them.
  thread_expired: The thread has long been dead.
  # Voice
  wake_word: They called you by name.
  same_speaker_followup: The person you are talking with spoke again.
  room_active: Someone else spoke during your conversation, perhaps not to you.
  thought_answered: You have just spoken up, and they may be answering you.
  barge_in: They are talking over you.
  cancel_phrase: They told you to stop.
  tool_followup_owner: They are waiting on the result of your tool.
  interrupted_reply_followup: They cut your last reply short, and are going on.
  pause_owner: You paused the music to hear them.
  wake_latch_followup: They spoke over the music while you were still listening.
  name_cue: They may have said your name over the music.
  classifier_declined: This seems not to be meant for you.
  empty_transcript: No words were heard.
  bot_turn_open: You are speaking.
  tool_followup_blocked: You owe someone else the result of a tool.
  paused_for_another: You paused the music to hear someone else.
  music_playing_not_awake: Music is playing, and nobody has called you.
  voice_faded: Nobody has called you for a while.
  # Overlays and thoughts
  heard_over_music: Someone spoke to you over the music.
  host_reported: The host reported it.
  timed_out: Its time ran out.
  thought_held: You have a thought in mind.
  thought_gone: You have no thought in mind.

# -------------------------------------------------------------------------------------- 2. Numbers

params:
  names: [clanky]           # the bot's name, then its aliases
  name_anywhere: false      # in text, "I saw clanky yesterday" counts too
  wake_patterns: {type: &patterns "list[pattern]", default: []}   # they count as a name does

  followups: {type: int, default: 3, min: 0}  # messages that one answer earns its person
  call_time: 60s            # after a call, its author is heard for this long, or until answered
  bystanders: {type: int, default: 0, min: 0} # other messages in a row that a conversation outlasts
  thread_limit: 12h         # a thread this quiet is dead

  voice_recency: 35s        # from the last wake word, or the end of the bot's speech
  answer_time: 2m           # an answer this long after voice faded takes the conversation up again
  speech_limit: 10m         # speech with no reported end is taken to have failed
  playback_controls: true   # without them, "skip" is left to the main model
  latch_time: 30s           # the bot listens over music for this long
  tool_time: 10s
  recovery_time: 35s        # whoever cut the bot off is heard for this long
  barge_in_policy: {type: Policy, default: speaker}
  barge_in_speech: 700ms    # shorter speech does not interrupt
  echo_guard: 1500ms        # nor does speech this soon after the bot began, even its name

  # Thoughts. `eagerness` is handed to the host, and at 0 no new thought is asked for.
  eagerness: {type: "map[Surface, int]", default: {text: 20, voice: 50}}
  quiet_after: {type: &times "map[Surface, duration]", default: {text: 60s, voice: 45s}}
  empty_after: {type: *times, default: {text: 30m, voice: 5m}}   # with no people, stop asking
  ask_every: {type: *times, default: {text: 60s, voice: 60s}}
  revisit_after: {type: *times, default: {text: 30s, voice: 10s}}
  thought_life: {type: *times, default: {text: 2h, voice: 240s}}
  thought_spacing: {type: *times, default: {text: 6h, voice: 60s}}
  posts_a_day: 3            # thoughts surfaced in text

enums:
  Surface: [text, voice]
  Path: [immediate, ambient, refused]
  Naming: [name_exact, name_alias]
  Policy: [speaker, anyone, none]
  Playback: [listen, pause, resume, skip, stop]   # listen: pause the music to hear the speaker
  Classifier: [admission, interrupt]
  Verdict: [allow, deny, ask]
  Outcome: [surfaced, withheld, expired]

# --------------------------------------------------------------------------------------- 3. Events
#
# People's words are transient. The reflexes read them on arrival, and only what they derive is kept.

events:
  text.message:
    author: str
    text: {type: str, transient: true}
    mention: &flag {type: bool, default: false}
    reply_to_bot: *flag
    from_bot: *flag         # another bot wrote it
    continues_voice: *flag
    thread: &thread {type: str, default: ""}      # the platform's id for it; empty in the channel itself
    addressed_to: "str?"
    named: {type: "Naming?", derived: "addressed_by_name(event.text, names)"}
    names_in_passing: {<<: *flag, derived: "name_anywhere and contains_name(event.text, names)"}
    fits_pattern: {<<: *flag, derived: "len(wake_patterns) > 0 and fits_any(event.text, wake_patterns)"}
    calls_another: {<<: *flag, derived: "calls_another_handle(event.text, names)"}
  text.replied: {to: str, thread: *thread}

  voice.turn:
    speaker: str
    text: {type: str, transient: true}
    started_ago: {type: duration, default: 0s}
    verdict: {type: Verdict, default: allow}      # of the host's classifier; see `classify`
    blank: {type: bool, derived: is_blank(event.text)}
    wake_word:
      type: bool
      derived: >-
        addressed_by_name(event.text, names) is not None
        or len(wake_patterns) > 0 and fits_any(event.text, wake_patterns)
    name_cue: {type: bool, derived: "event.wake_word or hints_at_name(event.text, names)"}
    cancel: {type: bool, derived: "is_cancel(event.text, names)"}
    backchannel: {type: bool, derived: is_backchannel(event.text)}
    playback: {type: "Playback?", derived: "playback_control(event.text, names) if playback_controls else None"}
  speech.started: {}
  speech.finished: {}
  speech.interrupted: {by: str}

  music.started: {}
  music.paused: {by: "str?"}    # whom it was paused to hear
  music.stopped: {}
  tool.followup: {owner: str}
  tool.done: {}
  reply.skipped: {surface: Surface}

  thought.drafted: {surface: Surface, text: str}  # the bot's own words; again, to revise them
  thought.kept: {surface: Surface}
  thought.surfaced: {surface: Surface}            # sent first, and answered by `thought`
  thought.dropped: {surface: Surface}

outputs:
  turn:
    surface: Surface
    path: Path
    reason: Reason
    cue: "str?"             # what else the model should know
    interrupt: *flag        # stop speaking, and send speech.interrupted
    playback: "Playback?"
  # In place of `turn`, when the verdict is `ask` and matters. Send the turn again with the answer.
  classify: {classifier: Classifier}
  consider:
    surface: Surface
    eagerness: int
    thought: "str?"         # the one to check again, or none to ask for a new one
    revision: int
    reconsider: bool        # the room has changed since it was last checked
  thought: {surface: Surface, outcome: Outcome}

functions:
  addressed_by_name: {args: &words {text: str, names: "list[str]"}, returns: "Naming?"}
  contains_name: {args: *words, returns: bool}
  calls_another_handle: {args: *words, returns: bool}
  fits_any: {args: {text: str, patterns: *patterns}, returns: bool}
  hints_at_name: {args: *words, returns: bool}
  is_cancel: {args: *words, returns: bool}
  playback_control: {args: *words, returns: "Playback?"}
  is_blank: {args: {text: str}, returns: bool}
  is_backchannel: {args: {text: str}, returns: bool}
  may_barge_in:
    args: {policy: Policy, in_thread: bool, wake_word: bool, long_enough: bool, echoing: bool}
    returns: bool

# --------------------------------------------------------------------------------------- 4. Memory

vars:
  text_partner: "str?"
  followups_left: int
  bystanders_seen: int      # since the conversation last moved on
  live_thread: str          # where the conversation is
  text_why: {type: Reason, initial: cold_ambient, description: why the last message is for the bot or not}
  for_another: bool         # it is addressed to someone, who may not be the bot
  followups_there: int      # those that its author has left in a thread set aside
  callers: {type: set, description: 'recent calls with no answer yet, as AUTHOR@THREAD'}

  # The threads that the bot has turned away from, and each one's conversation.
  set_aside: set
  aside_partner: "map[str, str?]"
  aside_followups: "map[str, int]"
  aside_bystanders: "map[str, int]"

  voice_partner: "str?"
  recency: {type: timer, description: the time until a conversation in voice fades}
  asker: "str?"             # whom the bot may still have to answer aloud
  answer_due: timer         # while ambient: the bot may answer the asker or, with none, the room a thought
  answers_thought: {type: bool, description: the turn may be the room's answer to a thought}
  speech_overran: {type: bool, description: the bot's speech passed its limit with no end reported}
  echo: {type: timer, description: the time in which speech may be the bot's own echo}
  may_be_echo: bool         # the last turn named the bot while it spoke, so it may be its own voice
  echoed: {type: bool, description: the turn is taken for the bot's own voice}
  pause_owner: "str?"
  latch_holder: "str?"
  latch_closed: "time?"
  keeps_awake: {type: bool, description: the turn calls the bot over music or goes on with such a call}
  tool_owner: "str?"
  interrupter: "str?"
  refusal: "Reason?"        # who else held the floor at the last turn
  voice_why: {type: Reason, initial: cold_ambient}

  # Sets of surfaces. A member leaves by itself when its time is up.
  skipped: set              # the model last chose silence there
  noisy: {type: set, description: surfaces that are not yet quiet}
  peopled: {type: set, description: surfaces on which a person was heard lately}
  asked: {type: set, description: surfaces on which it is too soon to emit consider again}
  resting: set              # a thought has just surfaced there
  held: {type: set, description: surfaces for which a thought is pending}
  stale: set                # the room has changed under the thought
  thoughts: "map[Surface, str]"
  revisions: "map[Surface, int]"
  posts: set                # a mark for each thought posted in the last day

let:
  in_text: active('text.active')
  in_voice: active('voice.active')

  addressed:
    description: the message calls the bot
    value: >-
      text_why in ['mention', 'reply_to_bot', 'name_exact', 'name_alias', 'name_in_passing', 'wake_pattern']
  follows_up:
    description: the message follows up its author's call, or what they said aloud
    value: text_why in ['same_author_followup', 'voice_continued', 'call_continued']
  drifts:
    description: a person's message is not for the bot and ends its conversation
    value: >-
      not addressed and not follows_up and text_why != 'other_bot'
      and text_why not in ['bystander', 'other_thread']
  faded:
    description: nobody has called the bot lately and it neither speaks nor owes a tool's result
    value: not recency.running and not active('speaking') and not active('tool_followup')
  owes_speech:
    description: the bot still owes someone an answer aloud
    value: asker is not None and (answer_due.running or speech_overran)
  thought_aired: asker is None and answer_due.running

  voice_path:
    cases:
      - {when: "refusal or voice_why in ['music_playing_not_awake', 'bot_turn_open']", then: refused}
      - {when: "voice_why in ['cold_ambient', 'classifier_declined']", then: ambient}
      - {then: immediate}
  # The turns that a host's classifier may turn down.
  doubtful: >-
    voice_why in [
      'barge_in', 'wake_latch_followup', 'name_cue', 'same_speaker_followup', 'room_active', 'thought_answered']
    or voice_why == 'wake_word' and may_be_echo

  has_thought: {value: len(held) > 0, description: a thought is held}
  text_free: not in_text
  voice_free: >-
    not in_voice and not active('speaking') and not active('music')
    and not active('tool_followup') and not active('interrupted_reply')
  # Quiet and free. A held thought is checked again even when no new one is wanted.
  text_invites:
    description: text is quiet and free and a thought is due
    value: >-
      'text' not in noisy and 'text' not in asked and text_free and ('text' in held
      or 'text' in peopled and 'text' not in resting and eagerness['text'] > 0 and len(posts) < posts_a_day)
  voice_invites:
    description: voice is quiet and free and a thought is due
    value: >-
      'voice' not in noisy and 'voice' not in asked and ('voice' in held
      or 'voice' in peopled and 'voice' not in resting and eagerness['voice'] > 0) and voice_free

# ---------------------------------------------------------------------------------------- 5. Moves

meta:
  text: "{'ACTIVE' if in_text else 'AMBIENT'}"
  voice: "{'ACTIVE' if in_voice else 'AMBIENT'}"
  text_partner: "{text_partner}"
  voice_partner: "{voice_partner}"

initial: {to: mind, reason: cold_ambient}
states:
  mind:
    type: parallel
    states:
      surfaces:
        description: Each surface has its own floor. The bot is ACTIVE if either is.
        type: parallel
        shows: "{'ACTIVE' if in_text or in_voice else 'AMBIENT'}"
        states:
          text:
            description: Messages count, not seconds.
            transitions:
              - on: text.message
                when: addressed or follows_up
                to: text.active
                reason: "{text_why}"
              - {on: text.replied, to: text.active, reason: bot_replied}
            states:
              ambient:
                entry: [text_partner = null, followups_left = 0, skipped.discard('text')]
              active:
                transitions:
                  - {on: text.message, when: drifts, to: text.ambient, reason: "{text_why}"}
                  - {after: thread_limit, to: text.ambient, reason: thread_expired}

          voice:
            description: Seconds count, but not while the bot speaks or owes a tool's result.
            transitions:
              - {on: voice.turn, when: event.wake_word and not echoed, to: voice.active, reason: wake_word}
            states:
              ambient:
                entry: [voice_partner = null, pause_owner = null, skipped.discard('voice')]
                transitions:
                  - on: speech.started
                    description: A slow answer takes its conversation up again.
                    when: owes_speech
                    to: voice.active
                    do: &take_up [voice_partner = asker, asker = null, recency.start(voice_recency)]
                    reason: bot_replied
                  - on: [speech.finished, speech.interrupted]
                    description: So does the end of a very long one.
                    when: speech_overran and owes_speech
                    to: voice.active
                    do: *take_up
                    reason: bot_replied
                  - on: voice.turn
                    when: answers_thought and not event.wake_word and event.verdict == 'allow'
                    to: voice.active
                    do: [voice_partner = event.speaker, asker = event.speaker, recency.start(voice_recency)]
                    reason: thought_answered
              active:
                entry: [answer_due.stop(), speech_overran = false]
                transitions:
                  - {when: faded, to: voice.ambient, reason: voice_faded,
                     do: [{if: asker, do: [answer_due.start(answer_time)]}]}

      thinking:
        description: One model for both surfaces, with at most one thought for each.
        transitions:
          - when: text_invites
            do:
              - asked.add('text', ask_every['text'])
              - emit: consider
                data:
                  surface: text
                  eagerness: "{eagerness['text']}"
                  thought: "{thoughts['text'] if 'text' in held else None}"
                  revision: "{revisions['text'] if 'text' in held else 0}"
                  reconsider: "{'text' in stale}"
          - when: voice_invites
            do:
              - asked.add('voice', ask_every['voice'])
              - emit: consider
                data:
                  surface: voice
                  eagerness: "{eagerness['voice']}"
                  thought: "{thoughts['voice'] if 'voice' in held else None}"
                  revision: "{revisions['voice'] if 'voice' in held else 0}"
                  reconsider: "{'voice' in stale}"
        states:
          no_thought:
            transitions:
              - {when: has_thought, to: holding, reason: thought_held}
          holding:
            transitions:
              - {when: not has_thought, to: no_thought, reason: thought_gone}

# ------------------------------------------------------------------------------------- 6. Overlays
#
# They cover nothing, so they combine freely with each other and with both modes.

overlays:
  speaking:
    description: >-
      The bot is talking, and hears only speech that may interrupt it. By default that is its wake word, or more than a brief
      sound from the person it is talking to. Its own echo never does.
    covers: []
    open:
      - on: speech.started
        do:
          - echo.start(echo_guard)
          - {if: thought_aired, do: [answer_due.start(speech_limit)]}
        reason: host_reported
    close:
      - {on: [speech.finished, speech.interrupted], reason: host_reported}
      - {after: speech_limit, do: [speech_overran = in_voice, asker = voice_partner], reason: timed_out}
    exit:
      - echo.stop()
      - {if: thought_aired, do: [answer_due.start(voice_recency)]}

  music:
    description: Over music the bot has to be woken. A pause made to hear someone is theirs.
    covers: []
    reason: host_reported
    open:
      - {on: music.started}
    close:
      - {on: music.stopped, reason: host_reported}
    states:
      playing:
        transitions:
          - {on: music.paused, to: paused}
      paused:
        transitions:
          - {on: music.started, to: playing}

  wake_latch:
    description: The bot is listening over the music, to anyone.
    covers: []
    open:
      - {on: voice.turn, when: keeps_awake, do: [latch_holder = event.speaker], reason: heard_over_music}
      - {on: music.started, when: active('paused'), reason: host_reported}
      - {on: speech.finished, when: active('music'), reason: host_reported}
    close:
      - {after: latch_time, reason: timed_out}
      - {on: music.stopped, reason: host_reported}
    exit: [latch_closed = now, latch_holder = null]

  tool_followup:
    description: The bot owes one person the result of a tool. Others can only cancel.
    covers: []
    open:
      - on: tool.followup
        do:
          - tool_owner = event.owner
          - asker = event.owner
          - {if: not in_voice, do: [answer_due.start(answer_time)]}
        reason: host_reported
    close:
      - {on: tool.done, reason: host_reported}
      - {after: tool_time, reason: timed_out}
    exit: [tool_owner = null]

  interrupted_reply:
    description: Whoever cut the bot off is heard, even over music, until it next speaks.
    covers: []
    open:
      - {on: speech.interrupted, do: [interrupter = event.by], reason: host_reported}
    close:
      - {on: speech.started, reason: host_reported}
      - {after: recovery_time, reason: timed_out}
    exit: [interrupter = null]

# ---------------------------------------------------------------------------------------- 7. Facts
#
# These run for every event, in order and whatever the state, before any move is chosen.
# Among `cases`, the first that holds gives the value.

record:
  # Text
  - on: text.message
    description: Why is this message for the bot, or not? No overlay has a say.
    do:
      - for_another = event.calls_another or event.addressed_to
      - followups_there = 0
      - if: event.thread != live_thread and event.thread in set_aside and not event.from_bot
        do:
          - >-
            followups_there = aside_followups[event.thread]
            if event.author == aside_partner[event.thread] and aside_bystanders[event.thread] <= bystanders
            else 0
          - aside_bystanders[event.thread] += 1
      - assign: text_why
        cases:
          - {when: event.from_bot, then: other_bot}
          - {when: event.mention or event.addressed_to and event.addressed_to in names, then: mention}
          - {when: event.reply_to_bot, then: reply_to_bot}
          - {when: event.named, then: "{event.named}"}
          - {when: event.fits_pattern, then: wake_pattern}
          - {when: event.names_in_passing and not for_another, then: name_in_passing}
          - {when: event.continues_voice and event.author == voice_partner, then: voice_continued}
          - {when: followups_there > 0 and not for_another, then: same_author_followup}
          - {when: not in_text, then: cold_ambient}
          - {when: event.thread != live_thread, then: other_thread}
          - when: bystanders_seen < bystanders and (event.author != text_partner or for_another)
            then: bystander
          - {when: event.author != text_partner, then: other_author}
          - {when: for_another, then: other_addressee}
          - {when: followups_left > 0, then: same_author_followup}
          - {then: no_followup_due}
      - if: >-
          callers and event.author + '@' + event.thread in callers
          and not for_another and not addressed and not follows_up and not event.from_bot
        do: [text_why = 'call_continued']
      - if: addressed
        do: ["callers.add(event.author + '@' + event.thread, call_time)"]
      - {if: text_why == 'bystander', do: [bystanders_seen += 1]}
      - emit: turn
        data:
          surface: text
          path: "{'immediate' if addressed or follows_up else 'ambient'}"
          reason: "{text_why}"
          cue:
            cases:
              - {when: event.author == voice_partner, then: They are also talking with you in voice.}
              - {when: in_voice, then: You are also in a conversation in voice.}
              - {when: "'text' in skipped", then: You chose silence last time.}
  - on: [text.message, text.replied]
    description: The channel has stirred. If the bot is wanted in another thread, it sets this one aside.
    do:
      - noisy.add('text', quiet_after['text'])
      - {if: "'text' in held", do: [stale.add('text')]}
      - if: event.thread != live_thread and (event.to is not None or addressed or follows_up)
        do:
          - set_aside.add(live_thread, thread_limit)
          - aside_partner[live_thread] = text_partner
          - aside_followups[live_thread] = followups_left
          - aside_bystanders[live_thread] = bystanders_seen
          - live_thread = event.thread
          - text_partner = event.author
          - followups_left = followups_there
  - on: text.message
    when: addressed or follows_up
    description: It uses up a follow-up. Someone new has none until the bot answers them.
    do:
      - followups_left = max(0, followups_left - 1) if event.author == text_partner else 0
      - text_partner = event.author
      - bystanders_seen = 0
  - on: text.replied
    do: [text_partner = event.to, followups_left = followups, bystanders_seen = 0, skipped.discard('text'),
         # A call in the channel may be answered in a new thread.
         {if: callers, do: [callers.discard(event.to + '@' + event.thread), callers.discard(event.to + '@')]}]
  - on: set_aside.expired
    description: A thread's conversation is forgotten with it.
    do:
      - for_each: event.members
        do: [aside_partner.discard(item), aside_followups.discard(item), aside_bystanders.discard(item)]

  # Voice
  - on: voice.turn
    description: Does someone else hold the floor? If not, why is this turn for the bot, or not?
    do:
      - may_be_echo = event.wake_word and active('speaking') and not event.cancel
      # Speech that has lasted longer than the echo guard began before the bot did.
      - echoed = may_be_echo and echo.running and event.started_ago < echo_guard
      - assign: refusal
        cases:
          - {when: event.blank, then: empty_transcript}
          - {when: echoed, then: bot_turn_open}
          - when: >-
              active('speaking') and not may_barge_in(
              barge_in_policy, event.speaker in [voice_partner, latch_holder, tool_owner], event.wake_word,
              event.cancel or event.started_ago >= barge_in_speech and not event.backchannel, echo.running)
            then: bot_turn_open
          - {when: event.speaker == tool_owner, then: null}
          - {when: active('tool_followup') and not event.cancel, then: tool_followup_blocked}
          - {when: event.wake_word or event.speaker == interrupter, then: null}
          - {when: pause_owner and event.speaker != pause_owner, then: paused_for_another}
      - {if: may_be_echo and not refusal and event.verdict != 'allow', do: [echoed = true]}
      - answers_thought = thought_aired and not refusal and not active('speaking') and not active('playing')
      - assign: voice_why
        cases:
          - {when: refusal, then: "{refusal}"}
          - {when: event.wake_word, then: wake_word}
          - {when: active('speaking'), then: "{'cancel_phrase' if event.cancel else 'barge_in'}"}
          - {when: event.speaker == tool_owner, then: tool_followup_owner}
          - {when: event.speaker == interrupter, then: interrupted_reply_followup}
          - {when: event.speaker == pause_owner, then: pause_owner}
          - when: active('playing')
            then:
              cases:
                - when: active('wake_latch') or latch_closed is not None and now - event.started_ago < latch_closed
                  then: wake_latch_followup
                - {when: event.name_cue, then: name_cue}
                - {then: music_playing_not_awake}
          - {when: event.speaker == voice_partner, then: same_speaker_followup}
          - {when: in_voice, then: room_active}
          - {when: answers_thought, then: thought_answered}
          - {then: cold_ambient}
      - {if: in_voice and not refusal, do: [asker = voice_partner]}
      - if: event.verdict == 'deny' and doubtful
        do: ["voice_why = 'bot_turn_open' if active('speaking') else 'classifier_declined'"]
      - if: event.verdict == 'ask' and doubtful
        do:
          - emit: classify
            data: {classifier: "{'interrupt' if active('speaking') else 'admission'}"}
        else:
          - emit: turn
            data:
              surface: voice
              path: "{voice_path}"
              reason: "{voice_why}"
              cue:
                cases:
                  - {when: event.speaker == text_partner, then: They are also talking with you in text.}
                  - {when: in_text, then: You are also in a conversation in text.}
                  - {when: "'voice' in skipped", then: You chose silence last time.}
              interrupt: "{active('speaking') and voice_path == 'immediate'}"
              playback:
                cases:
                  - {when: not active('music') or voice_path != 'immediate', then: null}
                  - {when: event.playback, then: "{event.playback}"}
                  - {when: event.wake_word and active('playing'), then: listen}
  - on: voice.turn
    when: event.wake_word
    description: A wake word wins attention even if refused, but takes nobody's place unless heard.
    do:
      - if: not echoed
        do:
          - recency.start(voice_recency)
          - {if: not refusal or not voice_partner, do: [voice_partner = event.speaker, asker = event.speaker]}
          - {if: not refusal and pause_owner, do: [pause_owner = event.speaker]}
  - on: voice.turn
    description: Over music, a wake word opens the latch. So does a cue or a follow-up that is admitted.
    do:
      - >-
        keeps_awake = event.wake_word and not echoed and active('music')
        or active('playing') and (event.name_cue or active('wake_latch'))
        and not refusal and event.verdict == 'allow'
  - {on: [speech.finished, speech.interrupted], when: in_voice, do: [recency.start(voice_recency)]}
  - {on: speech.started, do: [skipped.discard('voice'), speech_overran = false]}
  - {on: reply.skipped, do: [skipped.add(event.surface)]}
  - {on: music.paused, when: active('music'), do: [pause_owner = event.by]}
  - {on: [music.started, music.stopped], do: [pause_owner = null]}

  # What the thoughts need to know of the room
  - on: [voice.turn, speech.*]
    do:
      - noisy.add('voice', quiet_after['voice'])
      - {if: "'voice' in held", do: [stale.add('voice')]}
  - on: text.message
    when: not event.from_bot
    do: ["peopled.add('text', empty_after['text'])"]
  - on: voice.turn
    do: ["peopled.add('voice', empty_after['voice'])"]

  # Thoughts
  - on: thought.drafted
    description: Revising a thought never lengthens its life.
    do:
      - if: event.surface in held
        do: ["revisions[event.surface] = revisions[event.surface] + 1"]
        else:
          - revisions[event.surface] = 1
          - held.add(event.surface, thought_life[event.surface])
      - thoughts[event.surface] = event.text
  - on: [thought.drafted, thought.kept]
    when: event.surface in held
    do:
      - stale.discard(event.surface)
      - asked.add(event.surface, revisit_after[event.surface])
  - on: thought.surfaced
    do:
      - if: event.surface in held and (text_free if event.surface == 'text' else voice_free)
        do:
          - {emit: thought, data: {surface: "{event.surface}", outcome: surfaced}}
          - held.discard(event.surface)
          - resting.add(event.surface, thought_spacing[event.surface])
          - if: event.surface == 'text'
            do: [posts.mark(24h)]
            else: [asker = null, answer_due.start(voice_recency)]
        else:
          - {emit: thought, data: {surface: "{event.surface}", outcome: withheld}}
  - on: thought.dropped
    do:
      - held.discard(event.surface)
      - asked.add(event.surface, ask_every[event.surface])
  - on: held.expired
    do:
      - {if: "'text' in event.members", do: [{emit: thought, data: {surface: text, outcome: expired}}]}
      - {if: "'voice' in event.members", do: [{emit: thought, data: {surface: voice, outcome: expired}}]}
  - on: [thought.*, held.expired]
    description: The words of a thought go with it.
    do:
      - {if: "'text' not in held", do: [thoughts.discard('text'), stale.discard('text')]}
      - {if: "'voice' not in held", do: [thoughts.discard('voice'), stale.discard('voice')]}

# ------------------------------------------------------------------------------------- 8. Promises
#
# `statemachine verify attention` proves each `always` and `never` for all events together. For the
# rest, and to find what breaks a promise, it searches each list under `over` by itself.

properties:
  music_never_changes_the_mode:
    on: music.*
    never: [changed(snapshot.state), changed(in_text), changed(in_voice)]
    over:
      - &song [voice.turn, music.*]
      - [text.message, music.*]
    samples: &few
      author: a
      to: a
      speaker: a
      by: a
      owner: a
      text: [clanky, hello]
      mention: false
      reply_to_bot: false
      from_bot: false
      continues_voice: true
      thread: null
      addressed_to: null
      started_ago: null
      verdict: allow

  no_overlay_wins_attention:
    description: Only a person's turn, or the bot's late answer to one, makes voice ACTIVE.
    except: voice.turn
    never: entered('voice.active') and not (before(owes_speech) and voice_partner == before(asker))
    over:
      - *song
      - &talk [voice.turn, speech.started, speech.finished, tool.followup]
    samples: *few

  text_never_gives_the_voice_floor:
    on: text.*
    never:
      - changed(in_voice) or changed(voice_partner)
      - entered('voice.active') or entered('wake_latch')
    over: [&both [text.message, voice.turn], &chat [text.*]]
    samples: *few

  voice_never_gives_the_text_floor:
    except: text.*
    never: entered('text.active')
    over: [*both, *talk]
    samples: *few

  voice_never_fades_in_mid_reply:
    when: not in_voice and before(in_voice)
    never: active('speaking') or active('tool_followup')
    over: *talk
    samples: *few

  another_bot_changes_nothing:
    on: text.message
    when: event.from_bot
    never: [changed(in_text), changed(text_partner), changed(followups_left)]
    over: *chat
    samples:
      {author: [a, b], to: a, text: [clanky, hello], continues_voice: false, thread: null, addressed_to: null}

  no_thought_surfaces_on_active_text:
    when: emitted('thought', output.outcome == 'surfaced' and output.surface == 'text')
    never: in_text
    over: [text.replied, thought.drafted, thought.surfaced]
    samples: {to: a, text: a, surface: text, thread: null}

  no_thought_surfaces_on_busy_voice:
    when: emitted('thought', output.outcome == 'surfaced' and output.surface == 'voice')
    never: in_voice or active('music') or active('speaking')
    over:
      - [voice.turn, thought.drafted, thought.surfaced]
      - [music.started, speech.started, thought.drafted, thought.surfaced]
    samples: {speaker: a, text: clanky, started_ago: null, verdict: allow, surface: voice}

  can_always_return_to_ambient:
    always_reachable: snapshot.state == 'AMBIENT'
    over: [*song, *talk, *chat]
    samples: *few
