"""A large set is a tree, and nobody may be able to tell it from a dict."""

import random

import pytest

from statemachine import Engine, ManualClock, StepError, limits
from statemachine.kernel import members
from statemachine.kernel.codegen import operations
from statemachine.kernel.members import LargeSet, without_due
from statemachine.kernel.state import NEVER
from tests.support import START, Agent, machine


def assert_alike(large, model, absent):
    assert list(large.items()) == list(model.items())
    assert (list(large), list(large.values())) == (list(model), list(model.values()))
    assert list(reversed(large)) == list(reversed(model))
    assert len(large) == len(model)
    assert all(member in large and large[member] == entry for member, entry in model.items())
    assert large == model
    assert large != {**model, absent: (None, None)}
    assert absent not in large
    with pytest.raises(KeyError):
        large[absent]
    if type(large) is LargeSet:
        assert large.earliest == min((due for due, _ in model.values() if due), default=NEVER)


@pytest.mark.parametrize(("seed", "size"), [(0, 20), (1, 40), (2, 256), (3, 700)])
def test_it_behaves_as_a_dict_and_never_changes(seed, size):
    chance, now = random.Random(seed), 0
    names = [*range(size), *(f"m{number}" for number in range(size))]

    def entry():
        return chance.choice([None, now + chance.randint(1, 400)]), chance.choice([None, "a", "b"])

    model = {name: entry() for name in chance.sample(names, size)}
    large, past = LargeSet.of(model), []
    for turn in range(1_200):
        large = large if type(large) is LargeSet else LargeSet.of(large)
        # Long spells of growing and of shrinking, which fill and empty whole branches.
        if chance.random() < (0.9 if turn % 400 < 300 else 0.2):
            name, new = chance.choice(names), entry()
            large, model = large.put(name, new), {**model, name: new}
        elif chance.random() < 0.5:
            gone = chance.choices(names, k=3) + list(model)[: chance.randint(0, size // 20)]
            large = large.without(gone)
            model = {name: kept for name, kept in model.items() if name not in gone}
        else:
            now += chance.randint(0, 10)
            large, due = without_due(large, now)
            assert due == [name for name, (end, _) in model.items() if end and end <= now]
            model = {name: kept for name, kept in model.items() if name not in due}
        assert len(large) == len(model)
        if turn % 20 == 0:
            past.append((large, model))
    for large, model in past:
        assert_alike(large, model, "nobody")


GUESTS = """
    events:
      come: {who: str, stay: "duration?", note: "str?"}
      go: {who: str}
      knock: {}
      sweep: {who: str}
      close: {}
    outputs:
      left: {who: "list[str]"}
      swept: {kept: "list[str]", seen: "list[str]", letters: int, is_in: bool, are_short: bool}
    functions: {same: {args: {names: "list[str]"}, returns: "list[str]"}}
    vars: {guests: set}
    meta: {count: "{len(guests)}", guests: "{guests}"}
    record:
      - {on: come, do: ["guests.add(event.who, event.stay, note=event.note)"]}
      - {on: go, do: [guests.discard(event.who)]}
      - {on: knock, do: [guests.mark(10m)]}
      - {on: close, do: [guests.clear()]}
      - {on: guests.expired, do: [{emit: left, data: {who: "{event.members}"}}]}
      - on: sweep
        do:
          - for_each: guests
            do: [{if: item > event.who and item < event.who + 'z', do: [guests.discard(item)]}]
          - emit: swept
            data:
              kept: "{[name for name in guests if name != event.who]}"
              seen: "{same([name for name in guests])}"
              letters: "{sum(len(name) for name in guests)}"
              is_in: "{event.who in guests}"
              are_short: "{all(len(name) < 4 for name in guests)}"
    states:
      quiet:
        note: "{guests.notes}"
        transitions: [{when: len(guests) > 40, to: crowded}]
      crowded:
        note: "Here: {guests}"
        transitions: [{when: not guests, to: quiet}, {on: go, when: len(guests) < 30, to: quiet}]
"""
EDITED = GUESTS.replace("vars: {guests: set}", "vars: {floor: int, guests: set}")


def evening(store):
    """All that can be seen of a party that fills and empties, with restarts and edits."""
    chance, clock, seen = random.Random(0), ManualClock(START), []
    versions = [machine(text, same=list) for text in (GUESTS, EDITED)]
    engine, edits = Engine(versions[0], clock=clock, store=store), 0
    for turn in range(360):
        who, is_early = f"g{chance.randrange(150)}", turn % 180 < 120
        stay, note = chance.choice([None, 300, 900]), chance.choice([None, f"{who}'s coat"])
        event, data = chance.choices(
            [
                ("come", {"who": who, "stay": stay, "note": note}),
                ("knock", {}),
                ("go", {"who": who}),
                ("sweep", {"who": who[:2]}),
            ],
            [30, 6, 3, 1] if is_early else [1, 1, 3, 2],
        )[0]
        result = engine.send("a", *(("close",) if turn == 300 else (event, data)))
        clock.advance(chance.choice([0, 2] if is_early else [0, 30]))
        seen += [engine.variables("a"), result.ignored]
        if turn % 30 == 25:
            seen += [result.explain().to_dict(), engine.explain("a").to_dict()]
        if turn == 110:
            seen += [engine.forecast("a").to_dict()]
        if turn % 100 == 99:
            engine.swap(versions[(edits := edits + 1) % 2])
        if turn % 15 == 0 and store != ":memory:":
            engine.close()
            engine = Engine(versions[edits % 2], clock=clock, store=store)
    with engine:
        return seen, [step.to_dict() for step in engine.steps()]


def test_an_engine_shows_the_same_as_with_dicts_alone(monkeypatch, tmp_path):
    in_memory, on_disk = evening(":memory:"), evening(tmp_path / "party.db")
    for module in (members, operations):
        monkeypatch.setattr(module, "LARGEST_DICT", limits.COLLECTION_SIZE)
    expected = evening(":memory:")
    counts = [step["snapshot"]["meta"]["count"] for step in expected[1] if step["snapshot"]]
    assert max(counts) > 64
    assert any(output["output"] == "left" for step in expected[1] for output in step["outputs"])
    assert in_memory == expected
    assert on_disk == expected


def test_a_full_set_refuses_only_a_new_member(monkeypatch):
    monkeypatch.setattr(limits, "COLLECTION_SIZE", 50)
    agent = Agent(machine(GUESTS, same=list))
    for number in range(50):
        agent.send("come", who=f"g{number}")
    with pytest.raises(StepError, match="limit of 50 members"):
        agent.send("come", who="late")
    agent.send("come", who="g7", stay=60)
    agent.wait(60)
    assert agent.vars["guests"] == [f"g{number}" for number in range(50) if number != 7]
