"""Turns guards, actions, microsteps and views into Python functions. Start with `planner.py`.

It remembers what `compiler.py` makes of the lines from `microstep_code.py` and `views.py`.
`term_code.py` writes the expressions in those lines, and `operations.py` holds what they call.
"""
