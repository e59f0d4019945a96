"""Definitions to and from SCXML, XState and the `transitions` library.

Start at `FORMAT_import.py` or `FORMAT_export.py`. Imports share `conversion.py` and `writing.py`.
What the other side cannot express is reported as a loss; `losses.py` has those of every export.
"""
