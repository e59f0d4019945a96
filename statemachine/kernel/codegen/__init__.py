"""Turns guards, actions, microsteps and views into Python functions."""
