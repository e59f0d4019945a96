"""A process checks each shipped machine once."""

import shutil

from statemachine import load
from statemachine.definition import loader
from statemachine.definition.yaml import locations


def test_a_change_to_one_load_does_not_reach_the_next():
    load("role").document["states"].clear()
    assert load("role").document["states"]


def test_an_edited_shipped_machine_is_read_again(tmp_path, monkeypatch):
    before = load("role")
    file = tmp_path / "role.yaml"
    shutil.copy(before.file, file)
    for module in (loader, locations):
        monkeypatch.setattr(module, "SHIPPED", tmp_path)
    assert load("role").name == "role"
    file.write_text(file.read_text().replace("machine: role", "machine: part"))
    assert load("role").name == "part"
