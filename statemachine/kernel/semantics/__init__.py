"""Which states a set of transitions exits and enters, and in what order.

Start at `microstep.py`, which applies SCXML's rules across regions. `regions.py` asks the
`transitions` library about each region, and `tree.py` holds the states that both work on.
"""
