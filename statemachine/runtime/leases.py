"""Who is alive. Workers, consumers and task attempts all go by this one kind of lease.

A lease is a row with a name, a holder and a time at which it runs out. Each engine is one holder,
and renews its leases from a thread. So a holder that is killed or frozen is replaced, and `renew`,
called in the transaction of a write, fences the old holder's late writes.
"""

import os
import secrets
import time
import weakref
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

from statemachine.errors import StoreError
from statemachine.runtime.clocks import EngineThread
from statemachine.runtime.commits import Commits, Work
from statemachine.runtime.stores.base import Writer
from statemachine.runtime.stores.sql import SqlStore

LEASE_SECONDS = 8.0
RENEW_EVERY_SECONDS = 2.0

WORKER, CONSUMER, HANDLER = "worker:", "consumer:", "handler:"

# The holders of this process that are still open.
_here = weakref.WeakValueDictionary[str, "Leases"]()


class Lease(NamedTuple):
    name: str
    holder: str
    expires: int


class _Held(NamedTuple):
    # Whether its user can still work. The lease is renewed only while it can.
    is_working: Callable[[], bool]
    # Both clocks at the last renewal, since the monotonic one stops while the computer sleeps.
    monotonic: float
    wall: float


def live_leases(store: SqlStore, prefix: str, writer: Writer | None = None) -> list[Lease]:
    if writer is None and store.format() < 3:
        return []
    query = (
        f"SELECT * FROM statemachine_leases WHERE substr(name, 1, ?) = ? AND {_unexpired(store)}"
    )
    rows = (writer.run if writer else store.query)(query, (len(prefix), prefix))
    return [lease for row in rows if not _is_known_dead((lease := Lease(*row)).holder)]


def is_here(holder: str) -> bool:
    return holder in _here


def _unexpired(store: SqlStore) -> str:
    """A lease from a clock that was far ahead counts as run out."""
    return f"expires - {store.now_sql} BETWEEN 0 AND {_lease_ms(4)}"


def _lease_ms(leases: int = 1) -> int:
    return int(leases * LEASE_SECONDS * 1000)


