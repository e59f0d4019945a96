import pytest

from statemachine.analysis.lint.linter import lint
from statemachine.definition.yaml.locations import shipped_names
from tests.support import machine, problems, shared, source

GO = "events: {go: {n: int, mood: 'str?'}}\n"


def warnings(text):
    return [(item.kind, item.message) for item in lint(machine(text))]


def kinds(text):
    return [kind for kind, _ in warnings(text)]


def choosing(*guards):
    """A machine in which `go` leads to a different state for each guard. None is no guard."""
    moves = [f'{{on: go, to: s{i}, when: "{guard}"}}' for i, guard in enumerate(guards)]
    moves = ", ".join(moves).replace(', when: "None"', "")
    ends = "".join(f", s{i}: {{type: final}}" for i in range(len(guards)))
    return f"{GO}allow: [unreachable, dead_end]\nstates: {{a: {{transitions: [{moves}]}}{ends}}}"


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_machines_pass_strictly(cli, name):
    assert cli("check", "--strict", name) == (0, f"{name}: ok\n", "")


def test_the_sketch_of_the_office_gets_no_warning(cli):
    assert cli("check", "--strict", shared("machines", "office-sketch.yaml")).status == 0


def test_a_warning_has_a_place_and_fails_only_when_strict(cli, tmp_path):
    file = tmp_path / "m.yaml"
    file.write_text(source("states:\n  a: {type: final}\n  b: {type: final}"))
    plain, strict = cli("check", file), cli("check", "--strict", file)
    assert (plain.status, strict.status) == (0, 1)
    assert plain.out == strict.out
    assert plain.out.startswith(f"{file}:3:3: warning: nothing leads to 'b' [unreachable]\n")


@pytest.mark.parametrize(
    "guard",
    [
        "event.n > 3 and event.n < 4",
        "event.n == 1 and not event.n >= 1",
        "event.n in [1, 2] and event.n > 2",
        "event.mood == 'up' and event.mood is None",
        "event.mood and event.mood == ''",
        "event.n != event.n",
        "event.n + 1 > 4 and event.n < 4",
        "event.n / 2 > event.n / 3 and event.n / 2 <= event.n / 3",
        "event.n / 2 > event.n / 3 and event.n / 2 < event.n / 3",
        "event.mood is not None and len(event.mood) < 0",
        "active('s0')",
        "false",
    ],
)
def test_a_guard_that_can_never_hold_is_reported(guard):
    assert kinds(choosing(guard)) == ["impossible"]


@pytest.mark.parametrize(
    "guard",
    [
        "event.n / 2 > 3 and event.n / 2 < 4",
        "event.n < 0",
        "event.mood != 'up' and event.mood != 'down' and event.mood",
        "not event.mood and event.mood != ''",
        "active('a')",
    ],
)
def test_a_guard_that_can_hold_is_not(guard):
    assert kinds(choosing(guard)) == []


def test_guards_are_read_through_lets_timers_sets_and_ranges():
    found = warnings("""
        events: {go: {share: {type: float, min: 0, max: 1}}}
        vars: {t: timer, ids: set}
        params: {enabled: false}
        let: {busy: len(ids) > 0}
        record:
          - {on: go, when: enabled, do: [t.start(1s), ids.add('a')]}
          - {on: go, when: t.running and t.done, do: [t.stop()]}
          - {on: go, when: busy and not ids, do: [t.stop()]}
          - {on: go, do: [{if: event.share > 80, do: [t.stop()]}]}
        states: {a: }
    """)
    assert [message for _, message in found] == [
        "'t.running and t.done' can never be true",
        "'busy and not ids' can never be true",
        "'event.share > 80' can never be true",
    ]


@pytest.mark.parametrize(
    ("guards", "expected"),
    [
        ((None, "event.n > 1"), ["shadowed"]),
        (("event.n > 1", "event.n > 5"), ["shadowed"]),
        (("event.n > 1", "event.n <= 1", None), ["shadowed"]),
        (("event.n >= 5", "event.n <= 5"), ["overlap"]),
        (("event.mood in ['a', 'b']", "event.mood in ['b', 'c']"), ["overlap"]),
        (("event.n >= event.n // 2", "event.n <= event.n // 2"), ["overlap"]),
        (("event.mood == 'up'", "event.mood"), []),
        (("event.n > 5", "event.n > 1", None), []),
        (("event.n > 5", "event.n <= 5"), []),
        (("event.n > 5", "event.mood == 'up'"), []),
        (("event.n > 5 and event.mood", "event.n > 5"), []),
    ],
)
def test_guards_in_one_list(guards, expected):
    assert kinds(choosing(*guards)) == expected


def test_an_overlap_gives_a_value_for_which_both_hold():
    [(_, message)] = warnings(choosing("event.n >= 5", "event.n <= 5"))
    assert "can both be true when event.n is 5" in message


