"""`check` and `verify` on the shipped machines, each as a whole process."""

import os
import subprocess
import sys
import time

from statemachine.definition.yaml.locations import shipped_names
from tests.benchmarks.figures import spread


def measure(*args):
    """Wall seconds and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "statemachine", *args]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"statemachine {' '.join(args)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main():
    for name in shipped_names():
        for command, repeats in (("check", 15), ("verify", 3)):
            samples = [measure(command, name) for _ in range(repeats)]
            walls, memories = zip(*samples, strict=True)
            print(f"{command} {name}: {spread(walls, '.2f')} s, {max(memories):.0f} MB")
