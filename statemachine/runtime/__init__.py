"""Many agents over time: what gives the pure kernel a clock, a store and readers.

Start at `engine.py`. A send goes through `sending.py` to `commits.py`, the one way to change a
store, and so do the timers of `scheduler.py` and the task attempts of `tasks.py`. `reader.py` has
the methods that only read.
"""
