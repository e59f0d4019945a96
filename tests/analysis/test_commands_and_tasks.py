"""Commands, refusals, tasks and calendars in `check`, `diff`, scenarios, stubs and exports."""

from xml.etree.ElementTree import fromstring

import pytest

from statemachine import to_transitions
from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.lint.linter import lint
from statemachine.analysis.stubs import stub_text
from statemachine.exchange.scxml_export import export_scxml
from statemachine.exchange.scxml_import import import_scxml
from tests.analysis.refund import REFUND, edited, refund

ON_ERROR = '      - {on: error.invoke.payment, to: open, reason: failed, note: "{event.error}"}\n'
WHEN_CLOSED = '  - {on: "*", when: not staffed, reason: closed}\n'


def warnings(*pairs):
    return [f"{it.place.line}: {it.message} [{it.kind}]" for it in lint(refund(*pairs))]


def test_a_machine_that_uses_them_all_has_no_warning():
    assert warnings() == []


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (
            ("  approve:", "  undo: {}\n  approve:"),
            ["14: no transition names 'undo', so it is always refused [unused]"],
        ),
        (
            ("{on: approve,", "{on: approve.*,"),
            ["14: no transition names 'approve', so it is always refused [unused]"],
        ),
        (("tasks:\n", "tasks:\n  mail: {}\n"), ["19: no state invokes the task 'mail' [unused]"]),
        (
            ("calendars:\n", "calendars:\n  night: {zone: UTC, hours: '22:00-06:00'}\n"),
            ["8: nothing uses the calendar 'night' [unused]"],
        ),
        (
            (ON_ERROR, "", ", failed]", "]"),
            [
                "26: if the task 'pay' fails, nothing happens;"
                " add a transition on 'error.invoke.payment' [unhandled]"
            ],
        ),
        ((ON_ERROR, "    allow: unhandled payment\n", ", failed]", "]"), []),
        (
            ("on: staffed.ended", "on: error.invoke.payment"),
            [
                "24: 'error.invoke.payment' never comes here: leaving 'paying' cancels that task"
                " [impossible]"
            ],
        ),
        (
            (WHEN_CLOSED, WHEN_CLOSED + "  - {on: approve, when: not staffed and amount > 9}\n"),
            ["18: this is never taken: the rule on line 17 always comes first [shadowed]"],
        ),
        (
            (WHEN_CLOSED, WHEN_CLOSED + "  - {on: approve}\n"),
            [
                "25: this is never taken: the rule on line 18 always comes first [shadowed]",
                "26: nothing leads to 'paying' [unreachable]",
                "31: nothing leads to 'paid' [unreachable]",
            ],
        ),
    ],
)
def test_a_likely_mistake_is_a_warning(pairs, expected):
    assert warnings(*pairs) == expected


def told(*pairs, before=()):
    changes = Comparison(refund(*before), refund(*pairs)).changes
    return [line.partition("  (")[0].strip() for line in report_lines(changes) if line]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (
            ("by: person", "by: [person, model]"),
            ["Commands", "changed approve", "- given by: person", "+ given by: model, person"],
        ),
        (
            ("Propose a refund.", "Always refund."),
            [
                "Commands",
                "changed propose",
                "- told to a model: Propose a refund.",
                "+ told to a model: Always refund.",
            ],
        ),
        (
            (WHEN_CLOSED, ""),
            ["Refusals", "removed refuse on * when not staffed", "- reason: closed"],
        ),
        (
            (WHEN_CLOSED, "", "refuse:\n", "refuse:\n" + WHEN_CLOSED),
            [
                "Refusals",
                "reordered refuse on * when not staffed",
                "now tried before: refuse on propose when event.amount > limit",
            ],
        ),
        (
            ("attempts: 3", "attempts: 4"),
            ["Tasks", "changed pay", "- attempts: 3", "+ attempts: 4"],
        ),
        (
            ("patience: 30s", "patience: 1s"),
            ["Parameters", "changed patience", "- value: 30s", "+ value: 1s", "affects: task pay"],
        ),
        (
            ('sum: "{amount}"', 'sum: "{limit}"'),
            [
                "States",
                "changed paying",
                "- entry: invoke payment: pay {sum: {amount}}",
                "+ entry: invoke payment: pay {sum: {limit}}",
            ],
        ),
        (
            ("17:00", "16:00"),
            [
                "Calendars",
                "changed staffed",
                "- hours: Mon-Fri 09:00-17:00",
                "+ hours: Mon-Fri 09:00-16:00",
                "affects: proposed → open on staffed.ended",
                "affects: refuse on * when not staffed",
            ],
        ),
        (('"Mon-Fri 09:00-17:00"', '"Mon-Wed 9:00-17:00", "Thu,Fri 09:00-17:00"'), []),
        (("Sends money.", "Pays."), []),
    ],
)
def test_an_edit_is_told(pairs, expected):
    assert told(*pairs) == expected


def test_invoking_another_task_with_the_same_data_is_a_change():
    both = ("tasks:\n", "tasks:\n  take: {args: {sum: int}, returns: str}\n")
    assert "+ tasks: take as payment" in told(*both, "task: pay", "task: take", before=both)


def test_a_field_s_description_counts_only_if_a_model_reads_it():
    described = ("min: 1}", "min: 1, description: In cents.}")
    assert told(*described)[1:] == ["changed propose", "+ amount, told to a model: In cents."]
    by_host = ("by: model", "by: host")
    assert told(*described, *by_host, before=by_host) == []


