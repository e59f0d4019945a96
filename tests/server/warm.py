"""`statemachine` in a process forked from one that has done the imports, which take seconds."""

import gc
import multiprocessing
import os
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.server.preloaded"])


def _run(args, folder, log, environment):
    from statemachine.cli.app import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    gc.freeze()
    main(args)


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, folder, log, environment):
        self._process = _CONTEXT.Process(target=_run, args=(args, folder, log, environment))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds=None):
        self._process.join(seconds)
        assert self.poll() is not None, "it did not end"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
