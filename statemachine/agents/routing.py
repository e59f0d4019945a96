"""A released import path."""

from statemachine.machines.office.routing import route

__all__ = ["route"]
