"""Hermes' hooks as events."""
