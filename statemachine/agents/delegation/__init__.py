"""What goes to a role and what comes back: the packet, the envelope, and the brief made of them."""

from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.extraction import read_envelope
from statemachine.agents.delegation.packet import Packet

__all__ = ["Packet", "RoleOutput", "read_envelope"]
