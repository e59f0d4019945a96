"""Other programs' protocols to our events, and back.

`sources` lists them for `run` and `serve`. Start at `tracker`, which every translator that feeds
an office sits on: `openclaw/`, `hermes/hooks/`, `coding_agents/` and `otel`. `live` keeps a source
connected, and `host` takes its events. `logs` replays one, and `fields` reads another program's
JSON.
"""
