"""`extends`: a machine written as changes to another. Start with `extending.py`."""
