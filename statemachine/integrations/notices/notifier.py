"""A line of text, through Apprise, for each need for a person that has stood for a while.

Each agent has at most one need in the outbox, and one finished turn. A later step replaces or
deletes the entry, so what ends before it is due is never told.
"""

from collections.abc import Callable

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from statemachine.agents.names import display_name
from statemachine.errors import InputError, UnknownAgentError
from statemachine.integrations.notices.outbox import Entry
from statemachine.integrations.notices.receiver import DeliveryError, Receiver, split_name
from statemachine.records import Snapshot, Step
from statemachine.runtime.clocks import real_time
from statemachine.runtime.stores.sql import LATEST
from statemachine.times import parse_time

NEEDED, RELEASED = "person_needed", "person_released"
_LINE_LENGTH = 400
_CATCH_UP_SECONDS = 1


class Notifier(Receiver):
    """`delay` is in milliseconds. With `tells_turns`, it also tells of each finished turn."""

    def __init__(
        self,
        address: str,
        delay: int,
        now: Callable[[], int] = real_time,
        *,
        tells_turns: bool = False,
    ) -> None:
        name, url = split_name(address)
        self._apprise = Apprise(asset=AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise InputError("Apprise cannot use this URL; 'apprise --dry-run -vv URL' says why")
        if len(self._apprise) > 1:
            raise InputError("give each URL a --notify of its own")
        super().__init__("notify", name, url, now)
        self._delay, self._tells_turns = delay, tells_turns

    def begin(self) -> int:
        """A need that stands already is told too, though its step may have been pruned."""
        end = self._engine.cursor()
        for snapshot in self._engine.snapshots():
            if (kind := snapshot.meta.get("needs_person")) and not _is_a_childs(snapshot):
                self._plan("need", snapshot.agent, parse_time(snapshot.updated_at), what=kind)
        return end

    def read(self, step: Step) -> None:
        agent, at, snapshot = step.agent, parse_time(step.at), step.snapshot
        told = [output for output in step.outputs if output.output in (NEEDED, RELEASED)]
        if told and told[-1].output == NEEDED and not _is_a_childs(snapshot):
            data = told[-1].data
            self._plan("need", agent, at, what=data.get("note") or data.get("kind"))
        elif told or (snapshot and snapshot.seq == 1):
            # A first snapshot may be that of a new agent under the id of one that was removed.
            self._outbox.put(f"need/{agent}", None)
        ends_run = (step.event or "").startswith("run.")
        if self._tells_turns and ends_run and snapshot and (run := _finished_run(snapshot)):
            self._plan("turn", agent, at, run=run)

    def _plan(self, kind: str, agent: str, since: int, **content: object) -> None:
        entry = Entry({"agent": agent, **content}, min(since, self._now()) + self._delay)
        self._outbox.put(f"{kind}/{agent}", entry)

    def is_current(self, entry: Entry) -> bool | None:
        try:
            # This also fires the agent's overdue timers, which may end its need.
            snapshot = self._engine.snapshot(entry.content["agent"])
        except UnknownAgentError:
            if "run" not in entry.content:
                return False
            # A session may exit as soon as its turn has finished. Then only its history is left.
            if not (last := self._engine._log.history(entry.content["agent"], 0, LATEST, 1)):
                return False
            snapshot = last[0]
        # Once the consumer has saved its cursor, every step so far has had its effect on the
        # entry, and a restart cannot plan the same notice again.
        if not (self._consumer and self._consumer.wait(_CATCH_UP_SECONDS)):
            return None
        if "run" in entry.content:
            return bool(_finished_run(snapshot) == entry.content["run"])
        return snapshot.meta.get("needs_person", True) is not None

    def deliver(self, key: str, entry: Entry) -> None:
        agent = entry.content["agent"]
        name = display_name(self._engine, agent)
        if "run" in entry.content:
            line = f"{name} has finished its turn."
        else:
            # More approvals may have joined the first since.
            latest = self._engine.snapshot(agent).meta.get("needs_person_note")
            what = latest or entry.content["what"]
            line = f"{name} needs a person. {what}" if what else f"{name} needs a person"
        with self.attempt():
            self._notify(_as_safe_line(line))

    def _notify(self, line: str) -> None:
        # Told that it is plain text, Apprise escapes it for a service that reads HTML or Markdown.
        kind, text = NotifyType.WARNING, NotifyFormat.TEXT
        if not self._apprise.notify(line, notify_type=kind, body_format=text):
            # Apprise's own account may quote the URL.
            raise DeliveryError(f"{self._apprise[0].service_name} did not take the notice")


def _is_a_childs(snapshot: Snapshot | None) -> bool:
    """Whether the need's id is a child's address. The child's own output tells of that need."""
    return snapshot is not None and str(snapshot.meta.get("needs_person_id")).startswith("./")


def _finished_run(snapshot: Snapshot) -> object:
    meta = snapshot.meta
    return meta.get("last_turn_run") if meta.get("last_turn") == "finished" else None


def _as_safe_line(text: str) -> str:
    """One short line. Zero-width spaces break the mentions and links that Apprise lets by."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    line = line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"
    return line.replace("@", "@\u200b").replace("](", "]\u200b(")
