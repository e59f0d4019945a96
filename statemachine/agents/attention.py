"""A released import path."""

from statemachine.machines.attention import Attention, Turn

__all__ = ["Attention", "Turn"]
