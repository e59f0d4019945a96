"""Finds a file and reads its YAML, keeping every value's place. Start with `document.py`."""
