"""The import paths of the first release keep working."""

from importlib import import_module

import pytest

NAMES = {
    "": "load Definition Engine ManualClock Result Snapshot Output render_svg from_transitions"
    " to_transitions DefinitionError DiagramError InputError StateMachineError StepError"
    " StoreError UnknownAgentError",
    ".server": "create_app",
    ".agents.routing": "route",
    ".agents.bulletin": "Bulletin",
    ".agents.attention": "Attention Turn",
    ".agents.delegation": "RoleOutput Packet Brief read_envelope make_brief",
    ".integrations.hermes.kanban": "Kanban",
}


@pytest.mark.parametrize("module", NAMES)
def test_each_supported_name_is_where_it_was(module):
    found = import_module(f"statemachine{module}")
    assert [name for name in NAMES[module].split() if not callable(getattr(found, name))] == []
