"""Reads a Hermes Kanban board as events for the delegation machine or the office.

Start with `follower.py`. `database.py` reads the board, `history.py` and `task.py` turn its log
into each task's events, and `assignees.py` turns those into the office's. `handoffs.py` gathers
envelopes for a brief, and `live.py` follows a board for `serve`.
"""
