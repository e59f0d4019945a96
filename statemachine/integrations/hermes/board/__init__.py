"""Hermes' Kanban board: reading it as events, and writing to it."""
