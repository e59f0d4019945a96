"""Checks each section of a file against the others. `loader.build_definition` gives the order."""
