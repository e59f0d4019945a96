"""Expressions as conditions on unknown values, for `check`, `diff` and the induction of `verify`.

Start at `terms.py`, which evaluates an expression. `symbols.py` knows what operators do to unknown
values, and `bdd.py` holds the conditions.
"""
