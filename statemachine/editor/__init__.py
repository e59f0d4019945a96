"""The language server. It learns the language from the loader, and has no rules of its own.

Start at `server.py`, which hands each request to `answers.py`. `mentions.py` listens to one load
and notes where each name is written, and `index.py` joins those notes across variants.
"""
