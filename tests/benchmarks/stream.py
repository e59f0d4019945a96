"""How long an event takes from its POST to each stream reader, on `serve` with SQLite."""

import asyncio
import json
import re
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from tests.server.served import Served

AGENTS, EVENTS_A_SECOND, READERS, SENDERS, SECONDS = 1000, 500, 20, 20, 30
EVENTS = EVENTS_A_SECOND * SECONDS
_NUMBER = re.compile(rb"#(\d+)#")


def request(number):
    """Each event has a note of its own, so each makes a snapshot that can be recognised."""
    data = {"run": "r", "note": f"#{number}#"}
    body = json.dumps({"agent": f"agent-{number % AGENTS}", "event": "run.started", "data": data})
    head = f"POST /api/events HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def due(start, number):
    return start + number / EVENTS_A_SECOND


async def send(port, start, first):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for number in range(first, EVENTS, SENDERS):
        await asyncio.sleep(due(start, number) - time.perf_counter())
        writer.write(request(number))
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    writer.close()


async def read(port, start):
    """Delays count from when an event was due, so a service that falls behind cannot hide it."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /api/stream HTTP/1.1\r\nhost: localhost\r\n\r\n")
    delays, rest = {}, b""
    while len(delays) < EVENTS:
        chunk = await asyncio.wait_for(reader.read(1 << 20), 10)
        assert chunk, "the reader was dropped"
        lines, _, rest = (rest + chunk).rpartition(b"\n")
        now = time.perf_counter()
        for number in map(int, _NUMBER.findall(lines)):
            delays.setdefault(number, now - due(start, number))
    writer.close()
    return delays.values()


async def measure(port):
    start = time.perf_counter() + 1
    readers = asyncio.gather(*(read(port, start) for _ in range(READERS)))
    await asyncio.gather(*(send(port, start, first) for first in range(SENDERS)))
    return [delay * 1000 for delays in await readers for delay in delays]


def main():
    with tempfile.TemporaryDirectory() as folder:
        served = Served(Path(folder))
        try:
            served.http.post("api/events", json=[{"agent": f"agent-{n}"} for n in range(AGENTS)])
            delays = asyncio.run(measure(urlsplit(served.url).port))
        finally:
            served.stop()
    cuts = statistics.quantiles(delays, n=100)
    print(
        f"{AGENTS:,} agents, {EVENTS_A_SECOND} single POSTs a second, {READERS} readers: "
        f"median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms, worst {max(delays):.0f} ms"
    )
