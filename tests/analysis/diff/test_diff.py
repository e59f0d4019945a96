"""`diff` reports every change in meaning, and nothing else."""

import copy
import json
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from statemachine import Engine, ManualClock, StepError, load
from statemachine.analysis.diff.changes import report_lines
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.diff.drawing import change_picture
from statemachine.definition.loader import load_data, load_text
from statemachine.definition.yaml.locations import shipped_names
from statemachine.diagram.files import render_all
from tests.analysis.diff import mutants
from tests.analysis.diff.mutants import edit_between, trial
from tests.kernel.charts import Chart
from tests.support import ROOT, rounds, source

# ruff: noqa: E501  (an edit reads best whole)

DESK = """\
machine: desk
reasons: [asked, tired]
reason: asked
enums: {Mood: [calm, cross]}
params: {patience: 10m, seats: {type: "map[str, int]", default: {a: 1, b: 2}}}
events: {job.come: {n: int}, job.go: {}, stop: {}, lunch: {}}
outputs: {said: {text: str, loud: "bool?"}}
vars: {load: int, turns: int, mood: {type: Mood, initial: calm}, nap: timer, alarm: timer}
let: {heavy: load > 5}
record:
  - {on: job.come, do: [load += event.n]}
  - {on: job.come, do: [turns += 1]}
  - {on: job.*, when: heavy, do: [mood = 'cross']}
states:
  idle:
    transitions:
      - {on: job.come, when: heavy, to: swamped}
      - {on: job.come, to: busy}
      - {on: nap.expired, to: busy}
      - {on: alarm.expired, to: swamped}
  active:
    transitions:
      - {on: stop, when: load > 0 and turns > 1, to: busy}
      - {on: stop, when: load <= 0, to: idle}
    states:
      busy:
        entry: [turns = 0, load = 1, {emit: said, data: {text: hello}}]
        transitions: [{after: patience, to: idle}]
      swamped: {exit: [load = 0, turns = load]}
overlays:
  away: {covers: [active], open: {on: lunch}, close: {after: 1h}}
  napping: {covers: [idle], while: nap.running}
  ill: {covers: [busy], while: turns > 99}
properties:
  sane: {never: active('idle') and heavy}
"""


def edited(*pairs, text=DESK):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def swapped(one, other):
    """With the two lines that hold these words exchanged."""
    first, second = (next(x for x in DESK.split("\n") if word in x) for word in (one, other))
    return edited(first, "\0", second, first, "\0", second)


def told(text, old=DESK):
    changes = Comparison(load_text(old, "a"), load_text(text, "b")).changes
    return [re.sub(r"  \(.:\d+\)$", "", line).strip() for line in report_lines(changes) if line]


