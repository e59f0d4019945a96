"""Proofs for all events together, with any values and any timing. Start at `prover.py`.

`steps.py` and `actions.py` run one step of the machine on symbols in place of values, and
`scope.py` gives its expressions what they read. The symbols are those of `analysis/symbolic/`.
"""
