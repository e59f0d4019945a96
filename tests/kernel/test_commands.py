"""A command is a request: the machine takes it, or refuses it with a reason and changes nothing."""

import json
import random
import re
from itertools import product

import pytest

from statemachine.definition.loader import load_data, load_text
from statemachine.kernel.codec import dump_state
from statemachine.kernel.commands import accepted_at, allowed
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.state import NEVER
from statemachine.kernel.step import Kernel
from tests.kernel.charts import Chart
from tests.support import machine, problems, rounds, source

REFUND = """
machine: refund
reasons: [asked, too_much]
reason: asked
params: {limit: 500}
vars: {amount: int, asks: int}
events: {nudged: {}}
commands:
  propose:
    description: Propose a refund.
    by: model
    fields: {amount: {type: int, min: 1}}
  approve: {by: [person, host]}
  close:
refuse:
  - {on: propose, when: event.amount > limit, reason: too_much, note: "The limit is {limit}"}
record:
  - {on: "*", do: [asks += 1]}
states:
  open:
    transitions: [{on: propose, to: proposed, do: [amount = event.amount]}]
  proposed:
    transitions:
      - {on: approve, when: asks < 9 and amount <= limit // 5, to: paid}
      - {on: close, to: paid}
  paid: {type: final}
"""


def started(text, now=0):
    return Kernel(machine(text)).start(now)


def give(state, name, now=0, **data):
    kernel = Kernel.of(state)
    return kernel.step(state, name, kernel.intake.check(name, data), now)


def names(state, now=0):
    return [command.name for command in allowed(state, now)]


def test_a_legal_command_is_taken_as_an_event_is():
    state = give(started(REFUND), "propose", amount=50)
    assert (state.refusal, state.view.shows, state.values) == (None, "proposed", [50, 1])


def test_a_refuse_entry_gives_its_reason_and_note_before_record_runs():
    before = started(REFUND)
    state = give(before, "propose", amount=501)
    assert state.refusal == ("too_much", "The limit is 500")
    assert dump_state(state) == dump_state(before)
    assert not state.is_ignored


def test_the_note_says_where_the_command_is_legal():
    refusal = give(started(REFUND), "approve").refusal
    assert refusal == ("asked", "approve is not allowed in open; it is allowed in proposed")


def test_the_note_gives_the_false_part_of_the_guard_with_its_values():
    state = give(give(started(REFUND), "propose", amount=400), "approve")
    note = "approve needs amount <= limit // 5, but amount is 400 and limit // 5 is 100"
    assert state.refusal == ("asked", note)
    assert state.values == [400, 1]


def test_a_finished_agent_refuses_every_command():
    state = give(give(started(REFUND), "propose", amount=50), "close")
    assert give(state, "close").refusal.note == "close is not allowed, as the agent has finished"
    assert names(state) == []


def test_an_ignore_entry_refuses_a_command():
    state = started("""
        vars: {mode: {type: str, initial: quiet}}
        commands: {go: {}}
        ignore: [{on: "*", when: mode == 'quiet'}]
        states: {a: {transitions: [{on: go, to: a}]}}
    """)
    note = "go is not allowed when mode == 'quiet', and mode is 'quiet'"
    assert give(state, "go").refusal == ("r", note)
    assert names(state) == []


def test_a_let_is_told_by_its_description():
    state = started("""
        vars: {runs: set}
        let: {busy: {value: len(runs) > 0, description: "a run is {open}"}}
        commands: {stop: {}}
        states: {a: {transitions: [{on: stop, when: busy, to: a}]}}
    """)
    assert (
        give(state, "stop").refusal.note == "stop needs busy (a run is {open}), but len(runs) is 0"
    )


WILD = """
commands: {go: {}}
states:
  both:
    type: parallel
    states:
      watch: {states: {calm: {transitions: [{on: "*", to: TARGET}]}, woken: {}}}
      work: {states: {idle: {transitions: [NAMED]}, busy: {}}}
  away: {}
"""


def test_a_wildcard_does_not_make_a_command_legal_but_hears_one_that_is():
    wild = WILD.replace("TARGET", "woken")
    refused = give(started(wild.replace("NAMED", "")), "go")
    assert refused.refusal.note == "go is not allowed in any state"
    taken = give(started(wild.replace("NAMED", "{on: go, to: busy}")), "go")
    assert taken.configuration.leaves == ("both.watch.woken", "both.work.busy")


