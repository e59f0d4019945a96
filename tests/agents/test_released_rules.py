"""A variant selects a shipped rule by some of its keys, so a new rule must not match them too."""

import json
from collections import defaultdict
from itertools import combinations

import pytest

from statemachine import load
from tests.support import FIXTURES

# The changelog gives the upgrade step for this guard.
CHANGED_GUARD = "event.wake_word"


def as_set(value):
    return set(value) if isinstance(value, list) else {value}


def selectors(rule, rules):
    """Each choice of one or two keys that picks out this rule alone."""
    for pairs in (*combinations(rule.items(), 1), *combinations(rule.items(), 2)):
        fits = [all(as_set(other.get(k)) == as_set(v) for k, v in pairs) for other in rules]
        if sum(fits) == 1 and ("when", CHANGED_GUARD) not in pairs:
            yield dict(pairs)


@pytest.mark.parametrize("machine", ["office", "attention", "delegation", "role", "council"])
def test_whatever_selected_a_released_rule_still_does(machine, tmp_path):
    # A variant can change a rule only once, so each of a rule's selectors goes in another one.
    variants = defaultdict(lambda: {"extends": machine})
    for listed in map(json.loads, (FIXTURES / "released-rules.jsonl").read_text().splitlines()):
        *parents, key = listed["route"].split(".")
        for rule in listed["rules"] if listed["machine"] == machine else ():
            for number, selector in enumerate(selectors(rule, listed["rules"])):
                part = variants[number]
                for name in parents:
                    part = part.setdefault(name, {})
                part.setdefault(key, []).append({"change": selector})
    assert len(variants) >= 3
    for variant in variants.values():
        (tmp_path / "ours.yaml").write_text(json.dumps(variant))
        assert load(tmp_path / "ours.yaml").states.keys() == load(machine).states.keys()
