"""The language server on office.yaml, from a client's message to its answer."""

import ctypes
import tempfile
import time
from pathlib import Path

from statemachine.definition.yaml.locations import SHIPPED
from tests.benchmarks.figures import spread
from tests.editor.client import Editor

ROUNDS = 15


def cpu_clock(pid):
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return clock.value


def measure(editor, label, task):
    """Each round has a new comment, so that `states` is parsed again and later lines move."""
    clock, walls, cpus = cpu_clock(editor.process.pid), [], []
    for number in range(ROUNDS):
        began, used = time.perf_counter(), time.clock_gettime(clock)
        task(f"# {label} {number}\n")
        walls.append((time.perf_counter() - began) * 1000)
        cpus.append((time.clock_gettime(clock) - used) * 1000)
        # The check that follows an edit belongs to no later round.
        time.sleep(0.5)
    print(f"{label}: {spread(walls)} ms, with {spread(cpus)} ms of the server's CPU time")


def in_states(text, edit):
    return text.replace("\nstates:\n", f"\nstates:\n{edit}", 1)


def main():
    office = (SHIPPED / "office.yaml").read_text()

    def diagnosed(path, text, count):
        editor.write(path, text)
        assert len(editor.diagnostics(path)) == count

    def answered(answer):
        assert answer

    with tempfile.TemporaryDirectory() as name:
        file, variant = Path(name, "office.yaml"), Path(name, "variant.yaml")
        began, editor = time.perf_counter(), Editor(Path(name))
        diagnosed(file, office, 0)
        print(f"from the start to the first diagnostics: {time.perf_counter() - began:.2f} s")
        wrong, pointed = office.replace("{when: stuck", "{when: stuk", 1), "{when: ‸stuck"
        at_name = office.replace("{when: stuck", pointed, 1)
        unfinished = office.replace("{when: stuck, to: blocked}", "{when: len(‸", 1)
        tasks = {
            "diagnostics": lambda edit: diagnosed(file, in_states(office, edit), 0),
            "diagnostics, with an error": lambda edit: diagnosed(file, in_states(wrong, edit), 1),
            "diagnostics of a variant": lambda edit: diagnosed(
                variant, edit + "extends: office", 0
            ),
            "completion": lambda edit: answered(editor.complete(file, in_states(unfinished, edit))),
            "hover": lambda edit: answered(editor.hover(file, in_states(at_name, edit))),
            "rename": lambda edit: answered(
                editor.rename(file, in_states(at_name, edit), "halted")
            ),
        }
        for label, task in tasks.items():
            measure(editor, label, task)
        editor.quit()
