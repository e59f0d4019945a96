"""One engine on one chart. It answers with a trace of the cycle, then times cycles on request."""

import json
import sys
import time

import adapters

job = json.loads(input())
send, leaves, count = getattr(adapters, job["engine"])(job["chart"])
trace = []
for event in job["cycle"]:
    send(event)
    trace.append(sorted(leaves()))
print(json.dumps({"leaves": trace, "count": count()}), flush=True)

for line in sys.stdin:
    events = job["cycle"] * int(line)
    started = time.process_time()
    for event in events:
        send(event)
    print(time.process_time() - started, flush=True)