def test_a_wildcard_is_not_the_same_as_a_command_s_name():
    assert "+ on: approve.*" in told("{on: approve,", "{on: approve.*,")
    named, wild = "{on: approve, to: paying}", "{on: approve.*, to: paying}"
    swapped = told(named, f"{wild}, {named}", before=(named, f"{named}, {wild}"))
    assert swapped[1].startswith("reordered")


class TestScenarios:
    @pytest.fixture
    def played(self, cli, tmp_path):
        def play(*steps):
            (tmp_path / "refund.yaml").write_text(REFUND)
            listed = "".join(f"    - {step}\n" for step in steps)
            file = tmp_path / "refund.scenarios.yaml"
            file.write_text(f"machine: refund.yaml\nscenarios:\n  One:\n{listed}")
            return cli("test", file)

        return play

    def test_a_refusal_is_matched_by_its_reason_or_its_note_and_a_task_ends_by_an_event(
        self, played
    ):
        ran = played(
            "{send: propose, data: {amount: 501}, refused: too_much, expect: {allowed: propose}}",
            "{send: propose, data: {amount: 501}, refused: limit is 500, expect: {snapshots: []}}",
            "{send: propose, data: {amount: 5}, expect: {allowed: [approve], tasks: {}}}",
            "{send: approve, expect: {state: paying, tasks: {payment: {sum: 5}}}}",
            "{wait: 1h, expect: paying}",
            "{send: error.invoke.payment, data: {error: Down}, expect: {state: open, note: Down}}",
            "{send: done.invoke.payment, data: {result: r1}, refused: is not running}",
            "{send: propose, data: {amount: 6}}",
            "{send: approve}",
            "{send: done.invoke.payment, data: {result: 7}, refused: result}",
            "{send: done.invoke.payment, data: {result: r1}, expect: {state: paid, note: r1}}",
        )
        assert (ran.status, ran.out.splitlines()[-1]) == (0, "1 passed"), ran.out

    def test_a_calendar_follows_the_scenario_s_clock(self, played):
        ran = played(
            "{send: propose, data: {amount: 5}}",
            "{wait: 7h, expect: {state: open, allowed: []}}",
            "{send: propose, data: {amount: 5}, refused: closed}",
        )
        assert ran.status == 0, ran.out

    @pytest.mark.parametrize(
        ("step", "message"),
        [
            ("{send: approve, expect: open}", "if that is right, add 'refused: asked'"),
            (
                "{send: approve, refused: closed}",
                "found: approve was refused with the reason asked",
            ),
            ("{send: propose, data: {amount: 1}, refused: asked}", "but it was accepted"),
            ("{expect: {allowed: [approve]}}", 'expected allowed ["approve"], found ["propose"]'),
            ("{expect: {tasks: {payment: {}}}}", 'expected tasks ["payment"], found []'),
        ],
    )
    def test_what_was_not_expected_fails(self, played, step, message):
        ran = played(step)
        assert ran.status == 1
        assert message in ran.out

    def test_host_functions_come_from_a_file_and_no_handler_is_run(self, cli, tmp_path):
        declared = "functions: {fair: {args: {n: int}, returns: bool}}\nrefuse:"
        text = edited("event.amount > limit", "not fair(event.amount)", "refuse:", declared)
        (tmp_path / "m.yaml").write_text(text)
        (tmp_path / "host.py").write_text("fair = lambda n: n < 9\npay = lambda task: 1 / 0\n")
        (tmp_path / "m.scenarios.yaml").write_text(
            "machine: m.yaml\nscenarios:\n  One:\n"
            "    - {send: propose, data: {amount: 9}, refused: too_much}\n"
            "    - {send: propose, data: {amount: 8}}\n"
            "    - {send: approve}\n"
            "    - {wait: 1m, expect: paying}\n"
        )
        assert cli("test", tmp_path / "m.yaml").status == 1
        assert cli("test", tmp_path / "m.yaml", "--functions", tmp_path / "host.py").status == 0


def test_stubs_have_each_command_and_task():
    module = {}
    exec(stub_text(refund()), module)  # noqa: S102
    assert module["CommandName"].__args__ == ("propose", "approve")
    assert module["TaskName"].__args__ == ("pay",)
    assert module["ProposeCommand"].__annotations__ == {"amount": int}
    assert module["PayArgs"].__annotations__ == {"sum": int}


def test_scxml_gets_a_task_as_an_invoke_and_reports_the_rest():
    text, losses = export_scxml(refund("{on: approve,", "{on: approve, when: staffed,"))
    invoke = fromstring(text).find(".//{*}state[@id='paying']/{*}invoke")
    assert (invoke.get("id"), invoke.get("src")) == ("payment", "pay")
    assert [param.attrib for param in invoke] == [{"name": "sum", "expr": "amount"}]
    assert [loss.partition(": ")[2] for loss in losses[3:]] == [
        "the calendar 'staffed' is left out",
        "the command 'propose' becomes an event, which is never refused",
        "the command 'approve' becomes an event, which is never refused",
        "this 'refuse' entry is left out",
        "this 'refuse' entry is left out",
        "this transition never fires: it reads a calendar",
        "the interpreter must run the task 'pay'; its timeout and retries are left out",
    ]
    assert "paying" in import_scxml(text.encode(), "refund.scxml").definition.states


def test_the_transitions_library_gets_commands_as_triggers():
    machine, losses = to_transitions(refund())
    machine.model.trigger("propose", amount=900)
    machine.model.trigger("approve")
    machine.model.trigger("done.invoke.payment", result="r1")
    assert (machine.model.state, machine.model.variables["receipt"]) == ("paid", "r1")
    assert any("'invoke payment: pay' is left out" in loss for loss in losses)
