machine: role
kind: role
description: How much of its own a role needs, from a card that the orchestrator plays to a bot.

# A role is a card until it shows a need that only a live profile meets, and is one again when the
# last such need ends. A distribution and a dedicated bot are each built on a live profile.

reasons:
  no_need: Nothing calls for a profile of its own.
  deferred: It is expected to go live, but not yet.
  need_observed: It needs something that a card cannot give.
  need_ended: What it needed before, it needs no longer.
  must_be_portable: Its profile has to move between machines, or be shared.
  channel_proven: As a live profile, it showed that it needs its own channel.

public:
  role_card: {description: The orchestrator plays it., color: "#57606a", glyph: ○}
  live_profile: {description: It has its own identity and memory., color: "#1a7f37", glyph: ●}
  distribution: {description: A live profile that is packaged to share., color: "#0969da", glyph: ◆}
  dedicated_bot: {description: A live profile with its own channel., color: "#8250df", glyph: ◎}

meta:
  live: "{active('live')}"
  distributed: "{active('distribution')}"
  bot: "{active('dedicated_bot')}"

enums:
  Need:
    # Any of these makes a live profile.
    - persistent_memory
    - evolving_judgment
    - repeated_dialogue
    - distinct_system_prompt
    - distinct_tools
    - distinct_permissions
    - scheduled_work
    - separate_artifacts
    # These two do not.
    - portability
    - own_channel

events:
  need.observed: {need: Need}
  need.ended: {need: Need}
  role.deferred: {until: "str?"}

outputs:
  reminder: {text: str}

vars:
  triggers: {type: set, description: the needs that only a live profile meets}
  portable: {type: bool, description: its profile has to move or be shared}

record:
  - on: need.observed
    when: event.need not in ['portability', 'own_channel']
    do: [triggers.add(event.need)]
  - {on: need.ended, do: [triggers.discard(event.need)]}
  - {on: need.observed, when: event.need == 'portability', do: [portable = true]}
  - {on: need.ended, when: event.need == 'portability', do: [portable = false]}

initial: {to: role_card, reason: no_need}
states:
  role_card:
    transitions:
      - {when: len(triggers) > 0, to: live, reason: need_observed}
      - on: role.deferred
        to: role_card
        reason: deferred
        note: "{'Deferred until ' + event.until if event.until else 'Deferred'}"

  live:
    type: parallel
    shows:
      cases:
        - {when: active('dedicated_bot'), then: dedicated_bot}
        - {when: active('distribution'), then: distribution}
        - {then: live_profile}
    note: "Needs {triggers}"
    entry:
      - emit: reminder
        data: {text: A profile is no sandbox. Set its permissions and working directory yourself.}
    transitions:
      - {when: len(triggers) == 0, to: role_card, reason: need_ended}
    states:
      packaging:
        states:
          local:
            transitions:
              - {when: portable, to: distribution, reason: must_be_portable}
          distribution:
            transitions:
              - {when: not portable, to: local, reason: need_ended}
      channel:
        description: Only a need seen while the profile is live counts as proof.
        states:
          shared:
            transitions:
              - on: need.observed
                when: event.need == 'own_channel'
                to: dedicated_bot
                reason: channel_proven
          dedicated_bot:
            transitions:
              - {on: need.ended, when: event.need == 'own_channel', to: shared, reason: need_ended}

properties:
  no_bot_without_a_live_profile:
    description: A dedicated bot is given only to a role that was already live, and goes with it.
    when: snapshot.state == 'dedicated_bot'
    always: before(active('live')) and len(triggers) > 0
    samples: &few
      need: [persistent_memory, scheduled_work, portability, own_channel]
      until: null

  no_distribution_without_a_portable_profile:
    when: active('distribution')
    always: portable and len(triggers) > 0
    samples: *few

  live_exactly_while_needed:
    description: Any trigger makes a live profile, and nothing else does.
    always: (snapshot.state != 'role_card') == (len(triggers) > 0)
    samples: *few

  promotion_comes_with_a_reminder:
    when: entered('live')
    always: emitted('reminder')
    samples: *few