@pytest.mark.parametrize(("second", "expected"), [("go", ["shadowed"]), ("stop", [])])
def test_a_parent_is_shadowed_only_if_every_child_takes_the_event(second, expected):
    assert expected == kinds(f"""
        events: {{go: , stop: }}
        transitions: [{{on: stop, to: a}}]
        states:
          p:
            transitions: [{{on: go, to: a}}]
            states:
              a: {{transitions: [{{on: go, to: b}}]}}
              b: {{transitions: [{{on: {second}, to: a}}]}}
    """)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("{after: 2m, to: b}, {after: 1m, to: b}", ["shadowed"]),
        ("{after: 1m, when: 'n > 0', to: b}, {after: 2m, to: b}", []),
        ("{after: 1m, do: [n = 1]}, {after: 2m, to: b}", []),
        ("{to: b}, {on: go, to: b}", ["shadowed"]),
        ("{on: dropped, to: b}, {on: go, to: b}", ["shadowed"]),
    ],
)
def test_a_state_may_be_left_or_an_event_dropped_before_a_rule_has_its_turn(rules, expected):
    assert expected == kinds(f"""
        events: {{go: , dropped: }}
        vars: {{n: int}}
        allow: unused
        ignore: [{{on: dropped}}]
        states: {{a: {{transitions: [{rules}]}}, b: {{type: final}}}}
    """)


def test_only_the_outermost_unreachable_state_is_reported():
    assert warnings("""
        events: {go: }
        states:
          a: {transitions: [{on: go, to: deep}]}
          b: {states: {first: {type: final}, deep: {type: final}}}
          c: {states: {x: , y: }}
    """) == [("unreachable", "nothing leads to 'first'"), ("unreachable", "nothing leads to 'c'")]


def test_parallel_regions_and_history_are_entered_by_default():
    assert not warnings("""
        events: {go: , stop: }
        states:
          off: {transitions: [{on: go, to: again}]}
          outer:
            states:
              again: {type: history}
              both:
                type: parallel
                states:
                  one: {states: {a: {transitions: [{on: go, to: b}]}, b: }}
                  two: {states: {c: {transitions: [{on: stop, to: off}]}}}
    """)


def test_dead_ends_are_states_and_overlays_with_no_way_out():
    assert warnings("""
        events: {go: }
        states:
          both:
            type: parallel
            states:
              one:
                states: {a: {transitions: [{on: go, to: b}]}, b: {transitions: [{on: go, to: b}]}}
              two:
                states: {c: {transitions: [{on: go, to: d}]}, d: {transitions: [{on: go, to: c}]}}
        overlays:
          flag: {open: [{on: go}]}
    """) == [
        ("dead_end", "nothing leads out of 'b'; if it is an end, give it 'type: final'"),
        ("dead_end", "nothing closes 'flag'"),
    ]


@pytest.mark.parametrize(
    ("there", "back", "expected"),
    [
        ("", "", ["a → b → a loops forever"]),
        (
            "when: n > 1",
            "when: n < 5",
            ["a → b → a loops forever while 'n > 1' and 'n < 5' are true"],
        ),
        ("when: n > 1", "when: n <= 1", []),
        ("when: n > high", "when: n < low", []),
        ("when: n < 5, do: [n += 1]", "", []),
    ],
)
def test_eventless_cycles(there, back, expected):
    found = warnings(f"""
        vars: {{n: int}}
        params: {{low: 1, high: 5}}
        allow: unused
        states:
          a: {{transitions: [{{to: b, {there}}}]}}
          b: {{transitions: [{{to: a, {back}}}]}}
    """)
    assert found == [("cycle", message) for message in expected]


def test_an_overlay_or_a_rule_with_no_target_can_cycle_too():
    found = warnings("""
        vars: {n: int, m: int}
        allow: unused
        states: {a: {transitions: [{when: n > 0, do: [m = 1]}]}}
        overlays: {o: {open: [{when: n > 0}], close: [{when: n > 1}]}}
    """)
    assert [message.split(" loops")[0] for _, message in found] == ["a → a", "o → o closed → o"]


def test_unused_declarations():
    found = warnings("""
        reasons: [r, spare]
        reason: r
        public: {a: , ghost: }
        params: {limit: 3}
        events: {go: , quiet: }
        outputs: {said: }
        functions: {lucky: {returns: bool}}
        vars: {count: int, alarm: timer, tick: timer}
        let: {late: alarm.done}
        record:
          - {on: go, do: [count += 1, tick.start(1s), raise: tpyo]}
          - {on: "*", when: alarm.running, do: [alarm.stop()]}
        states: {a: {transitions: [{on: tick.expired, to: a}]}}
    """)
    assert [message for _, message in found] == [
        "nothing uses the reason 'spare'",
        "no state shows as 'ghost'",
        "nothing uses the parameter 'limit'",
        "no rule handles the event 'quiet'",
        "nothing emits the output 'said'",
        "nothing uses the function 'lucky'",
        "nothing reads the variable 'count'",
        "nothing starts the variable 'alarm'",
        "nothing uses the name 'late'",
        "no rule handles the event 'tpyo'",
    ]


