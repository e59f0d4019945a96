"""The public SCXML cases, through the commands that a user would type."""

import json
import re

from statemachine.times import format_time, parse_time
from tests.support import rounds, shared


def steps(case):
    script = json.loads(case.with_suffix(".json").read_text())
    if case.parent.name == "more-parallel" and case.stem in ("test10", "test10b"):
        script = script["legacySemantics"]
    at = 1_000_000
    yield {"at": at / 1000, "agent": "a"}, script["initialConfiguration"]
    for step in script["events"]:
        at += step.get("after", 0) + 1
        yield (
            {"at": at / 1000, "agent": "a", "event": step["event"]["name"]},
            step["nextConfiguration"],
        )


def disagreements(cli, case, machine):
    lines, expected = zip(*steps(case), strict=True)
    ran = cli("run", machine, "-", "--json", stdin="\n".join(map(json.dumps, lines)).encode())
    assert ran.status == 0, (case, ran.err)
    snapshots = [item for item in ran.json if "configuration" in item]
    for line, ids in zip(lines, expected, strict=True):
        time = format_time(parse_time(line["at"]))
        paths = [item for item in snapshots if item["updatedAt"] <= time][-1]["configuration"]
        if {path.split(".")[-1] for path in paths} != {re.sub(r"\W", "_", key) for key in ids}:
            yield f"{case}: after {line}, {paths} instead of {ids}"


def test_the_cases_pass_after_import_and_again_after_a_round_trip(cli, tmp_path):
    cases = sorted(shared("scxml").glob("*/*.scxml"))
    machine, exported, wrong = tmp_path / "m.yaml", tmp_path / "m.scxml", []
    for number, case in enumerate(cases):
        for source in (case,) if number % rounds(4, 1) else (case, exported):
            ran = cli("import", source, "-o", machine)
            assert ran.status == 0, (case, ran.err)
            wrong += disagreements(cli, case, machine)
            assert cli("export", machine, "-o", exported).status == 0
    assert wrong == []
    assert len(cases) >= 113
