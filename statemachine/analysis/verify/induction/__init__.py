"""Proofs for all events together, with any values and any timing. Start at `prover.py`.

`steps.py` runs one step of the machine on symbols in place of values, `terms.py` evaluates its
expressions, `symbols.py` knows what operators do to symbols, and `bdd.py` holds the conditions.
"""