@pytest.mark.parametrize(
    "text",
    [
        edited("machine: desk", "# A comment\nmachine: desk\ndescription: New words.\nallow: unused"),
        edited("10m", "600s", "after: 1h", "after: 60m", "a: 1, b: 2", "b: 2, a: 1"),
        edited("[asked, tired]", "{tired: Yawns., asked: Was asked.}", "calm, cross", "cross, calm"),
        edited("to: busy", "to: [active.busy]"),
        edited("load > 0 and turns > 1", "turns >= 2 and not load<=0"),
        edited("when: heavy, to", "when: load > 5, to"),
        edited("on: job.*", "on: [job.go, job.come]"),
        edited("load: int, turns: int", "turns: {type: int, initial: 0}, load: int"),
        edited('text: str, loud: "bool?"', 'loud: "bool?", text: str'),
        edited("turns = 0, load = 1", "load = 1, turns = 0"),
        edited("states:\n  idle:", "initial: idle\nstates:\n  idle:"),
        swapped("load > 0 and", "load <= 0"),
        swapped("job.come, to: busy", "nap.expired"),
        swapped("load += event.n", "turns += 1"),
        swapped("away:", "napping:"),
    ],
    ids=lambda _: "",
)  # fmt: skip
def test_another_spelling_or_an_order_that_decides_nothing_is_no_change(text):
    assert text != DESK
    assert told(text) == []


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (edited("10m", "5m"), ["Parameters", "changed patience", "- value: 10m", "+ value: 5m", "affects: busy → idle after patience"]),
        (edited("b: 2", "b: 3"), ["Parameters", "changed seats", "- [b]: 2", "+ [b]: 3"]),
        (edited("after: 1h", "after: 2h"), ["Moves", "changed close away after 2h", "- after: 1h", "+ after: 2h"]),
        (edited("load <= 0", "load < 0"), ["Moves", "changed active → idle on stop when load < 0", "- when: load <= 0", "+ when: load < 0"]),
        (edited("nap.expired, to: busy", "nap.expired, to: idle"), ["Moves", "changed idle → idle on nap.expired", "- to: busy", "+ to: idle"]),
        (edited("patience, to: idle", "patience, to: idle, reason: tired"), ["Moves", "changed busy → idle after patience", "+ reason: tired"]),
        (edited("      - {on: job.come, to: busy}\n", ""), ["Moves", "removed idle → busy on job.come"]),
        (edited("- {on: nap.", "- {on: job.*, to: idle}\n      - {on: nap."), ["Moves", "added idle → idle on job.*", "tried after: idle → swamped on job.come when heavy; idle → busy on job.come"]),
        (swapped("heavy, to: swamped", "job.come, to: busy"), ["Moves", "reordered idle → busy on job.come", "now tried before: idle → swamped on job.come when heavy"]),
        (swapped("napping:", "ill:").replace("ill: {covers: [busy]", "ill: {covers: [idle]"), ["Overlays", "changed ill", "- covers: busy", "+ covers: idle", "now also hides: idle", "no longer hides: busy", "reordered ill", "now shows over: napping"]),
        (swapped("away:", "ill:"), ["Overlays", "reordered ill", "now shows over: away"]),
        (edited("turns > 99", "turns > 9"), ["Overlays", "changed ill", "- while: turns > 99", "+ while: turns > 9"]),
        (swapped("load += event.n", "mood = 'cross'"), ["Facts", "reordered record on job.* when heavy", "now runs before: record on job.come"]),
        (edited("load = 0, turns = load", "turns = load, load = 0"), ["States", "changed swamped", "- exit: load = 0; turns = load", "+ exit: turns = load; load = 0"]),
        (edited("  active:\n", "  active:\n    initial: swamped\n"), ["States", "changed active", "- initial: busy", "+ initial: swamped"]),
        (edited("nap: timer, alarm: timer", "alarm: timer, nap: timer"), ["Variables", "reordered alarm", "at one instant, now expires before: nap"]),
        (edited("{n: int}", "{n: {type: int, min: 1}}"), ["Events", "changed job.come", "- n: int", "+ n: int, min 1"]),
        (edited("calm, cross]", "calm, cross, glad]"), ["Types", "changed Mood", "- words: calm, cross", "+ words: calm, cross, glad"]),
        (edited("and heavy}", "and turns > 1}"), ["Properties", "changed sane", "- never: active('idle') and heavy", "+ never: active('idle') and turns > 1"]),
        (edited("machine: desk", "machine: bench"), ["Machine", "changed bench", "- name: desk", "+ name: bench"]),
    ],
    ids=lambda _: "",
)  # fmt: skip
def test_a_change_is_reported_once_with_both_sides(text, lines):
    assert told(text) == lines


def test_a_changed_let_names_what_it_affects():
    assert told(edited("heavy: load > 5", "heavy: load > 6")) == [
        "Named expressions",
        "changed heavy",
        "- means: load > 5",
        "+ means: load > 6",
        "affects: idle → swamped on job.come when heavy",
        "affects: record on job.* when heavy",
    ]


def test_the_data_of_an_output_is_compared():
    assert "+ entry: turns = 0; load = 1; emit said {text: bye}" in told(edited("hello", "bye"))


def test_a_guard_that_protects_a_division_is_not_taken_for_its_mirror():
    old = edited("load > 0 and turns > 1", "load > 0 and turns / load > 1")
    assert told(edited("load > 0 and turns > 1", "turns / load > 1 and load > 0"), old) != []


def test_a_declared_rename_is_one_change_and_not_one_for_each_mention():
    text = edited("busy", "typing", "turns", "goes")
    lines = told(text + "renamed: {states: {busy: typing}, vars: {turns: goes}}")
    assert [line for line in lines if line.startswith(("added", "removed", "changed"))] == [
        "changed typing",
        "changed goes",
        "changed where they go",
    ]
    assert {"added typing", "removed busy"} <= set(told(text))


