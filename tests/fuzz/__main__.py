"""`python -m tests.fuzz SECONDS [TARGET...]` fuzzes each target for that much CPU time."""

import itertools
import random
import sys
import time
import traceback

from tests.fuzz.catalogue import TARGETS

failed = False
for name in sys.argv[2:] or TARGETS:
    end, faults = time.process_time() + float(sys.argv[1]), set()
    for seed in itertools.count():
        if time.process_time() > end:
            break
        try:
            TARGETS[name](random.Random(seed))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (frame.filename, frame.lineno)) not in faults:
                faults.add(fault)
                print(
                    f"{name}, seed {seed}: {frame.filename}:{frame.lineno}: {error!r:.300}",
                    flush=True,
                )
    print(f"{name}: {seed:,} inputs, {len(faults)} kinds of fault", flush=True)
    failed |= bool(faults)
sys.exit(failed)