def test_a_command_whose_transition_loses_a_conflict_is_refused():
    state = started(WILD.replace("TARGET", "away").replace("NAMED", "{on: go, to: busy}"))
    assert "a wildcard transition has priority" in give(state, "go").refusal.note


def test_a_command_is_never_deferred():
    state = started("""
        commands: {go: {}}
        states: {a: {defer: "*"}, b: {transitions: [{on: go, to: a}]}}
    """)
    assert give(state, "go").refusal.note == "go is not allowed in a; it is allowed in b"
    assert give(state, "go").values == [[]]


def test_allowed_gives_each_command_with_its_schema():
    state = started(REFUND)
    schema = {
        "type": "object",
        "properties": {"amount": {"type": "integer", "minimum": 1}},
        "required": ["amount"],
        "additionalProperties": False,
    }
    assert allowed(state, 0) == (("propose", "Propose a refund.", ("model",), schema),)
    assert names(give(state, "propose", amount=50)) == ["approve", "close"]
    assert names(give(state, "propose", amount=400)) == ["close"]


def test_allowed_reads_what_record_writes_without_the_data():
    text = """
        vars: {tries: int, last: int}
        commands: {go: {fields: {n: int}}}
        record: [{on: go, do: [tries += 1, last = event.n]}]
        states: {a: {transitions: [{on: go, when: last == 7 and tries <= 1, to: a}]}}
    """
    state = started(text)
    assert names(state) == ["go"]
    assert state.values == [0, 0]
    assert names(give(state, "go", n=7)) == []


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        ("now - last >= 90s", 90_000),
        ("now - last > 90s", 90_001),
        ("(now - last) / 1h > 2.5", 9_000_001),
        ("wait.remaining < 20m", 2_400_001),
        ("now - last >= 1m and now - last >= event.n * 1s", 70_000),
        ("age >= 1m", 60_000),
        ("now < last", None),
        ("event.n == 70", 5),
    ],
)
def test_accepted_at_finds_when_time_alone_turns_a_guard(guard, expected):
    state = started(f"""
        vars: {{last: time, wait: timer, age: duration}}
        record: [{{on: go, do: [age = now - last]}}]
        commands: {{go: {{fields: {{n: int}}}}}}
        states: {{a: {{entry: [wait.start(1h)], transitions: [{{on: go, when: {guard}, to: a}}]}}}}
    """)
    assert accepted_at(state, "go", {"n": 70}, 5, NEVER) == expected
    assert accepted_at(state, "go", {"n": 70}, 5, expected or 10) is None


ATOMS = [
    "event.n > 1", "event.n == count % 3", "event.flag", "last > 0", "count % 2 == 0", "tally > 1",
    "flagged", "tally % 3 == 0", "len(seen) > 1", "count > 2", "odd",
]  # fmt: skip
RECORDS = [
    "last = event.n", "tally += 1", "flagged = not flagged", "seen.add(str(event.n))",
    "tally += last", {"if": "event.flag", "do": ["tally += 1"], "else": ["flagged = true"]},
    {"for_each": "seen", "do": ["tally += 1"]}, {"emit": "log"},
    {"send": "c", "after": "1s"}, {"send": "c", "to": "other"},
]  # fmt: skip


def random_guard(rng, depth=2):
    if depth == 0 or rng.random() < 0.35:
        return rng.choice(ATOMS)
    one, other = random_guard(rng, depth - 1), random_guard(rng, depth - 1)
    return rng.choice([f"({one} and {other})", f"({one} or {other})", f"(not ({one}))"])


def add_guards(state, rng):
    for move in state.get("transitions", ()):
        if move["on"] in (["a"], ["b"]) and rng.random() < 0.7:
            move["when"] = random_guard(rng)
    for child in state.get("states", {}).values():
        add_guards(child, rng)


def random_machine(seed):
    """A random chart in which `a` and `b` are commands, which its states may not raise."""
    rng = random.Random(seed)
    text = json.dumps(Chart(seed, rich=True).definition().document)
    document = json.loads(re.sub('"raise": "[ab]"', '"raise": "c"', text))
    fields = {"fields": {"n": "int", "flag": "bool"}}
    document |= {"events": {"c": {}, "c.x": {}}, "commands": {"a": fields, "b": fields}}
    document["vars"] |= {"last": "int", "tally": "int", "flagged": "bool", "seen": "set"}
    document["let"] = {"odd": "tally % 2 == 1 or last == 2"}
    for section, most in (("refuse", 2), ("ignore", 1), ("record", 3)):
        for _ in range(rng.randint(0, most)):
            entry = {"on": rng.choice("ab"), "when": random_guard(rng)}
            if section == "record":
                entry |= {"do": rng.sample(RECORDS, 2), "when": rng.choice([None, entry["when"]])}
            document.setdefault(section, []).append(entry)
    add_guards(document, rng)
    return load_data(document, "random.yaml"), rng


