"""`check` and `verify` on the shipped machines, each as a whole process."""

import os
import statistics
import subprocess
import sys
import time

from statemachine.definition.locations import shipped_names


def measure(*args):
    """Wall seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "statemachine", *args]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"statemachine {' '.join(args)} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    for name in shipped_names():
        for command, repeats in (("check", 7), ("verify", 3)):
            samples = [measure(command, name) for _ in range(repeats)]
            wall, cpu, memory = map(statistics.median, zip(*samples, strict=True))
            print(f"{command} {name}: {wall:.2f} s, {cpu:.2f} s of CPU, {memory:.0f} MB")
