"""Claude Code, Codex and Gemini CLI, by their hooks and their own files.

`settings` installs `hook`, which cuts each payload down and leaves it in the spool. `live` takes
it from there to a `session`, which makes the office's events: start reading at those two. `files`
and `processes` find out what the programs fire no hook for. `log` replays a file of payloads.
"""
