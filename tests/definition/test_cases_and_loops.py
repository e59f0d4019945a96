"""`cases`, `for_each`, comprehensions, powers and formats, and the limits on their work."""

import pytest

from statemachine import StepError
from statemachine.analysis.lint.linter import lint
from tests.definition.test_expressions import with_value
from tests.support import Agent, machine, problems


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("[x + '!' for x in names if x != 'a']", ["b!"]),
        ("[n for n in names]", ["a", "b"]),
        ("[[x + y for y in names] for x in names]", [["aa", "ab"], ["ba", "bb"]]),
        ("[x + 1 for x in [default(none, 1), none] if x is not None]", [2]),
        ("[wait * limit[key] for key in limit]", [90, 450]),
        ("all(v > 0 for v in limit.values())", True),
        ("any(key == 'low' for key in limit.keys())", True),
        ("all(names) and not any([false])", True),
        ("any(1 / x > 0 for x in [1, 0])", True),
        ("sum(limit.values())", 6),
        ("sum(x == 'a' for x in names)", 1),
        ("sum(wait for x in names)", 180),
        ("sum(1 for x in names if false)", 0),
        ("limit.get(tier, 0) + default(limit.get('low'), 0)", 6),
        ("2 ** n", 128),
        ("-2 ** 2", -4),
        ("2 ** -1 + 9 ** 0.5", 3.5),
        ("1s * 2 ** 3", 8),
        ("abs(-n) + abs(0.5 - 1)", 7.5),
        ("abs(wait - 2m)", 30),
        ("n / 3:.2f", "2.33"),
        ("n / 10:.0%", "70%"),
        ("n * 1000:,d", "7,000"),
        ("n:03d", "007"),
        ("'a:b' + ':c'", "a:b:c"),
    ],
)
def test_value(expression, value):
    assert Agent(with_value(expression)).now.meta["value"] == value


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("sum(names)", "'a member of names' is str, which cannot be summed"),
        ("all(limit.values())", "is int, not a condition"),
        ("[x for x in n]", "'n' is int, not a list, a set or a map"),
        ("[k for k, v in limit]", "write one 'for' with one name"),
        ("[x for x in names] + [x]", "unknown name 'x'"),
        ("[1 for now in names]", "'now' cannot name a loop variable"),
        ("limit.get('low') + 1", "may be None"),
        ("limit.get('lo')", "unknown Tier 'lo'; did you mean 'low'?"),
        ("limit.value()", "did you mean 'values'?"),
        ("any(t == 'hi' for t in limit)", "unknown Tier 'hi'"),
        ("wait ** 2", "cannot compute duration ** int"),
        ("abs('a')", "expected float"),
        ("n:999999999d", "unknown format '999999999d'"),
        ("wait:.2f", "expected float, but 'wait' is duration"),
        ("none:.2f", "may be None"),
        ("any(" * 9 + "true" + " for x in names)" * 9, "loops nest deeper than 8 levels"),
    ],
)
def test_refused(expression, message):
    assert message in "".join(problems(with_value(expression)))


LIGHT = """
    reasons: [low, high]
    events: {set: {n: int, by: "str?"}}
    outputs: {told: {text: "str?", extra: json}}
    vars: {n: int, why: {type: Reason, initial: low}, wait: duration}
    let:
      label: {cases: [{when: big, then: "{n:,} is big"}, {then: small}]}
      big: n > 9
    record:
      - on: set
        do:
          - n = event.n
          - {assign: why, cases: [{when: big, then: high}, {then: low}]}
          - {assign: wait, cases: [{when: big, then: 2m}, {then: 5}]}
          - emit: told
            data:
              text: {cases: [{when: event.by, then: "{event.by + '!'}"}]}
              extra: {sizes: [{cases: [{when: big, then: "{wait}"}, {then: [1]}]}]}
    states:
      a:
        shows: {cases: [{when: n < 0, then: dark}, {when: n < 99, then: dim}, {then: bright}]}
        reason: {cases: [{when: n == 0, then: low}, {then: "{why}"}]}
        note: {cases: [{when: n == 0, then: null}, {then: "{label}"}]}
        confidence: {cases: [{when: big, then: 0.5}, {then: 1}]}
        meta: {size: {cases: [{when: big, then: "{n}"}, {then: none}]}}
"""


def test_the_first_case_that_holds_gives_the_value():
    agent = Agent(LIGHT)
    agent.send("set", n=-1)
    agent.send("set", n=1000, by="me")
    assert [(s.state, s.reason, s.note, s.confidence, s.meta["size"]) for s in agent.snapshots] == [
        ("dim", "low", None, 1, "none"),
        ("dark", "low", "small", 1, "none"),
        ("bright", "high", "1,000 is big", 0.5, 1000),
    ]
    assert [output.data for output in agent.outputs] == [
        {"text": None, "extra": {"sizes": [[1]]}},
        {"text": "me!", "extra": {"sizes": [120]}},
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("then: high", "then: hihg", "12:49: unknown reason 'hihg'; did you mean 'high'?"),
        ("when: n < 0,", "when: m < 0,", "20:28: unknown name 'm'"),
        ("when: n < 0,", "when: n,", "20:28: 'n' is int, not a condition"),
        ("when: n < 0,", "wen: n < 0,", "unknown key 'wen'; did you mean 'when'?"),
        ("when: n < 0, ", "", "only the last case may have no 'when'"),
        (", then: dark", "", "a case needs a 'then'"),
        (", {then: bright}", "", "end with a case that has no 'when'"),
        ("then: dim", "then: dim, really", "quote text that holds a comma"),
        ("then: small", "then: 3", "'3' is int, but the values before it are str"),
        ("big: n > 9", "big: label == 'a'", "defined in terms of each other"),
        ("assign: why", "assign: big", "only a variable can change"),
        ("when: n < 0,", "when: now > now,", "'now' cannot be read here"),
        ("{when: n < 0, then: dark}, ", "{when: n < 0, then: dark}, " * 500, "too many"),
    ],
    ids=lambda text: text[:20],
)  # fmt: skip
def test_faulty_cases_are_placed_and_explained(old, new, message):
    assert message in "".join(problems(LIGHT.replace(old, new)))


