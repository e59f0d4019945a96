machine: attention
params: {names: [clanky, clank]}

# `&name` marks a step or a turn, and `*name` repeats it.
scenarios:

  # Text

  A name or an alias is direct address:
    - &called
      send: text.message
      data: {author: alice, text: "clanky, any news?"}
      expect: {state: ACTIVE, outputs: [{output: turn, data: {path: immediate, reason: name_exact}}]}
    - send: text.message
      data: {author: bob, text: clank help}
      expect: {reason: name_alias, meta: {text: ACTIVE, voice: AMBIENT, text_partner: bob}}

  Talking about the bot is not talking to it:
    - send: text.message
      data: {author: alice, text: I saw clanky yesterday}
      expect: &overheard
        state: AMBIENT
        outputs: [{output: turn, data: {path: ambient, reason: cold_ambient}}]
    - {send: text.message, data: {author: alice, text: thanks clanky}, expect: *overheard}
    - {send: text.message, data: {author: alice, text: clankyish noises}, expect: *overheard}
    - {send: text.message, data: {author: alice, text: see example.clanky.dev}, expect: *overheard}
    - {send: text.message, data: {author: alice, text: "what do you think, clanky?"}, expect: ACTIVE}

  A reply to the bot is direct address:
    - send: text.message
      data: {author: alice, text: "why?", reply_to_bot: true}
      expect: {state: ACTIVE, outputs: [{output: turn, data: {path: immediate, reason: reply_to_bot}}]}

  An answer earns three follow-ups, however slowly they come:
    - *called
    - &answered {send: text.replied, data: {to: alice}}
    - &follow_up
      send: text.message
      data: {author: alice, text: and then}
      expect: {outputs: [{output: turn, data: {path: immediate, reason: same_author_followup}}]}
    - wait: 1h
    - *follow_up
    - *follow_up
    - send: text.message
      data: {author: alice, text: and then}
      expect: {state: AMBIENT, outputs: [{output: turn, data: {path: ambient}}]}

  Follow-ups can be turned off:
    params: {followups: 0}
    steps:
      - *called
      - *answered
      - {send: text.message, data: {author: alice, text: and then}, expect: AMBIENT}

  Another person's message ends the thread:
    - *called
    - *answered
    - send: text.message
      data: {author: bob, text: "lunch?"}
      expect: {state: AMBIENT, reason: other_author}
    - {send: text.message, data: {author: alice, text: sure}, expect: *overheard}

  A dead thread ends after twelve hours:
    - *called
    - {wait: 11h 59m, expect: ACTIVE}
    - {wait: 1m, expect: {state: AMBIENT, reason: thread_expired}}

  Another bot never wins attention:
    - send: text.message
      data: {author: robot, text: "clanky, hello", mention: true, from_bot: true}
      expect: {state: AMBIENT, outputs: [{output: turn, data: {path: ambient, reason: other_bot}}]}

  Eagerness shapes thoughts and not turns:
    params: {eagerness: {text: 0}}
    steps:
      - {send: text.message, data: {author: alice, text: morning}, expect: *overheard}
      - {wait: 1h, expect: {outputs: []}}
      - *answered
      - *follow_up

  # Busy rooms

  A name anywhere, or a pattern, can be made to count:
    params: {name_anywhere: true, wake_patterns: ['^!ask\b']}
    steps:
      - {send: text.message, data: {author: alice, text: thanks clanky}, expect: {reason: name_in_passing}}
      - {send: text.message, data: {author: bob, text: "!ask the time"}, expect: {reason: wake_pattern}}

  A conversation can outlast a bystander:
    params: {bystanders: 1}
    steps:
      - *called
      - *answered
      - {send: text.message, data: {author: bob, text: "lunch?"}, expect: ACTIVE}
      - *follow_up

  A message for someone else is no follow-up:
    - *called
    - *answered
    - send: text.message
      data: {author: alice, text: "can you check?", addressed_to: bob}
      expect: {state: AMBIENT, reason: other_addressee}

  Each thread keeps its own conversation:
    - *called
    - *answered
    - send: text.message
      data: {author: bob, text: "clanky, help", thread: build}
      expect: {meta: {text_partner: bob}}
    - *follow_up

  # Voice

  Voice fades at exactly 35 seconds:
    - &woken
      send: voice.turn
      data: {speaker: alice, text: hey clanky}
      expect: {state: ACTIVE, outputs: [{output: turn, data: {path: immediate, reason: wake_word}}]}
    - wait: 34999ms
    - &bob_is_heard
      send: voice.turn
      data: {speaker: bob, text: what about this one}
      expect: {outputs: [{output: turn, data: {path: immediate}}]}
    - {wait: 1ms, expect: {state: AMBIENT, reason: voice_faded}}
    - {send: voice.turn, data: {speaker: alice, text: anyway}, expect: *overheard}

  Voice does not fade while the bot speaks:
    - *woken
    - send: speech.started
    - {wait: 5m, expect: ACTIVE}
    - &bob_is_refused
      send: voice.turn
      data: {speaker: bob, text: what about this one}
      expect: {outputs: [{output: turn, data: {path: refused}}]}
    - send: speech.finished
    - {wait: 34s, expect: ACTIVE}
    - {wait: 1s, expect: AMBIENT}

  A slow answer takes the conversation up again:
    - *woken
    - {wait: 50s, expect: AMBIENT}
    - {send: speech.started, expect: {state: ACTIVE, meta: {voice_partner: alice}}}

  Speech gives up the floor after ten minutes, unless its end is then reported:
    - *woken
    - send: speech.started
    - {wait: 10m, expect: {state: AMBIENT, overlays: []}}
    - {send: speech.finished, expect: ACTIVE}

  A tool's result belongs to one person, but anyone may cancel:
    - *woken
    - {send: tool.followup, data: {owner: alice}}
    - send: voice.turn
      data: {speaker: alice, text: the second one, verdict: ask}
      expect: {outputs: [{output: turn, data: {path: immediate, reason: tool_followup_owner}}]}
    - *bob_is_refused
    - send: voice.turn
      data: {speaker: bob, text: stop}
      expect: {outputs: [{output: turn, data: {path: immediate}}]}
    - {wait: 10s, expect: {overlays: []}}
    - {send: tool.followup, data: {owner: alice}}
    - send: tool.done
    - *bob_is_heard

  Voice carries into text only when its own person brings it there:
    - *woken
    - {send: text.message, data: {author: alice, text: brb}, expect: {meta: {text: AMBIENT}}}
    - send: text.message
      data: {author: bob, text: this one, continues_voice: true}
      expect: {meta: {text: AMBIENT}}
    - send: text.message
      data: {author: alice, text: this one, continues_voice: true}
      expect: {reason: voice_continued, meta: {text: ACTIVE, voice: ACTIVE}}

  Text gives voice a cue and not the floor:
    - *called
    - send: voice.turn
      data: {speaker: alice, text: anyway}
      expect:
        meta: {text: ACTIVE, voice: AMBIENT}
        outputs: [{output: turn, data: {path: ambient, cue: ...in text.}}]

  # Music

  Over music the bot must be woken:
    - {send: music.started, expect: AMBIENT}
    - send: voice.turn
      data: {speaker: bob, text: good song, verdict: ask}
      expect: {outputs: [{output: turn, data: {path: refused, reason: music_playing_not_awake}}]}
    - *woken
    - {wait: 30s, expect: {state: ACTIVE, overlays: [music]}}
    - *bob_is_refused

  The latch is open to all, and passes to whoever is admitted:
    - send: music.started
    - *woken
    - wait: 29s
    - send: voice.turn
      data: {speaker: bob, text: louder, verdict: ask}
      expect: {outputs: [{output: classify, data: {classifier: admission}}]}
    - {send: voice.turn, data: {speaker: bob, text: louder, verdict: allow}}
    - {wait: 29s, expect: {overlays: [music, wake_latch], vars: {latch_holder: bob}}}
    - {send: music.stopped, expect: {overlays: []}}

  A pause belongs to the person it was made for:
    - send: music.started
    - *woken
    - {send: music.paused, data: {by: alice}}
    - *bob_is_refused
    - wait: 30s
    - {send: music.started, expect: {overlays: [music, wake_latch]}}
    - *bob_is_heard

  Speech that began before the latch closed still counts:
    - send: music.started
    - *woken
    - {wait: 32s, expect: {overlays: [music]}}
    - send: voice.turn
      data: {speaker: bob, text: louder, started_ago: 3s}
      expect: {outputs: [{output: turn, data: {path: immediate, reason: wake_latch_followup}}]}

  Whoever cut the bot off is heard over the music:
    - send: music.started
    - send: speech.started
    - &cut_off {send: speech.interrupted, data: {by: alice}}
    - send: voice.turn
      data: {speaker: alice, text: I meant the other one}
      expect: {outputs: [{output: turn, data: {path: immediate, reason: interrupted_reply_followup}}]}
    - *bob_is_refused
    - {send: speech.started, expect: {overlays: [speaking, music]}}
    - *cut_off
    - {wait: 35s, expect: {overlays: [music]}}

  The bot listens after it has spoken over music:
    - send: music.started
    - send: speech.started
    - {send: speech.finished, expect: {state: AMBIENT, overlays: [music, wake_latch]}}
    - *bob_is_heard

  # Thoughts

  A quiet channel invites a thought:
    - {send: text.message, data: {author: alice, text: morning}}
    - {wait: 60s, expect: {outputs: [{output: consider, data: {surface: text, thought: null}}]}}
    - {send: thought.drafted, data: {surface: text, text: Share the forecast.}}
    - send: thought.surfaced
      data: {surface: text}
      expect: {state: AMBIENT, outputs: [{output: thought, data: {outcome: surfaced}}]}

  A held thought outlives a change in the room, but not its time:
    - {send: thought.drafted, data: {surface: voice, text: Ask about the game.}}
    - {send: voice.turn, data: {speaker: alice, text: anyway}, expect: {active: [holding]}}
    - wait: 45s
      expect: {outputs: [{output: consider, data: {thought: Ask about the game., reconsider: true}}]}
    - {send: thought.kept, data: {surface: voice}}
    - {wait: 10s, expect: {outputs: [{output: consider, data: {reconsider: false}}]}}
    - {wait: 184s, expect: {active: [holding]}}
    - {wait: 1s, expect: {outputs: [{output: thought, data: {outcome: expired}}]}}

  The room may answer a spoken thought:
    - {send: thought.drafted, data: {surface: voice, text: Ask about the game.}}
    - {send: thought.surfaced, data: {surface: voice}, expect: AMBIENT}
    - send: voice.turn
      data: {speaker: alice, text: we won}
      expect: {state: ACTIVE, outputs: [{output: turn, data: {path: immediate, reason: thought_answered}}]}

  No thought surfaces in a live thread:
    - {send: thought.drafted, data: {surface: text, text: Share the forecast.}}
    - *called
    - send: thought.surfaced
      data: {surface: text}
      expect: {active: [holding], outputs: [{output: thought, data: {outcome: withheld}}]}
