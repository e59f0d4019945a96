"""The rules of execution, with no clock, I/O or log. Start with `step.py`, and then `advance.py`.

`state.py` is one agent. `semantics/` finds where transitions lead, and `codegen/` compiles that.
`commands.py` and `tasks.py` are what a runtime asks about commands and tells about tasks.
`intake.py` checks an event, `codec.py` stores a state, and `migration.py` follows an edit.
"""