@pytest.mark.parametrize(
    ("written", "warnings"),
    [
        ("3", 0),
        ("[a, b]", 0),
        ("[{then: a}]", 0),
        ("[{when: monday, then: a}, {then: b}]", 1),
        ("[{when: true, then: a}]", 1),
        ("[{when: n > 0, then: a, id: 4}]", 1),
    ],
)
def test_a_key_that_is_only_called_cases_is_data(written, warnings):
    definition = machine(f"""
        allow: [unused, dead_end]
        vars: {{n: int}}
        states: {{a: {{meta: {{cases: {written}, inner: {{cases: {written}}}}}}}}}
    """)
    assert Agent(definition).now.meta == definition.document["states"]["a"]["meta"]
    assert ["plain data" in finding.message for finding in lint(definition)] == [True] * warnings


def test_a_machine_keeps_names_of_its_own_that_are_like_the_new_words():
    definition = machine(
        """
        types: {Box: {keys: int, remaining: int}}
        params: {any: 1, item: 2, box: {type: Box, default: {keys: 3, remaining: 4}}}
        functions: {abs: {args: {n: int}, returns: int}}
        vars: {all: int, cases: int}
        let: {sum: "sum([any, item, all, cases, box.keys, box.remaining])"}
        states: {a: {meta: {total: "{abs(sum)}"}}}
        """,
        abs=lambda n: -n,
    )
    assert Agent(definition).now.meta == {"total": -10}


TALLY = """
    events: {words: {words: "list[str]"}, sweep: {}}
    outputs: {rare: {word: str}}
    vars: {counts: "map[str, int]", seen: set, last: "int?"}
    record:
      - on: words
        do:
          - seen.mark(1h)
          - for_each: event.words
            do: ["counts[item] += 1", seen.add(item)]
      - on: sweep
        do:
          - for_each: seen
            as: word
            do:
              - if: counts[word] < 2
                do: [seen.discard(word), {emit: rare, data: {word: "{word}"}}]
    states: {a: {}}
"""


def test_for_each_goes_in_order_through_the_collection_as_it_was():
    agent = Agent(TALLY)
    agent.send("words", words=["z", "b", "a", "b"])
    explanation = agent.send("sweep").explain()
    assert agent.vars == {"counts": {"z": 1, "b": 2, "a": 1}, "seen": ["b"], "last": None}
    assert [output.data["word"] for output in agent.outputs] == ["z", "a"]
    assert explanation.changes[0].startswith("seen was")


def test_a_test_before_a_loop_does_not_cover_what_the_loop_changes():
    text = TALLY.replace("on: words", "on: words\n        when: last is not None")
    machine(text.replace("+= 1", "+= last"))
    text = text.replace("+= 1", "+= last").replace("seen.add(item)", "last = None")
    assert "'last' may be None" in problems(text)[0]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("n = sum(sum(1 for y in event.xs) for x in event.xs)", "loops passed the limit"),
        ("n = sum(x in event.xs and 0 in event.xs for x in event.xs)", "loops passed the limit"),
        ("n = len([event.xs for x in event.xs])", "loops passed the limit"),
        ("n = len([event.text + 'x' for x in event.xs])", "loops passed the limit"),
        ("n = sum(len(str(event.xs)) for x in event.xs)", "loops passed the limit"),
        ({"for_each": "event.xs", "do": {"for_each": "event.xs", "do": "n = 1"}}, "loops passed"),
        ("n = 9 ** (9 ** len(event.text))", "a number passed the limit"),
        ("n = 3 ** 9 ** 9", "a number passed the limit"),
        ("n = round(9.0 ** 9 ** 9)", "a number passed the limit"),
        ("n = 2 ** (n - 1)", "a whole number has no negative power"),
        ("n = round((n - 1) ** 0.5)", "-1 cannot be raised to the power 0.5"),
    ],
)  # fmt: skip
def test_too_much_work_fails_the_step_and_not_the_next(action, message):
    agent = Agent(f"""
        events: {{go: {{xs: "list[int]", text: str}}, count: {{xs: "list[int]"}}}}
        vars: {{n: int}}
        record: [{{on: go, do: [{action!r}]}}, {{on: count, do: "n = sum(1 for x in event.xs)"}}]
        states: {{a: {{}}}}
    """)
    with pytest.raises(StepError, match=message):
        agent.send("go", xs=[0] * 10_000, text="x" * 90_000)
    agent.send("count", xs=[0] * 10_000)
    assert agent.vars == {"n": 10_000}
