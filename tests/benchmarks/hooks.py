"""How long a coding agent waits for our hook, with the service up, down and hung."""

import json
import os
import resource
import signal
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from statemachine.integrations.coding_agents.settings import hook_command
from tests.server.served import Served


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(label, command):
    for size, repeats in ((1_000, 100), (5_000_000, 20)):
        payload = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_input": "x" * size}
        body, times, spent = json.dumps(payload).encode(), [], cpu_seconds()
        for _ in range(repeats):
            began = time.perf_counter()
            subprocess.run(["sh", "-c", command], input=body, capture_output=True, check=True)
            times.append((time.perf_counter() - began) * 1000)
            time.sleep(0.05)
        median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        cpu = (cpu_seconds() - spent) * 1000 / repeats
        print(f"{label}, {size:,} bytes: median {median:.0f} ms, 95% {high:.0f}, CPU {cpu:.0f}")


def main():
    measure("a hook that does nothing", "cat >/dev/null")
    with TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = str(Path(folder, "state"))
        served = Served(Path(folder))
        command = hook_command("claude-code", urlsplit(served.url).port)
        measure("up", command)
        served.process.send_signal(signal.SIGSTOP)
        try:
            measure("hung", command)
        finally:
            served.process.send_signal(signal.SIGCONT)
            served.stop()
        measure("down", command)
