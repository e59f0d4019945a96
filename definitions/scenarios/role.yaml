machine: role

scenarios:
  A role is a card until it needs more, and again afterwards:
    - expect: {state: role_card, reason: no_need}
    - &goes_live
      send: need.observed
      data: {need: persistent_memory}
      expect:
        state: live_profile
        reason: need_observed
        outputs: [{output: reminder, data: {text: A profile is no sandbox...}}]
    - {send: need.observed, data: {need: scheduled_work}, expect: {outputs: []}}
    - {send: need.ended, data: {need: scheduled_work}, expect: live_profile}
    - &goes_back
      send: need.ended
      data: {need: persistent_memory}
      expect: {state: role_card, reason: need_ended, meta: {live: false, bot: false}}

  A deferred role is still a card:
    - send: role.deferred
      data: {until: there is recurring work}
      expect: {state: role_card, reason: deferred, note: Deferred until there is recurring work}
    - *goes_live

  Portability counts once the profile is live:
    - {send: need.observed, data: {need: portability}, expect: role_card}
    - {send: need.observed, data: {need: distinct_tools}, expect: distribution}
    - {send: need.ended, data: {need: portability}, expect: live_profile}

  Only a live profile can prove that it needs a bot:
    - {send: need.observed, data: &channel {need: own_channel}, expect: role_card}
    - *goes_live
    - &gets_a_bot
      send: need.observed
      data: *channel
      expect: {state: dedicated_bot, reason: channel_proven}
    - {send: need.ended, data: *channel, expect: live_profile}

  A bot can be distributed too, and both go with the profile:
    - *goes_live
    - *gets_a_bot
    - send: need.observed
      data: {need: portability}
      expect: {state: dedicated_bot, meta: {distributed: true, bot: true}}
    - *goes_back

  An unknown need is refused:
    - {send: need.observed, data: {need: prestige}, refused: unknown Need 'prestige'}
