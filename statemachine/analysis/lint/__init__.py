"""The warnings of `check`: likely mistakes that can be seen without running a machine."""