def test_the_order_of_parallel_regions_is_a_change():
    text = "machine: m\nreasons: [r]\nreason: r\nstates: {p: {type: parallel, states: {%s}}}"
    assert told(text % "b: , a: ", text % "a: , b: ")[1:] == [
        "reordered p",
        "- regions: a, b",
        "+ regions: b, a",
    ]


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_machine_with_its_declarations_reversed_is_the_same(name):
    definition = load(name)
    document = dict(definition.document)
    for key in document.keys() & {"reasons", "public", "params", "events", "let", "properties"}:
        if isinstance(document[key], dict):
            document[key] = dict(reversed(document[key].items()))
    assert Comparison(definition, load_data(document, "b")).changes == []


def shuffled(value, rng):
    if isinstance(value, dict):
        value = {key: shuffled(item, rng) for key, item in value.items()}
        for key in ("transitions", "states"):
            if len(items := value.get(key) or ()) > 1 and rng.random() < 0.25:
                order = rng.sample(list(items), len(items))
                value[key] = order if key == "transitions" else {k: items[k] for k in order}
        for rule in value.get("transitions", ()):
            rule["do"] = (
                rng.sample(rule["do"], len(rule["do"])) if rng.random() < 0.05 else rule["do"]
            )
    return copy.copy(value)


def behaviour(definition, events):
    engine, seen = Engine(definition, clock=ManualClock()), []
    for event in events:
        try:
            result = engine.send("a", event)
        except StepError:
            return seen
        seen.append(([s.configuration for s in result.snapshots], [o.data for o in result.outputs]))
    return seen


def test_a_shuffle_that_is_called_no_change_behaves_the_same():
    verdicts = []
    for seed in range(rounds(24, 60)):
        chart = Chart(seed, rich=seed % 2 == 0)
        old = chart.definition()
        new = load_data(shuffled(old.document, random.Random(seed)), "b")
        if new.digest != old.digest:
            verdicts.append(bool(Comparison(old, new).changes))
            if not verdicts[-1]:
                assert behaviour(old, chart.events) == behaviour(new, chart.events), seed
    assert min(verdicts.count(True), verdicts.count(False)) >= rounds(2, 5)


def test_a_random_edit_that_is_called_no_change_behaves_the_same():
    verdicts = Counter()
    for seed in range(rounds(3, 11)):
        for verdict, old, new in trial(seed):
            assert verdict != "missed", (seed, edit_between(old.document, new.document))
            verdicts[verdict] += 1
    assert min(verdicts["same"], verdicts["changed"]) >= rounds(5, 20)


SMALL = "machine: m\nreasons: [r, left, right]\nreason: r\nevents: {go: {}}\n"
REGIONS = "p: {type: parallel, states: {l: {states: {l1: , l2: {reason: left}}}, r: {states: {r1: , r2: {reason: right}}}}}"
TIMERS = "note: '{log}'\nstates: {a: }\nvars: {%s, u: timer, log: str}\nrecord:\n- {on: go, do: [x.start(1s), y.start(1s)]}\n"
OPENED = "{covers: [], open: {on: go}, close: {after: 1s%s}%s}"
# A machine with a gap, and two ways to fill it. A list is put in one order, and then in the other.
SUBTLE = {
    "empty text": ("outputs: {said: {text: {type: str, default: hi}}}\nrecord: [{on: go, do: {emit: said, data: {%s}}}]\nstates: {a: }", ("", "text: ''")),
    "a null entry": ("params: {m: {type: 'map[str, int?]', default: {j: 1%s}}}\nstates: {a: {note: '{len(m)}'}}", ("", ", k: null")),
    "entries in a note": ("params: {m: {type: 'map[str, int]', default: {%s}}}\nstates: {a: {note: '{m}'}}", ["j: 1", "k: 2"]),
    "members in a note": ("types: {T: {%s}}\nvars: {v: {type: T, initial: {j: 1, k: 2}}}\nstates: {a: {note: '{v}'}}", ["j: int", "k: int"]),
    "targets": ("states: {a: {transitions: {on: go, to: [%s]}}, " + REGIONS + "}", ["l2", "r2"]),
    "first states": ("initial: [%s]\nstates: {" + REGIONS + "}", ["l2", "r2"]),
    "expiries heard by prefix": (TIMERS + "- {on: x.*, do: log += 'x'}\n- {on: y.*, do: log += 'y'}", ["x: timer", "y: timer"]),
    "expiries heard by all": (TIMERS + "- {on: x.expired, do: log += 'x'}\n- {on: '*', do: log += '*'}", ["x: timer", "y: timer"]),
    "an expiry that is ignored": (TIMERS + "- {on: x.expired, do: log += 'x'}\n- {on: y.expired, do: u.start(1h)}\nignore: [{on: y.expired, when: log}]", ["x: timer", "y: timer"]),
    "overlays that look at each other": ("vars: {log: str}\nnote: '{log}'\nstates: {a: }\noverlays: {%s}", ["x: {covers: [], open: {on: go}}", "y: {covers: [], open: {on: go}, entry: {if: active('x'), do: log = 'y'}}"]),
    "overlays that close together": ("states: {a: }\noverlays: {%s}", ["x: " + OPENED % ("", ""), "y: " + OPENED % ("", "")]),
    "active() between two states": ("vars: {n: int}\nnote: '{n}'\nstates: {a: {transitions: {on: go, to: b, do: {if: %s, do: n = 1}}}, b: }", ("active('a')", "not active('b')")),
    "active() between two regions": ("vars: {n: int}\nnote: '{n}'\nstates: {p: {type: parallel, states: {l: {entry: {if: %s, do: n = 1}}, r: }}}", ("active('l')", "active('r')")),
    "a rule that protects a division": ("vars: {n: int}\nstates: {a: {transitions: [%s]}, b: }", ["{on: go, when: n == 0, to: b}", "{on: go, when: 4 / n > 1, to: b}"]),
    "an ignore that protects a division": ("vars: {n: int}\nstates: {a: }\nignore: [%s]", ["{on: go, when: n == 0}", "{on: go, when: 4 / n > 1}"]),
    "a timer that enables the next": ("states: {a: {transitions: [%s], states: {a1: , a2: }}, b: }", ["{after: 1s, when: active('a1'), to: a2}", "{after: 1s, when: active('a2'), to: b}"]),
}  # fmt: skip


