"""Event files as people really save them."""

import json
from unicodedata import normalize

import pytest


def started(agent, run="r"):
    return {"at": 0, "agent": agent, "event": "run.started", "data": {"run": run}}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_gets_one_message_that_names_the_cause(cli, indent):
    ran = cli("run", "office", "-", stdin=json.dumps([started("a")] * 3, indent=indent).encode())
    [said] = ran.err.splitlines()
    assert (ran.status, "this is a JSON array" in said) == (1, True)


@pytest.mark.parametrize("event", [started, lambda name: started("a", name)])
def test_one_name_in_two_unicode_forms_gets_a_warning(cli, event):
    lines = [json.dumps(event(normalize(form, "zoë"))) for form in ("NFC", "NFD", "NFC", "NFD")]
    ran = cli("run", "office", "-", stdin="\n".join(lines).encode())
    [said] = ran.err.splitlines()
    assert (ran.status, said.startswith("<stdin>:2: warning"), "NFC and NFD" in said) == (0, 1, 1)
