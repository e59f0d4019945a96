"""What an arrow says of its causes, and what the legend says of the rules that have no arrow."""

from xml.etree import ElementTree

import pytest

from statemachine import render_svg
from statemachine.diagram.surveyed import cards_of
from tests.diagram.test_drawing import label, words
from tests.support import machine, shipped, source

TICKET = """
    params: {sla: 47m}
    vars: {clock: timer, vip: bool}
    events: {opened: {vip: bool}, resolve: {}}
    record: [{on: opened, do: [clock.start(sla), vip = event.vip]}]
    states:
      open: {transitions: [{on: resolve, to: solved}, {on: clock.expired, to: escalated}]}
      solved: {type: final}
      escalated: {type: final}
"""
REFUND = """
    reasons: {asked: "", too_much: It is over the limit.}
    reason: asked
    params: {limit: 500}
    commands:
      propose: {description: Propose a refund., by: model, fields: {amount: int}}
      approve: {by: [person, host]}
    refuse: [{on: propose, when: event.amount > limit, reason: too_much}]
    tasks: {pay: {args: {}, timeout: 30s, attempts: 3, backoff: 1s}}
    calendars:
      staffed: {zone: Europe/Berlin, hours: ["Mon-Fri 09:00-17:00"], except: [2027-12-24]}
    let: {can_pay: {value: staffed, description: someone is at the till}}
    states:
      open: {transitions: [{on: propose, to: proposed}]}
      proposed: {transitions: [{on: approve, to: queued}]}
      queued: {transitions: [{when: can_pay, to: paying}]}
      paying:
        invoke: {id: payment, task: pay}
        transitions: [{on: done.invoke.payment, to: paid}, {on: error.invoke.payment, to: open}]
      paid: {type: final}
"""


def chart(definition):
    return words(ElementTree.fromstring(render_svg(definition)))


@pytest.mark.parametrize(
    ("name", "source_", "target", "start"),
    [
        ("office", "idle", "engaged", "run.started"),
        ("office", "on_duty", "waiting", "approval.requested question.asked dependency.awaited"),
        ("office", "waiting", "blocked", "after 10 min (patience) blocker.raised"),
        ("office", "stretched", "engaged", "after 60 s (cooldown)"),
        ("office", "working", "focused", "after 2 min (warmup) run.started with focus"),
        ("office", "error", "recovering", "error.cleared run.started if event.run not in runs"),
        ("delegation", "in_progress", "stalled", "after 15 min (claim)"),
        ("delegation", "judging", "refining", "on entry, after output.received"),
        (
            "attention",
            "mind.surfaces.voice.active",
            "mind.surfaces.voice.ambient",
            "after 35 s (recency) or put off until",
        ),
    ],
)
def test_an_arrow_leads_with_its_most_direct_causes(name, source_, target, start):
    assert label(shipped(name), source_, target).startswith(start)


def test_an_internal_event_is_shown_as_what_causes_it(office):
    assert "run.opened" not in chart(office)


def test_an_expiry_is_shown_by_its_length():
    assert label(machine(TICKET), "open", "escalated") == "after 47 min (clock)"


def test_an_ignore_rule_is_on_the_chart_with_the_names_that_it_reads():
    text = chart(machine(TICKET + "    ignore: [{on: resolve, when: vip}]"))
    assert "resolve Ignored when vip." in text
    assert "resolve (unless ignored)" in text
    assert "vip Can change on opened." in text
    assert "Ignored" not in chart(machine(TICKET))


def test_every_timer_has_its_length_though_no_guard_reads_it():
    definition = machine("""
        params: {rest_time: 90s}
        events: {go: {}}
        vars: {rest: timer, seen: set}
        states:
          a:
            transitions:
              - on: go
                to: b
                do: [rest.start(rest_time * 2), "seen.add('x', 1h)", {send: nudge, after: 5s}]
          b: {transitions: [{on: nudge, to: a}]}
    """)
    text = chart(definition)
    assert "rest Lasts 3 min (rest_time * 2). The time starts on go." in text
    assert "seen Each member lasts 1 h." in text
    assert label(definition, "b", "a") == "after 5 s (nudge)"


