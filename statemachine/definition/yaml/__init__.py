"""Finds a file and reads its YAML, keeping the place of every value."""
