"""`statemachine notices` on a store. tests/integrations/notices has it with real receivers."""

from unittest.mock import Mock

from statemachine import Engine
from statemachine.integrations.notices.outbox import OFF, Entry, Outbox
from statemachine.runtime import stores


def test_all_changes_are_made_on_one_connection(office, cli, tmp_path, monkeypatch):
    refused, off = Entry({"body": "{}"}, due=None), Entry({"url": "hash"}, due=None)
    with Engine(office, store=tmp_path / "office.db") as engine:
        outbox = Outbox(engine, "webhook-billing")
        for key, entry in {"first": refused, "second": refused, OFF: off}.items():
            outbox.put(key, entry)
        monkeypatch.setattr(stores, "open_store", opening := Mock(wraps=stores.open_store))
        changes = ("--resend", "first", "--drop", "second", "--resume", "webhook-billing")
        ran = cli("notices", "--store", tmp_path / "office.db", *changes)
        assert ran == (0, "1 to send again, 1 deleted, 1 turned on\n", "")
        assert outbox.all() == {"first": refused._replace(due=0), OFF: Entry({"url": ""}, None)}
    assert opening.call_count == 1
