"""What goes to a role and what comes back: the packet, the envelope, and the brief made of them.

Start with `packet.py` and `envelope.py`. `extraction.py` finds an envelope in a model's text, and
`functions.py` has the host functions that delegation.yaml declares. `brief.py` asks the machine,
through `simulated.py`, who must decide what.
"""

from statemachine.agents.delegation.brief import Brief, make_brief
from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.extraction import read_envelope
from statemachine.agents.delegation.packet import Packet

__all__ = ["Brief", "Packet", "RoleOutput", "make_brief", "read_envelope"]
