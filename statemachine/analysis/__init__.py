"""Questions about a definition, in packages named as the commands are.

`lint/` is behind `check`, and `scenarios/` behind `test`. `schema.py` and `stubs.py` describe a
machine to editors and type checkers, and `durations.py` measures time in a state.
"""
