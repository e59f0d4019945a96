"""A line of text, through Apprise, for each need for a person that has stood for a while.

The consumer's cursor is all that is stored. It stays before a need until that is met or told,
so a restart finds the same needs waiting. All wait equally long, so none delays a later one.
"""

from collections.abc import Callable

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from statemachine.agents.names import display_name
from statemachine.errors import InputError, UnknownAgentError
from statemachine.integrations.notices.receiver import DeliveryError, Receiver
from statemachine.records import Step
from statemachine.runtime.clocks import real_time
from statemachine.runtime.consumers import NotYetError, steps_between
from statemachine.times import parse_time

NEEDED, RELEASED = "person_needed", "person_released"
_LOOK_AGAIN_SECONDS = 1.0
_LINE_LENGTH = 400


class Notifier(Receiver):
    def __init__(self, url: str, delay: int, now: Callable[[], int] = real_time) -> None:
        self._apprise = Apprise(asset=AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise InputError("Apprise cannot use this URL; 'apprise --dry-run -vv URL' says why")
        if len(self._apprise) > 1:
            raise InputError("give each URL a --notify of its own")
        super().__init__("notify", url)
        self._delay, self._now = delay, now
        # As of the cursor `_seen`: the cursor and the time at which each agent's need began.
        self._standing: dict[str, tuple[int, int]] = {}
        self._seen = 0
        self._has_just_told = False

    def first_cursor(self) -> int:
        """A need that stands already is told too. Its step may be anywhere in the record."""
        end = self._engine.cursor()
        is_needed = any(item.meta.get("needs_person") for item in self._engine.snapshots())
        return 0 if is_needed else end

    def read(self, step: Step) -> None:
        if self._has_just_told:
            # The cursor is stored before anything slow, or a crash would tell that need again.
            self._has_just_told = False
            raise NotYetError(0)
        needs = [output.data for output in step.outputs if output.output == NEEDED]
        # The clock is read first, so that a need which ends during the check is not thought old.
        now = self._now()
        if not needs or (since := self._stands_since(step)) is None:
            return
        if (left := since + self._delay - now) > 0:
            raise NotYetError(min(left / 1000, _LOOK_AGAIN_SECONDS))
        # One approval may have given way to another since, within the same need.
        latest = self._engine.snapshot(step.agent).meta.get("needs_person_note")
        what = latest or needs[-1].get("note") or needs[-1].get("kind")
        name = display_name(self._engine, step.agent)
        with self.attempt():
            self._send(_inert(f"{name} needs a person" + (f". {what}" if what else "")))
        del self._standing[step.agent]
        self._has_just_told = True

    def _stands_since(self, step: Step) -> int | None:
        """None if the step's need has been met or replaced, or its agent removed."""
        try:
            # This also fires its overdue timers, which may end the need.
            self._engine.snapshot(step.agent)
        except UnknownAgentError:
            self._standing.pop(step.agent, None)
            return None
        self._look_ahead(step.cursor - 1)
        cursor, since = self._standing.get(step.agent, (None, None))
        return since if cursor == step.cursor else None

    def _look_ahead(self, after: int) -> None:
        end = self._engine.cursor()
        for step in steps_between(self._engine.steps, max(self._seen, after), end):
            if step.snapshot and step.snapshot.seq == 1:
                # A new agent has taken the id of one that was removed.
                self._standing.pop(step.agent, None)
            for output in step.outputs:
                if output.output == NEEDED:
                    since = min(parse_time(step.at), self._now())
                    self._standing[step.agent] = (step.cursor, since)
                elif output.output == RELEASED:
                    self._standing.pop(step.agent, None)
        self._seen = end

    def _send(self, line: str) -> None:
        # Told that it is plain text, Apprise escapes it for a service that reads HTML or Markdown.
        kind, text = NotifyType.WARNING, NotifyFormat.TEXT
        if not self._apprise.notify(line, notify_type=kind, body_format=text):
            # Apprise's own account may quote the URL.
            raise DeliveryError(f"{self._apprise[0].service_name} did not take the notice")


def _inert(text: str) -> str:
    """One short line. Zero-width spaces break the mentions and links that Apprise lets by."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    line = line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"
    return line.replace("@", "@\u200b").replace("](", "]\u200b(")
