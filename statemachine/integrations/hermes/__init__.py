"""Hermes: its Kanban board, its hooks, and a plugin for it."""
