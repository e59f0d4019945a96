"""The expression language: text to type-checked terms and statements. Start with `terms.py`."""
