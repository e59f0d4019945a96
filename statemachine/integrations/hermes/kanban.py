"""A released import path."""

from statemachine.integrations.hermes.board.kanban import Kanban

__all__ = ["Kanban"]
