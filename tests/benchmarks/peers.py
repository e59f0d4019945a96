"""This engine beside its peers: the same charts, interleaved, in CPU time."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.charts import CHARTS, CYCLE, EXPECTED

ROUNDS, SECONDS_A_ROUND = 9, 0.4
WORKERS = Path(__file__).parent / "engines"
PEERS = Path("build/peers").absolute()
OURS = [sys.executable, WORKERS / "worker.py"]
THEIRS = [PEERS / "bin" / "python", WORKERS / "worker.py"]
ENGINES = {
    "dict_table": OURS,
    "ours": OURS,
    "xstate": ["node", WORKERS / "worker.cjs"],
    "xstate_statemachine": THEIRS,
    "transitions": THEIRS,
    "sismic": THEIRS,
    "python_statemachine": THEIRS,
}


class Worker:
    def __init__(self, engine, chart):
        environment = os.environ | {"NODE_PATH": str(PEERS / "node_modules")}
        self.process = subprocess.Popen(
            ENGINES[engine],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
        )
        trace = self.ask({"engine": engine, "chart": CHARTS[chart], "cycle": CYCLE})
        if trace != EXPECTED[chart]:
            raise SystemExit(f"{engine} ran the {chart} chart wrongly: {trace}")
        # Growing the round until it is long enough also warms up a JIT.
        self.cycles = 8
        while self.ask(self.cycles) < SECONDS_A_ROUND:
            self.cycles *= 2
        self.rates = []

    def ask(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def main():
    for chart in CHARTS:
        workers = {engine: Worker(engine, chart) for engine in ENGINES}
        for _ in range(ROUNDS):
            for worker in workers.values():
                worker.rates.append(worker.cycles * len(CYCLE) / worker.ask(worker.cycles))
        rates = {engine: statistics.median(worker.rates) for engine, worker in workers.items()}
        print(f"{chart} chart: median events/s, their range, and ours as a multiple")
        for engine, worker in workers.items():
            spread = f"{min(worker.rates):,.0f} to {max(worker.rates):,.0f}"
            print(
                f"  {engine:<22}{rates[engine]:>12,.0f}  {spread:<26}"
                f"{rates['ours'] / rates[engine]:>6.2f}"
            )
            worker.process.communicate()
