"""Variants and copies that designers wrote against the office of an earlier release."""

import sqlite3
from contextlib import closing
from itertools import combinations

import pytest

from statemachine import load
from tests.support import FIXTURES, Agent


@pytest.fixture
def earlier(tmp_path):
    """The first release's office as a file. The store of format 1 holds it."""
    store = (FIXTURES / "store-format-1.db").as_uri() + "?immutable=1"
    with closing(sqlite3.connect(store, uri=True)) as database:
        [(_, document)] = database.execute("SELECT * FROM statemachine_definitions")
    (tmp_path / "earlier.yaml").write_text(document, "utf-8")
    return tmp_path / "earlier.yaml"


def rule_lists(part, route=()):
    for key, value in part.items():
        if key in ("transitions", "open", "close", "record", "ignore"):
            yield (*route, key), value
        elif key in ("states", "overlays"):
            for name, child in value.items():
                yield from rule_lists(child or {}, (*route, name))


def picked(rules, selector):
    return [rule for rule in rules if all(rule.get(key) == value for key, value in selector)]


def test_whatever_picked_out_a_rule_still_does(office, earlier):
    lists, checked = dict(rule_lists(office.document)), 0
    for route, rules in rule_lists(load(earlier).document):
        for rule in rules:
            pairs = [(key, rule[key]) for key in ("on", "after", "when", "to") if key in rule]
            for selector in (*combinations(pairs, 1), *combinations(pairs, 2)):
                if picked(rules, selector) == [rule]:
                    assert len(picked(lists[route], selector)) == 1, (route, selector)
                    checked += 1
    assert checked > 80


def test_every_name_is_still_there(office, earlier):
    earlier = load(earlier)
    assert earlier.states.keys() == office.states.keys()
    for section in ("params", "events", "vars", "let", "properties", "meta"):
        assert earlier.document[section].keys() <= office.document[section].keys()


def test_a_need_that_was_told_without_its_id_is_not_told_again(office, tmp_path):
    (tmp_path / "no_ids.yaml").write_text(
        """
        extends: office
        transitions:
          - {change: {when: need != announced}, do: [announced = need]}
          - drop: {when: announced is not None and not announced_is_first}
        """
    )
    alice = Agent(load(tmp_path / "no_ids.yaml"))
    alice.send("approval.requested", approval="a", note="deploy")
    alice.send("approval.requested", approval="b", note="delete")
    alice.engine.swap(office)
    assert alice.now.meta["needs"] == ["Needs approval: deploy", "Needs approval: delete"]
    alice.send("approval.resolved", approval="a")
    notes = [output.data["note"] for output in alice.outputs]
    assert notes == ["Needs approval: delete"]


def test_a_variant_with_no_meetings_loads_and_behaves(tmp_path):
    (tmp_path / "alone.yaml").write_text(
        """
        extends: office
        drop:
          overlays: [meeting]
          events: [meeting.joined, meeting.started, meeting.left]
          vars: [meetings]
          properties: [idle_can_be_got_back_to, error_leads_to_recovering, cooldown_is_respected,
            meeting_hides_no_error, meeting_moves_nothing_else, override_hides_no_wait,
            every_state_is_reachable]
        record: [drop: {on: meeting.joined}, drop: {on: meeting.left}]
        """
    )
    alice = Agent(load(tmp_path / "alone.yaml"))
    alice.send("approval.requested", approval="a")
    assert (alice.now.state, alice.now.meta["needs_person"]) == ("waiting", "approval")
