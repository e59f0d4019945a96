"""`verify`: proves each of a definition's properties, or finds events that break it.

Start at `verifier.py`, which orders the work and gives the verdicts. `search.py` tries every order
of some events, `walks.py` makes random runs, `induction/` proves a property for all events, and
`way_back.py` looks for a way out of a possible trap. `report.py` puts the verdicts in words.
"""