@pytest.mark.parametrize(
    ("entries", "action", "move", "is_lost"),
    [
        ("record: [{on: ping, do: n += 1}]", "raise", "go", True),
        ("record: [{on: '*', do: n += 1}]", "raise", "go", True),
        ("ignore: [{on: ping, when: n > 0}]", "raise", "go", True),
        ("record: [{on: ping, do: n += 1}]", "send", "go", False),
        ("record: [{on: ping, do: n += 1}]", "raise", "ping.*", False),
    ],
)
def test_only_a_transition_hears_a_raised_event(entries, action, move, is_lost):
    found = warnings(f"""
        events: {{go: , ping: }}
        vars: {{n: int}}
        allow: unused n
        {entries}
        states:
          a: {{transitions: [{{on: go, to: b, do: [{action}: ping]}}]}}
          b: {{transitions: [{{on: {move}, to: a}}]}}
    """)
    message = (
        "no transition takes 'ping', and a raised event never reaches 'record' or 'ignore';"
        " use 'send'"
    )
    assert found == ([("unused", message)] if is_lost else [])


def test_a_reason_that_an_event_can_bring_is_used():
    assert not warnings("""
        reasons: [r, other]
        reason: r
        events: {go: {why: Reason}}
        states: {a: {transitions: [{on: go, to: a, reason: "{event.why}"}]}}
    """)


def test_a_shown_name_must_be_public_unless_it_is_only_passed_through():
    assert warnings("""
        public: {a: }
        events: {go: }
        states:
          a: {transitions: [{on: go, to: passing}]}
          passing: {transitions: [{to: b}]}
          b: {type: final}
        overlays: {flag: {covers: [], open: [{on: go}], close: [{after: 1s}]}}
    """) == [
        (
            "not_public",
            "'b' can show, but 'public' does not describe it; add it there, or set 'shows'",
        )
    ]


def test_a_reason_or_note_needs_a_target():
    text = GO + "states: {a: {transitions: [{on: go, reason: r, note: hello}]}}"
    assert kinds(text) == ["no_effect", "no_effect"]


@pytest.mark.parametrize(
    ("top", "parent", "rule", "left"),
    [
        ("[]", "[]", "[]", ["impossible", "dead_end"]),
        ("[]", "[]", "impossible", ["dead_end"]),
        ("[]", "[impossible, dead_end]", "[]", []),
        ("dead_end b", "[]", "[]", ["impossible"]),
        ("dead_end a", "[]", "[]", ["impossible", "dead_end"]),
    ],
)
def test_allow_covers_its_kind_in_everything_inside(top, parent, rule, left):
    assert left == kinds(f"""
        events: {{go: }}
        allow: {top}
        states:
          p:
            allow: {parent}
            states:
              a: {{transitions: [{{on: go, when: false, to: b, allow: {rule}}}, {{on: go, to: b}}]}}
              b:
    """)


def test_a_misspelt_kind_is_an_error():
    assert problems("states: {a: {allow: [dead-end]}}") == [
        "m.yaml:1:22: unknown kind of warning 'dead-end'; did you mean 'dead_end'?"
    ]


@pytest.mark.parametrize(("pairs", "expected"), [(4, ["impossible"]), (20, [])])
def test_a_guard_too_hard_to_decide_gets_no_warning(pairs, expected):
    """With the two of each pair far apart in the order of atoms, its BDD grows exponentially."""
    names = [f"v{i}" for i in range(2 * pairs)]
    either = [f"({names[i]} or {names[i + pairs]})" for i in range(pairs)]
    guard = " and ".join([f"({' or '.join(names)})", *either, "n > 1 and n < 1"])
    assert expected == kinds(f"""
        vars: {{n: int, {", ".join(f"{name}: bool" for name in names)}}}
        events: {{go: }}
        allow: unused
        states: {{a: {{transitions: [{{on: go, when: {guard}, to: a}}]}}}}
    """)


def test_a_parallel_state_with_a_region_that_cannot_finish_leads_nowhere():
    text = """
        states:
          p:
            type: parallel
            transitions: [{on: done.state.p, to: end}]
            states: {x: {states: {x1: {type: final}}}, y: {states: {y1: END}}}
          end: {type: final}
    """
    assert ("unreachable", "nothing leads to 'end'") in warnings(text.replace("END", "{}"))
    assert kinds(text.replace("END", "{type: final}")) == []


def test_another_engines_keys_get_ours_as_a_hint():
    said = " ".join(problems("states: {a: {transitions: [{event: go, target: a}]}}"))
    assert ("did you mean 'on'" in said, "did you mean 'to'" in said) == (True, True)


def test_an_action_between_two_states_may_find_neither_active():
    text = """
        events: {go: }
        vars: {n: int}
        note: "{n}"
        states:
          a:
            transitions:
              - {on: go, to: b, do: {if: not active('a') and not active('b'), do: n = 1}}
          b: {transitions: {on: go, to: a}}
    """
    assert lint(machine(text)) == []