def test_on_random_machines_what_is_not_allowed_is_refused_and_a_refusal_changes_nothing():
    counts = {"left out": 0, "refused": 0, "accepted": 0}
    for seed in range(rounds(25, 1500)):
        definition, rng = random_machine(seed)
        kernel = Kernel(definition)
        state = kernel.start(0)
        for _ in range(10):
            stored = repr(dump_state(state))
            offered, successors = names(state), [kernel.step(state, "c", {}, 0)]
            for command, n, flag in product("ab", range(3), (True, False)):
                after = kernel.step(state, command, {"n": n, "flag": flag}, 0)
                counts["left out"] += command not in offered
                counts["refused" if after.refusal else "accepted"] += 1
                assert after.refusal or command in offered, seed
                if after.refusal:
                    assert repr(dump_state(after)) == stored, seed
                    assert (after.mail, after.outputs, after.moves) == ((), (), ())
                    assert after.refusal.reason == "r"
                    assert after.refusal.note.startswith(command)
                else:
                    successors.append(after)
            assert repr(dump_state(state)) == stored
            state = rng.choice(successors)
    assert counts["refused"] > counts["left out"] > 500 < counts["accepted"], counts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("commands: {go: {by: robot}}", "1:21: unknown value 'robot'; choose from model, person"),
        ("commands: {go: {by: []}}", "1:17: 'by' is empty"),
        ("commands: {go: {n: int}}", "1:17: unknown key 'n'"),
        ("commands: {'a b': {}}", "1:12: 'a b' is not an event name"),
        ("commands: {go: {}}\nevents: {go: {}}", "1:12: 'go' is also under 'events'"),
        ("refuse: [{on: og}]\ncommands: {go: {}}", "1:15: unknown command 'og'; choose from go"),
        ("refuse: [{on: go}]\nevents: {go: {}}", "1:15: 'go' is an event, which is a fact"),
        ("refuse: [{on: go, reason: x}]\ncommands: {go: {}}", "1:27: unknown reason 'x'"),
        (
            "transitions: [{after: 1s, do: [{raise: go}]}]\ncommands: {go: {}}",
            "1:32: 'go' is a command, and a machine cannot give itself one",
        ),
        (
            "overlays: {o: {while: 'true', defer: go}}\ncommands: {go: {}}",
            "1:38: 'go' cannot be de",
        ),
        ("properties: {p: {always: before(refused())}}", "1:26: before() and changed() take a"),
    ],
)
def test_a_faulty_command_is_reported_at_its_place(text, expected):
    (problem,) = problems(text + "\nstates: {a: {}}")
    assert problem.startswith(f"m.yaml:{expected}")


def test_a_variant_changes_adds_and_drops_commands_and_refusals(tmp_path):
    (tmp_path / "refund.yaml").write_text(source(REFUND))
    variant = load_text(
        """
        extends: refund.yaml
        drop: {commands: [close]}
        commands: {propose: {by: person, fields: {why: "str?"}}}
        refuse:
          - {change: {on: propose}, note: Too much}
          - {on: propose, when: event.why is None, description: Say why.}
        states: {proposed: {transitions: [{drop: {on: close}}]}}
        """,
        str(tmp_path / "variant.yaml"),
    )
    assert {name: it.by for name, it in variant.commands.items()} == {
        "propose": ("person",),
        "approve": ("person", "host"),
    }
    state = Kernel(variant).start(0)
    assert give(state, "propose", amount=900).refusal == ("too_much", "Too much")
    assert give(state, "propose", amount=9).refusal == ("asked", "Say why.")


def test_an_edit_cannot_turn_a_deferred_event_into_a_command():
    state = give(started("events: {go: {}}\nstates: {a: {defer: go}}"), "go")
    new = Kernel(machine("commands: {go: {}}\nstates: {a: {}}"))
    with pytest.raises(MisfitError, match="with a deferred 'go', which is now a command"):
        Migration(Kernel.of(state), new).carry(state, 0)
