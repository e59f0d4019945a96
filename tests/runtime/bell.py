"""A machine whose output comes from a timer, with no sender to give it to."""

BELL = """
    events: {wind: {}, say: {text: str, secret: {type: "str?", transient: true}}}
    outputs: {ring: {count: int}}
    vars: {rung: int}
    states:
      still: {transitions: [{on: wind, to: wound}]}
      wound:
        transitions:
          - {after: 60s, to: still, do: [rung += 1, {emit: ring, data: {count: "{rung}"}}]}
"""
PATIENCE = 20
