"""A released import path."""

from statemachine.machines.office.bulletin import Bulletin

__all__ = ["Bulletin"]
