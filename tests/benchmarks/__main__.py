"""Runs each benchmark in a process of its own. docs/performance.md holds the figures."""

import subprocess
import sys

NAMES = [
    "peers",
    "durable",
    "released",
    "interfaces",
    "commands",
    "scale",
    "growth",
    "sizes",
    "stores",
    "drivers",
    "attention",
    "checking",
    "verifying",
    "backtest",
    "report",
    "editor",
    "drawing",
    "hooks",
    "stream",
    "soak",
]

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    program = f"from tests.benchmarks.{name} import main; main()"
    subprocess.run([sys.executable, "-c", program], check=True)
