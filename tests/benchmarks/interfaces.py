"""The office machine by each way in, beside the last release. Each side has its own defaults."""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.figures import print_ratio
from tests.benchmarks.released import RELEASED
from tests.benchmarks.traffic import rounds

ROUNDS, CLIENTS = 5, 50
# It runs in either tree, on the events of a file.
IN_PROCESS = """
import asyncio, json, sys, time
from statemachine import AsyncEngine, Engine, load

events = [json.loads(line) for line in open(sys.argv[2])]
engine = Engine(load("office"))

async def awaited():
    shared = AsyncEngine(engine)
    for it in events:
        await shared.send(it["agent"], it["event"], it["data"])

started = time.perf_counter()
if sys.argv[1] == "async":
    asyncio.run(awaited())
else:
    for number, it in enumerate(events):
        engine.send(it["agent"], it["event"], it["data"], id=f"e{number}")
print(len(events) / (time.perf_counter() - started))
"""


def traffic(count):
    flat = itertools.islice(itertools.chain.from_iterable(rounds(CLIENTS)), count)
    return [
        {"at": 1_772_000_000 + number / 5, "agent": agent, "event": event, "data": data}
        for number, (agent, event, data) in enumerate(flat)
    ]


def python(tree, *args):
    done = subprocess.run([sys.executable, *args], cwd=tree, check=True, capture_output=True)
    return done.stdout


def run(tree, file, count, *options):
    started = time.perf_counter()
    python(tree, "-m", "statemachine", "run", "office", file, *options)
    return count / (time.perf_counter() - started)


async def post(port, events):
    """A bare HTTP client, so that the server gets most of the two cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for event in events:
        body = json.dumps(event | {"at": None}).encode()
        head = "POST /api/events HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
        writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
    writer.close()


def served(tree, store, events):
    async def everyone(some):
        await asyncio.gather(*(post(port, some[first::CLIENTS]) for first in range(CLIENTS)))

    command = [sys.executable, "-m", "statemachine", "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, cwd=tree, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            asyncio.run(everyone(events[:500]))
            started = time.perf_counter()
            asyncio.run(everyone(events[500:]))
            return (len(events) - 500) / (time.perf_counter() - started)
        finally:
            server.terminate()


def main():
    with tempfile.TemporaryDirectory() as folder:
        stores = (f"{folder}/{number}.db" for number in itertools.count())
        events, file = traffic(30_000), Path(folder, "day.jsonl")
        file.write_text("".join(f"{json.dumps(event)}\n" for event in events))
        cases = {
            "AsyncEngine, no store": lambda tree: float(
                python(tree, "-c", IN_PROCESS, "async", file)
            ),
            "send with an id, no store": lambda tree: float(
                python(tree, "-c", IN_PROCESS, "id", file)
            ),
            "run": lambda tree: run(tree, file, len(events)),
            "run --store": lambda tree: run(tree, file, len(events), "--store", next(stores)),
            "POST /api/events, 50 clients": lambda tree: served(tree, next(stores), events[:4_000]),
        }
        print("Events a second in the release and now, and the ratio of each pair of rounds")
        for name, measure in cases.items():
            pairs = [(measure(RELEASED), measure(Path.cwd())) for _ in range(ROUNDS)]
            print_ratio(name, *zip(*pairs, strict=True))
