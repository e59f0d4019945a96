"""Checks each section of a file against the others, and builds the model's parts."""
