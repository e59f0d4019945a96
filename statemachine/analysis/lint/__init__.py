"""The warnings of `statemachine check`, found by reading a definition without running it.

Start at `linter.py`, which calls each kind of check. `logic.py` decides whether guards can hold.
"""
