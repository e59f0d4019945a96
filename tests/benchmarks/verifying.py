"""`verify` beside release 73168af, in seconds of CPU time for the whole process."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.benchmarks.figures import print_ratio, spread

ROUNDS = 7
RELEASE = "73168af"
# Three runs and an approval open the second overlay, which hides the wait.
VARIANT = """extends: office
events: {break.began: {}, break.ended: {}}
vars: {starts: set}
record: [{on: run.started, do: [starts.mark(1h)]}]
overlays:
  coffee:
    covers: [on_duty]
    shows: recovering
    reason: manual_override
    open: [{on: break.began}]
    close: [{on: break.ended}, {after: 15m}]
  restless:
    covers: [operational]
    while: len(starts) > 2
    shows: degraded
    reason: high_load
"""


def seconds_until(tree, start, *args):
    """The CPU time that a command has used when it prints a line that starts so."""
    command = [sys.executable, "-m", "statemachine", *map(str, args)]
    with psutil.Popen(
        command, cwd=tree, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        if not any(line.startswith(start) for line in child.stdout):
            raise SystemExit(f"statemachine {args[0]} did not print {start!r}")
        seconds = sum(child.cpu_times()[:2])
        child.kill()
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        released, here = Path(folder, "released"), Path.cwd()
        archive = subprocess.run(
            ["git", "archive", "--prefix=released/", RELEASE], capture_output=True, check=True
        )
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        (variant := Path(folder, "variant.yaml")).write_text(VARIANT)
        for tree in (released, here):
            # As an installed package is.
            compileall.compile_dir(tree / "statemachine", quiet=1)
        rounds = [
            (
                seconds_until(released, "office: ", "verify", "office"),
                seconds_until(here, "office: ", "verify", "office"),
                seconds_until(here, "fails ", "verify", variant, "--out", folder),
                seconds_until(
                    here, str(variant), "verify", variant, "--only", "work_is_counted", "--runs", 0
                ),
            )
            for _ in range(ROUNDS)
        ]
    before, now, fault, least = zip(*rounds, strict=True)
    print("The release's time for the office, the time now, and the ratio of each pair of rounds")
    print_ratio("verify office", before, now, form=".2f")
    print_ratio("a four-step fault in a variant", before, fault, form=".2f")
    print(f"  Of that, starting and loading the variant take about {spread(least, '.2f')}")