@pytest.mark.parametrize("what", SUBTLE)
def test_a_subtle_edit_changes_a_run_and_is_reported(what):
    text, ways = SUBTLE[what]
    fillings = (", ".join(ways), ", ".join(ways[::-1])) if isinstance(ways, list) else ways
    old, new = (load_text(SMALL + text % filling) for filling in fillings)
    assert mutants.behaviour(old, ["go", None]) != mutants.behaviour(new, ["go", None])
    assert Comparison(old, new).changes


def test_any_two_charts_can_be_compared_and_drawn():
    charts = [Chart(seed, rich=True).definition() for seed in range(rounds(10, 30))]
    sources = [
        change_picture(Comparison(old, new), "dot").decode() for old, new in pairwise(charts)
    ]
    small = sorted(sources, key=len)[:4]
    assert all(b"[added]" in svg or b"[removed]" in svg for svg in render_all(small, "svg"))


class TestTheCommand:
    @pytest.fixture(autouse=True)
    def _files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("old.yaml").write_text(DESK)
        lines = [
            {"at": 0, "agent": "ann", "event": "job.come", "data": {"n": 1}},
            {"at": 1, "agent": "bob"},
        ]
        Path("day.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def diff(self, cli, text, *options):
        Path("new.yaml").write_text(text)
        return cli("diff", "old.yaml", "new.yaml", *options)

    def test_a_change_fails_only_with_strict(self, cli):
        assert self.diff(cli, DESK, "--strict") == (0, "No change in meaning.\n", "")
        ran = self.diff(cli, edited("10m", "5m"))
        assert (ran.status, ran.out.splitlines()[1]) == (0, "  changed patience  (new.yaml:5)")
        assert self.diff(cli, edited("10m", "5m"), "--strict").status == 1

    def test_bad_input_and_wrong_usage_are_told_apart(self, cli):
        assert self.diff(cli, edited("to: idle", "to: idel")).status == 1
        assert self.diff(cli, DESK, "-o", "d.gif").status == 2
        assert self.diff(cli, DESK, "--until", "+1h").status == 2
        assert "gone.jsonl: No such file" in self.diff(cli, DESK, "--events", "gone.jsonl").err
        assert self.diff(cli, DESK, "--store", "gone.db").status == 1
        assert not Path("gone.db").exists()

    def test_the_diagram_says_in_words_what_its_colours_say(self, cli):
        text = edited("swamped", "buried", "10m", "5m", "load <= 0", "load < 0", "  ill:", "  #")
        assert self.diff(cli, text.replace("hello", "'<b>&\\N'"), "-o", "out/d.svg").status == 0
        svg = Path("out/d.svg").read_text()
        for words in ("[added] buried", "[removed] swamped", "[removed] ill", "[changed]"):
            assert words in svg
        for words in ("[affected]", "+ value: 5m", "&lt;b&gt;&amp;\\N"):
            assert words in svg

    def test_the_timelines_part_at_the_first_difference(self, cli):
        ran = self.diff(cli, edited("10m", "5m"), "--events", "day.jsonl", "--until", "+1h")
        assert ran.out.partition("\n\nOn ")[2].splitlines() == [
            "day.jsonl, the timelines part for 1 of 2 agents.",
            "",
            "ann",
            '  both  1970-01-01T00:00:00.000Z  » said {"text": "hello", "loud": null}',
            "  old   1970-01-01T00:10:00.000Z  idle (asked)  ← after.busy",
            "  new   1970-01-01T00:05:00.000Z  idle (asked)  ← after.busy",
        ]
        assert "are the same" in self.diff(cli, edited("10m", "5m"), "--events", "day.jsonl").out

    def test_a_difference_in_meta_or_in_an_output_is_shown(self, cli):
        ran = self.diff(cli, DESK + "meta: {floor: 2}", "--events", "day.jsonl")
        assert "new   1970-01-01T00:00:01.000Z  idle (asked)  meta.floor 2" in ran.out
        assert '"bye"' in self.diff(cli, edited("hello", "bye"), "--events", "day.jsonl").out

    def test_a_line_that_only_one_machine_refuses_says_which(self, cli):
        Path("day.jsonl").write_text(Path("day.jsonl").read_text() + "\nnot json")
        text = edited("{n: int}", "{n: {type: int, min: 2}}")
        ran = self.diff(cli, text, "--events", "day.jsonl")
        assert ran.status == 1
        assert re.match(r"day.jsonl:1: new: .*\nday.jsonl:3: not JSON.*\n$", ran.err)
        assert "new   nothing more" in ran.out

    def test_a_store_is_previewed_and_left_as_it_was(self, cli):
        cli("run", "old.yaml", "day.jsonl", "--store", "s.db")
        before = cli("status", "--store", "s.db", "--json").out
        ran = self.diff(cli, edited("busy", "typing"), "--store", "s.db")
        assert (ran.status, ran.err) == (1, "")
        assert "would refuse the edit:\n  1 agent in the state 'active.busy', which is" in ran.out
        text = edited("busy", "typing") + "renamed: {states: {busy: typing}}"
        ran = self.diff(cli, text, "--store", "s.db")
        assert ran.out.endswith("  1 would go busy → typing\n  1 would show no change\n")
        assert (ran.status, cli("status", "--store", "s.db", "--json").out) == (0, before)
        assert "does not hold" in cli("diff", "new.yaml", "new.yaml", "--store", "s.db").err


@pytest.mark.parametrize("test", ["nap.paused", "nap.remaining > 1s"])
def test_reading_a_timer_cannot_fail_so_its_place_in_a_guard_means_nothing(test):
    guards = f"{test} and turns > 1", f"turns > 1 and {test}"
    old, new = (load_text(DESK.replace("load > 0 and turns > 1", guard)) for guard in guards)
    assert Comparison(old, new).changes == []


@pytest.mark.parametrize(
    ("kind", "guard"), [("str", "x == 'a'"), ("timer", "x.running"), ("float", "x >= 2")]
)
def test_a_guard_is_compared_though_its_variable_has_another_type(kind, guard):
    text = edited("vars: {", "vars: {x: KIND, ", "when: load <= 0", "when: GUARD")
    one, other = (
        edited("KIND", k, "GUARD", g, text=text) for k, g in [("int", "x > 1"), (kind, guard)]
    )
    assert f"+ when: {guard}" in told(other, one)
    assert f"- when: {guard}" in told(one, other)


@pytest.mark.parametrize("key", ["on", "except"])
def test_a_property_follows_a_renamed_timer(key):
    old = edited("sane: {", f"sane: {{{key}: [alarm.expired], ")
    new = old.replace("alarm", "bell") + "renamed: {vars: {alarm: bell}}\n"
    assert "Properties" not in told(new, old)


def test_a_change_of_covers_names_the_states_that_it_hides_or_reveals(office):
    text = (ROOT / "definitions" / "office.yaml").read_text("utf-8")
    wider = load_text(text.replace("    covers: [operational]\n", "", 1))
    assert Comparison(office, wider).changes[0].details[-1] == "now also hides: error"
    assert Comparison(wider, office).changes[0].details[-1] == "no longer hides: error"
    assert Comparison(office, wider).marks.states["error"] == "affected"


MORNING = '  early: {zone: UTC, hours: "09:00-10:00"}\n'
DAY = '  late: {zone: UTC, hours: "09:00-17:00"}\n'
ASK, NEVER = "{on: pay, when: event.n > 1, description: Ask first}", "{on: pay, description: Never}"
TILL = f"""machine: till
reasons: [r]
reason: r
calendars:
{MORNING}{DAY}commands: {{pay: {{fields: {{n: int}}}}}}
refuse: [{ASK}, {NEVER}]
states:
  shut: {{transitions: [{{on: early.began, to: quiet}}, {{on: late.began, to: busy}}]}}
  quiet: {{transitions: [{{on: pay, to: busy}}]}}
  busy: {{}}
"""


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (MORNING + DAY, DAY + MORNING, "at one instant, may now change before: early"),
        (f"{ASK}, {NEVER}", f"{NEVER}, {ASK}", "now tried before: refuse on pay when event.n > 1"),
        ("Ask first", "Ask twice", "+ description, which is the note: Ask twice"),
    ],
)
def test_the_order_of_calendars_and_a_refusals_description_count(old, new, line):
    assert line in told(TILL.replace(old, new), TILL)


