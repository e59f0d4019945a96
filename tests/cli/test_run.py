"""`statemachine run`."""

import json
import random
import subprocess
import sys

import pytest

from statemachine import limits
from statemachine.times import parse_duration
from tests.agents.office.days import random_day
from tests.support import ROOT

SAMPLE = ROOT / "definitions" / "samples" / "office.jsonl"


def line(minute, event=None, agent="alice", **data):
    fields = {"at": f"2026-03-02T09:{minute:02d}:00Z", "agent": agent, "event": event, "data": data}
    return json.dumps(fields) + "\n"


STARTED = line(0, "run.started", run="r")


def run(cli, text, *options):
    return cli(
        "run", "office", "-", *options, stdin=text.encode() if isinstance(text, str) else text
    )


def test_the_timeline_in_a_terminal(cli):
    ran = run(cli, STARTED + line(1, "meeting.joined", meeting="m", note="a\x1b[2J\nb"))
    assert ran == (
        0,
        "2026-03-02 (UTC)\n"
        "09:00:00.000  alice  ○ idle        unknown\n"
        "09:00:00.000  alice  ● working     task_active       ← run.started\n"
        "09:01:00.000  alice  ◆ meeting     meeting_active    ← meeting.joined  over working"
        "  “a\\x1b[2J\\nb”\n",
        "",
    )


@pytest.mark.parametrize(
    ("options", "last"),
    [
        ((), "focused"),
        (("--until", "2026-03-02 09:01"), "working"),
        (("--until", "+6m"), "degraded"),
        (("--until", "2 hours"), "idle"),
        (("--param", "focus_after=1h"), "working"),
        (("--param", "run_limit={employee: 0}"), "overloaded"),
    ],
)
def test_the_run_ends_for_every_agent_at_one_time(cli, options, last):
    ran = run(cli, STARTED + line(5, agent="bob"), "--json", *options)
    assert [item["state"] for item in ran.json if item["agent"] == "alice"][-1] == last


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"{oops", "not JSON"),
        (b"[1]", "expected an object"),
        (b'{"agent": "a"}', "'at' is missing"),
        (b'{"at": 1}', "'agent' is missing"),
        (b'{"at": "noon", "agent": "a"}', "is not a time"),
        (b'{"at": 1, "agent": "a", "evnt": "x"}', "did you mean 'event'?"),
        (b'{"at": 1, "agent": "a", "event": "run.started", "run": "r"}', "go in 'data'"),
        (b'{"at": "2999-01-01T00:00:00Z", "agent": "a", "event": "nope"}', "unknown event 'nope'"),
        (b'{"at": 1, "agent": "a", "event": ["x"]}', "an event's name is text"),
        (b'{"at": 1, "agent": "\\ud800"}', "control character"),
        (b'{"at": 1, "agent": "a", "event": "link.lost", "data": {"note": "\\ud800"}}', "'note'"),
        (b'{"at": 1, "agent": "caf\xe9"}', "not UTF-8"),
        pytest.param(b"[" * 100_000, "nests too deeply", id="nesting"),
        pytest.param(b"x" * (3 * limits.EVENT_LINE_BYTES), "longer than 1,000,000", id="length"),
    ],
)
def test_a_bad_line_is_named_and_skipped_and_the_rest_runs(cli, bad, message):
    ran = run(
        cli, STARTED.encode() + bad + b"\n" + line(1, "run.finished", run="r").encode(), "--json"
    )
    assert ran.status == 1
    assert ran.err.startswith("<stdin>:2: ")
    assert message in ran.err
    assert [item["state"] for item in ran.json] == ["idle", "working", "idle"]


def test_bom_crlf_and_blank_lines_change_nothing(cli):
    saved = SAMPLE.read_text().replace("\n", "\r\n \r\n").encode("utf-8-sig")
    assert run(cli, saved) == cli("run", "office", SAMPLE)


def test_a_file_in_another_encoding_is_named_as_such(cli):
    ran = run(cli, SAMPLE.read_text().encode("utf-16"))
    assert (ran.status, ran.out) == (1, "")
    assert ran.err.startswith("<stdin>:1: this is not UTF-8 text; save the file as UTF-8\n")


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (("office", "missing.jsonl"), 1, "missing.jsonl: No such file"),
        (("ofice", SAMPLE), 1, "did you mean 'office'?"),
        (("office", SAMPLE, "--from", "gateway"), 1, "looks like an event file"),
        (("office", SAMPLE.with_name("office-gateway.jsonl")), 1, "--from gateway"),
        (("office", SAMPLE, "--until", "teatime"), 2, "is not a time"),
        (("office", SAMPLE, "--param", "qa_limt=2"), 2, "did you mean 'qa_limit'?"),
        (("office", SAMPLE, "--param", "qa_limit=many"), 2, "expected int"),
    ],
)
def test_faults_have_their_exit_status(cli, args, status, message):
    ran = cli("run", *args)
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err


def test_explain_says_why_for_each_event_and_each_agent(cli):
    out = run(cli, STARTED + line(1, "meeting.joined", meeting="m"), "--explain").out
    assert "line 1, alice: run.started led from idle to working." in out
    assert (
        "working → focused: a guard refused: it needs `deep`"
        ", but asked_focus = false, warmup = 2m left" in out
    )
    assert "The overlay 'meeting' covers working." in out


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    (tmp_path / "many").write_text("".join(line(0, agent=f"a{n}") for n in range(20_000)))
    command = [sys.executable, "-m", "statemachine", "run", "office", tmp_path / "many"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_an_agent_whose_line_came_late_still_ends_at_the_end(cli):
    assert run(cli, line(5, agent="bob") + STARTED, "--json").json[-1]["state"] == "focused"


@pytest.mark.parametrize("seed", range(3))
def test_lines_that_share_a_commit_give_what_they_give_one_by_one(cli, tmp_path, seed):
    chance, now, lines = random.Random(seed), 1_772_442_000_000, []
    for gap, event, data in random_day(seed, 700):
        now += parse_duration(gap)
        late = chance.choice([0] * 9 + [chance.randrange(600_000)])
        sent = {"at": (now - late) / 1000, "agent": chance.choice("abcde"), "event": event}
        lines.append(json.dumps(sent | {"data": data}) + "\n")
    (file := tmp_path / "day.jsonl").write_text("".join(lines))
    one_by_one = run(cli, file.read_bytes(), "--json").json
    assert len(one_by_one) > 100
    assert cli("run", "office", file, "--json").json == one_by_one
    assert cli("run", "office", file, "--json", "--store", tmp_path / "a.db").json == one_by_one
