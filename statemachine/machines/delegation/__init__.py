"""What goes to a role and what comes back: the packet, the envelope, and the brief made of them."""

from statemachine.machines.delegation.brief import Brief, make_brief
from statemachine.machines.delegation.envelope import RoleOutput
from statemachine.machines.delegation.extraction import read_envelope
from statemachine.machines.delegation.packet import Packet

__all__ = ["Brief", "Packet", "RoleOutput", "make_brief", "read_envelope"]