INVOKE = "{id: k, machine: kid.yaml}"


class TestWithAChild:
    PARENT = """
        events: {error.disk: {}, go: {}}
        tasks: {pay: {}}
        calendars: {hours: {zone: UTC, hours: "03:00-03:01"}}
        states:
          ready:
            defer: [go]
            invoke: {id: k, machine: kid.yaml}
            transitions: [{on: [error.disk, error.invoke.k], to: failed}]
          failed: {}
          gone: {}
        transitions: [{on: [go, hours.began], to: gone}]
    """
    CHILD = """
        events: {end: {}}
        outputs: {told: {n: int}}
        states:
          begun: {transitions: [{on: end, to: ended, do: [{emit: told, data: {n: 1}}]}]}
          ended: {type: final}
        properties: {tells_one: {on: end, never: "emitted('told', output.n == 2)"}}
    """

    @pytest.fixture
    def diff(self, cli, tmp_path, monkeypatch):
        def run(old, new, *options):
            for side, edit in (("old", (old, old)), ("new", (old, new))):
                Path(side).mkdir()
                Path(side, "m.yaml").write_text(source(self.PARENT).replace(*edit))
                child = source(self.CHILD).replace("machine: m", "machine: kid")
                Path(side, "kid.yaml").write_text(child.replace(*edit))
            with Engine(load("old/m.yaml"), store="s.db", clock=ManualClock(now)) as engine:
                engine.send("a", "go")
            return cli("diff", "old/m.yaml", "new/m.yaml", *options).out

        now = 1_800_000_000
        monkeypatch.setattr("statemachine.cli.diff_store.real_time", lambda: now * 1000)
        monkeypatch.chdir(tmp_path)
        return run

    def test_a_wildcard_that_no_longer_hears_its_failure(self, diff):
        assert "+ error.invoke.k: is not sent" in diff("[error.disk, error.invoke.k]", "error.*")

    def test_the_review_has_its_properties(self, diff):
        diff("n: 1", "n: 2", "-o", "review.md")
        assert "`k / tells_one` **now fails**" in Path("review.md").read_text("utf-8")

    def test_the_review_has_its_warnings(self, diff):
        diff("  ended: {type", "  island: {}\n  ended: {type", "-o", "review.md")
        assert "**New warnings:** 1." in Path("review.md").read_text("utf-8")

    @pytest.mark.parametrize(
        ("old", "new", "line"),
        [
            ("defer: [go]", "", "1 would go ready → gone"),
            ("03:00-03:01", "03:01-03:00", "1 would go ready → gone"),
            (INVOKE, f"[{INVOKE}, {{id: p, task: pay}}]", "1 would start the task 'pay'"),
            (INVOKE, f"[{INVOKE}, {{id: j, machine: kid.yaml}}]", "1 new agent would start, and"),
        ],
    )
    def test_the_preview_has_what_follows_the_edit(self, diff, old, new, line):
        assert f"\n  {line}" in diff(old, new, "--store", "s.db")
