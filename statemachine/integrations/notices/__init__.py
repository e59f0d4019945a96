"""Tells people and programs what the machines emit, by reading the step record."""
