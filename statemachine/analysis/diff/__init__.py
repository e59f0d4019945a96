"""What an edit to a machine changes.

Start at `comparison.py`, which lists the changes in meaning by reading both versions. `cards.py`,
`checks.py`, `timelines.py` and `backtest.py` run both, and `review.py` puts it all on one page.
"""
