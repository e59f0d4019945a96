"""Scenario files: examples of what a machine does, which run as tests."""
