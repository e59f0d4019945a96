"""Scenario files: examples of what a machine does, which run as tests.

Start at `shape.py`, which has the keys of a file. `reading.py` checks one, `running.py` plays it,
and `matching.py` compares the results. `collecting.py` hands them to pytest.
"""
