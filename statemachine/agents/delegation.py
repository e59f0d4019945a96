"""A released import path."""

from statemachine.machines.delegation import Brief, Packet, RoleOutput, make_brief, read_envelope

__all__ = ["Brief", "Packet", "RoleOutput", "make_brief", "read_envelope"]
