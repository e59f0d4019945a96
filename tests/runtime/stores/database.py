"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.ports import reserved_port


def find_postgres():
    """The folder of the server's programs. Debian keeps them off PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).parent if found[-1] else None


class Postgres:
    def __init__(self, *, fsync=False):
        self._folder = Path(tempfile.mkdtemp())
        # The server refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        self._numbers = itertools.count()
        self._held = ExitStack()
        self.port = self._held.enter_context(reserved_port())
        self._options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync={fsync}"

    def __enter__(self):
        if self.user:
            shutil.chown(self._folder, self.user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        with self._held:
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "-o", self._options, "-l", self._folder / "log")

    def stop(self):
        """As in a crash: no checkpoint, and every connection is cut."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        name = f"store{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def new_schema(self):
        """Much quicker than a new database."""
        name = f"store{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self._url('postgres')}?options=-csearch_path%3D{name}"

    def _url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        command = [find_postgres() / program, "-D", self._folder / "data", *args]
        subprocess.run(command, user=self.user, cwd=self._folder, check=True, capture_output=True)