@cache
def _process_table() -> str:
    """Names this boot's table of process ids, on Linux. Elsewhere it is empty."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}.{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return ""


def _is_known_dead(holder: str) -> bool:
    """Saves waiting for a lease to run out, as after a crash and a restart on one computer."""
    table, process, _ = holder.split("/")
    if not table or table != _process_table():
        return False
    if int(process) == os.getpid():
        return holder not in _here
    try:
        os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class Leases:
    """One engine's leases."""

    def __init__(self, commits: Commits, store: SqlStore) -> None:
        self._commits, self._store = commits, store
        self._held: dict[str, _Held] = {}
        # Why the last renewal failed, if it did. In a quiet store it is the only write.
        self.failure = ""
        self._become_holder()

    def _become_holder(self) -> None:
        self._process = os.getpid()
        self.holder = f"{_process_table()}/{self._process}/{secrets.token_hex(6)}"
        _here[self.holder] = self
        self._stopping, self._acquiring = Event(), Lock()
        self._thread: EngineThread | None = None

    def announce(self, writer: Writer, *kinds: str) -> None:
        """Takes leases that no other holder wants, which say that this one is alive."""
        for name in (f"{kind}{self.holder}" for kind in kinds):
            self._take(writer, name)
            self._keep(name, lambda: True, time.monotonic())

    def acquire(self, name: str, is_working: Callable[[], bool]) -> bool:
        """False while another holds it, in this engine or elsewhere."""
        self.notice_fork()
        with self._acquiring:
            if name in self._held and self._held[name].is_working != is_working:
                return False
            others = (it for it in live_leases(self._store, name) if it.holder != self.holder)
            if any(lease.name == name for lease in others):
                self._held.pop(name, None)
                return False
            began = time.monotonic()
            call = Work(lambda transaction: self._take(transaction.writer, name))
            self._commits.submit([call])
            if call.outcome():
                self._keep(name, is_working, began)
            return call.answer

    def holds(self, name: str, is_working: Callable[[], bool]) -> bool:
        """Whether the lease is sure not to have run out, without asking the store."""
        held = self._held.get(name)
        if held is None or held.is_working != is_working:
            return False
        return max(time.monotonic() - held.monotonic, time.time() - held.wall) < LEASE_SECONDS

    def renew(self, writer: Writer, name: str) -> bool:
        """False if the lease has gone to another. Otherwise none can take it before the commit."""
        query = f"UPDATE statemachine_leases SET expires = {self._store.now_sql} + ?"
        args = (_lease_ms(), name, self.holder)
        return bool(writer.run(f"{query} WHERE name = ? AND holder = ? RETURNING 1", args))

    def release(self, names: Collection[str]) -> None:
        """If the store cannot be written, the leases just run out."""
        query = "DELETE FROM statemachine_leases WHERE name = ? AND holder = ?"
        if names:
            work = Work(lambda it: [it.writer.run(query, (name, self.holder)) for name in names])
            self._commits.submit([work])
        for name in names:
            self._held.pop(name, None)

    def notice_fork(self) -> None:
        """A forked process is a holder of its own, and leaves its parent's leases alone."""
        if self._process != os.getpid():
            kinds = [name.removesuffix(self.holder) for name in self._held if self.holder in name]
            _here.pop(self.holder, None)
            self._held = {}
            self._become_holder()
            self._commits.run(lambda transaction: self.announce(transaction.writer, *kinds))

    def close(self) -> None:
        if self._process == os.getpid():
            self._stopping.set()
            if self._thread:
                self._thread.join()
            self.release(list(self._held))
        _here.pop(self.holder, None)

    def _take(self, writer: Writer, name: str) -> bool:
        if self.renew(writer, name):
            return True
        store = self._store
        holders = writer.run("SELECT DISTINCT holder FROM statemachine_leases")
        for dead in ["", *(holder for (holder,) in holders if _is_known_dead(holder))]:
            writer.run(
                "DELETE FROM statemachine_leases WHERE name IN (SELECT name FROM"
                f" statemachine_leases WHERE holder = ? OR NOT {_unexpired(store)}"
                f" {store.skip_locked_sql})",
                (dead,),
            )
        # `NOT EXISTS` keeps PostgreSQL from waiting for a frozen holder's transaction.
        taken = writer.run(
            f"INSERT INTO statemachine_leases SELECT ?, ?, {store.now_sql} + ? WHERE NOT EXISTS"
            " (SELECT 1 FROM statemachine_leases WHERE name = ?)"
            " ON CONFLICT DO NOTHING RETURNING 1",
            (name, self.holder, _lease_ms(), name),
        )
        return bool(taken)

    def _keep(self, name: str, is_working: Callable[[], bool], since: float) -> None:
        self._held[name] = _Held(is_working, since, time.time() - (time.monotonic() - since))
        if self._thread is None:
            args = (weakref.ref(self), self._stopping)
            self._thread = EngineThread(None, _heartbeat, "statemachine-leases", args, daemon=True)
            self._thread.start()

    def renew_all(self) -> None:
        began, renewed = time.monotonic(), dict[str, _Held]()

        def renew(writer: Writer) -> None:
            for name, held in self._held.copy().items():
                # Another worker may have cleared away an announcement while this one was frozen.
                extend = self._take if self.holder in name else self.renew
                if held.is_working() and extend(writer, name):
                    renewed[name] = held

        self._commits.run(lambda transaction: renew(transaction.writer))
        with self._acquiring:
            for name, held in renewed.items():
                if self._held.get(name) is held:
                    self._keep(name, held.is_working, began)


def _heartbeat(reference: "weakref.ref[Leases]", stopping: Event) -> None:
    """It holds the leases weakly, so that an engine which is dropped unclosed counts as gone."""
    while not stopping.wait(RENEW_EVERY_SECONDS) and (leases := reference()):
        try:
            leases.renew_all()
            leases.failure = ""
        except StoreError as error:
            leases.failure = str(error)
        del leases