def test_commands_refusals_tasks_and_calendars_are_on_the_chart():
    definition = machine(REFUND)
    assert label(definition, "open", "proposed") == "propose (by model) (unless refused)"
    assert label(definition, "proposed", "queued") == "approve (by person or host)"
    assert label(definition, "queued", "paying") == (
        "staffed.began or on entry when can_pay: someone is at the till"
    )
    text = chart(definition)
    for part in (
        "propose Given by a model. Propose a refund.",
        "propose Refused when event.amount > limit. Reason: too_much.",
        "limit A parameter: 500.",
        "too_much It is over the limit.",
        "runs the task pay as payment",
        "An attempt times out after 30 s. It is tried up to 3 times, with a pause of 1 s",
        "staffed True Mon-Fri 09:00-17:00, in Europe/Berlin, except 2027-12-24.",
    ):
        assert part in text


def test_a_card_says_who_gives_a_command_and_that_a_task_can_time_out():
    cards = cards_of(machine(REFUND))
    assert cards["open"].ways[0].remarks == (
        "propose is a command from a model, and can be refused.",
    )
    assert cards["paying"].ways[-1].remarks == ("Every attempt at pay has failed or timed out.",)


def test_rivals_for_one_event_are_numbered():
    definition = machine("""
        events: {go: {n: int}}
        states: {a: {transitions: [{on: go, when: event.n > 1, to: b}, {on: go, to: c}]}, b: , c: }
    """)
    assert label(definition, "a", "b") == "go (1) when event.n > 1"
    assert label(definition, "a", "c") == "go (2) otherwise"


def test_an_arrow_that_no_trial_took_says_so():
    definition = machine("vars: {n: int}\nstates: {a: {transitions: [{when: n > 0, to: b}]}, b: }")
    assert label(definition, "a", "b") == "no trial took this when n > 0"


def test_a_machine_that_cannot_start_still_has_a_chart():
    definition = machine("""
        vars: {n: int}
        states: {a: {entry: [n = 1 // n], transitions: [{when: n > 0, to: b}]}, b: }
    """)
    assert label(definition, "a", "b") == "when n > 0"


def test_host_functions_from_a_file_reveal_the_causes_behind_them(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(
        source("""
        events: {knock: {}}
        vars: {n: int}
        functions: {enough: {args: {n: int}, returns: bool}}
        record: [{on: knock, do: [n += 1]}]
        states: {shut: {transitions: [{when: n > 0 and enough(n), to: open}]}, open: }
    """)
    )
    (tmp_path / "host.py").write_text("def enough(n):\n    return n == 2\n")
    command = "diagram", tmp_path / "m.yaml", "-o", tmp_path / "m.svg"
    assert cli(*command).status == 0
    text = words(ElementTree.parse(tmp_path / "m.svg").getroot())
    assert "no trial took this" in text
    assert "enough A function of the host. It was not called" in text
    assert cli(*command, "--functions", tmp_path / "host.py").status == 0
    assert "knock when n > 0" in words(ElementTree.parse(tmp_path / "m.svg").getroot())


def test_an_arrow_says_if_entering_its_source_takes_it_and_rival_timeouts_are_numbered():
    kiln = machine("""
        vars: {hot: bool, may_retry: {type: bool, initial: true}}
        events: {fire: {}, warmed: {}}
        record: [{on: warmed, do: [hot = true]}]
        states:
          loaded: {transitions: [{on: fire, to: heating}]}
          heating:
            transitions:
              - {when: hot, to: soaking}
              - {after: 20m, when: may_retry, to: loaded, do: [may_retry = false]}
              - {after: 20m, to: broken}
          soaking: {}
          broken: {}
    """)
    assert label(kiln, "heating", "soaking") == "warmed or on entry when hot"
    assert label(kiln, "heating", "loaded") == "after 20 min (1) when may_retry"
    assert label(kiln, "heating", "broken") == "after 20 min (2) otherwise"
