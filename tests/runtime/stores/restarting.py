"""The far end of `Worker` in test_crashes.py. It forks to restart, which saves the imports."""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

SENDERS = 4


def acknowledge(number):
    os.write(1, f"ack {number}\n".encode())


def send_concurrently(send, first):
    """Several threads send, so that they share commits. Numbers are acknowledged in order."""
    with ThreadPoolExecutor(SENDERS) as pool:
        sending = [pool.submit(send, first + offset) for offset in range(SENDERS)]
        for number in itertools.count(first):
            sending.pop(0).result()
            acknowledge(number)
            sending.append(pool.submit(send, number + SENDERS))


def fork_for_each_line(work):
    """Calls `work` with the command's arguments and the line's number, until it is killed."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os.write(1, f"pid {os.getpid()}\n".encode())
            work(*sys.argv[1:], int(line))
        os.waitpid(child, 0)
        os.write(1, b"dead 0\n")
