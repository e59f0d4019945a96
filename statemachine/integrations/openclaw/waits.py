"""Approvals and questions, each of which reaches an observer by several routes."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from statemachine import limits
from statemachine.integrations.fields import Json, mapping, mappings, number, text
from statemachine.integrations.openclaw.runs import GatewayRun, Runs
from statemachine.integrations.recent import Recent
from statemachine.integrations.tracker import APPROVAL, QUESTION, WaitKind

# Each family has the events FAMILY.requested and FAMILY.resolved, and the method FAMILY.list.
FAMILIES = {
    "exec.approval": APPROVAL,
    "plugin.approval": APPROVAL,
    "openclaw.approval": APPROVAL,
    "question": QUESTION,
}
ASK_TOOL = "ask_user"
_FOLLOW_UP = "exec-approval-followup:"
# The longest that `ask_user` waits. Its own end comes sooner as a rule.
_LONGEST_QUESTION_SECONDS = 3600
_QUESTION_NOTE = "a question"
_APPROVES = {"allow-once": True, "allow-always": True, "deny": False}


class Waits:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        # By id, the agent that waits. None once it is over, so that a late request is ignored.
        self._waiting: Recent[str, str | None] = Recent()
        # By socket and family: what its latest list held.
        self._listed: Recent[tuple[str, str], set[str]] = Recent()
        # By id, the agent and the family of each open wait. A run's stream names no family.
        self.families: Recent[str, tuple[str, str]] = Recent()
        self._assumed: set[str] = set()

    def assume(self, agent: str, families: Mapping[str, str]) -> None:
        """Takes up stored waits, so that the next list of each one's family settles it."""
        self.families.update({wait: (agent, family) for wait, family in families.items()})
        self._assumed.update(families)

    def request(
        self, agent: str, approval: str, command: object, run: GatewayRun | None = None
    ) -> None:
        """With `run`, the approval cannot outlive that run."""
        if run and approval:
            run.waits[approval], run.missed_answers = APPROVAL, False
        note = _subject({"command": command})
        self._begin(APPROVAL, agent, approval, note=note, run=run and run.id)

    def announced(self, kind: WaitKind, record: Json, family: str = "", *, just_now: bool) -> None:
        """A fresh one is timed by the gateway's clock alone, which may differ from ours."""
        request = mapping(record.get("request")) or record
        expires = number(record.get("expiresAtMs"))
        start = (number(record.get("createdAtMs")) if just_now else None) or self._runs.now
        if expires is None or expires > start:
            wait = text(record.get("id"))
            note = _subject(request) if kind == APPROVAL else _QUESTION_NOTE
            lasts = expires and min(expires - start, limits.LONGEST_DURATION_MS) / 1000
            self._begin(kind, self._runs.owner(request), wait, note=note, expires_in=lasts)
            if family and (agent := self._waiting.get(wait)):
                self.families[wait] = agent, family

    def listing(self, conn: str, family: str, payload: object, *, is_whole: bool) -> set[str]:
        """Gives the ids listed. One that has left the list was answered, or has lapsed.

        Only an admin's list `is_whole`. Any other client is shown just its own requests.
        """
        kind, records = FAMILIES[family], mappings(mapping(payload).get("questions", payload))
        for record in records:
            self.announced(kind, record, family, just_now=False)
        pending = {text(record.get("id")) for record in records}
        of_family = (wait for wait, (_, its) in self.families.items() if its == family)
        assumed = self._assumed.intersection(of_family) if is_whole else set()
        self._assumed -= assumed
        for gone in sorted((self._listed.get((conn, family), set()) | assumed) - pending):
            self.resolve(kind, gone)
        self._listed[conn, family] = pending
        return pending

    def resolve(self, kind: WaitKind, wait: str, agent: str = "", answer: object = None) -> None:
        """`answer` is the frame's payload, which may say what was decided and by whom."""
        agent, _ = self.families.pop(wait, (agent, ""))
        waiting = self._waiting.get(wait, agent)
        if wait and waiting:
            decision, by = (text(mapping(answer).get(key)) for key in ("decision", "resolvedBy"))
            self._runs.resolve(waiting, kind, wait, _APPROVES.get(decision), by)
        self._waiting[wait] = None

    def followed_up(self, agent: str, run: str) -> None:
        """Under protocol 3 this run is all that a read-only observer sees of the answer."""
        if run.startswith(_FOLLOW_UP):
            self.resolve(APPROVAL, run.removeprefix(_FOLLOW_UP).partition(":")[0], agent)

    def tool_asks(self, run: GatewayRun) -> None:
        """A session asks one question at a time, and models reuse the ids of their tool calls."""
        run.missed_answers = False
        lasts = _LONGEST_QUESTION_SECONDS
        self._runs.ask(run, QUESTION, _question_of(run), expires_in=lasts, note=_QUESTION_NOTE)

    def tool_answered(self, run: GatewayRun) -> None:
        self._runs.answer(run, _question_of(run))

    def _begin(self, kind: WaitKind, agent: str, wait: str, **data: object) -> None:
        if agent and wait and wait not in self._waiting:
            self._waiting[wait], self.families[wait] = agent, (agent, "")
            self._runs.send(agent, kind.begins, **{kind.field: wait}, **data)


def program_of(command: object) -> str:
    """Only the program's name: the rest of a command line may hold secrets or people's text."""
    first = next(iter(text(command, 1000).split()), "")
    return "" if "=" in first else PurePosixPath(first).name[:40]


def _subject(request: Json) -> str:
    if program := program_of(request.get("command")):
        return f"running {program}"
    tool = text(request.get("toolName"), 40)
    return f"the tool {tool}" if tool else "a tool call"


def _question_of(run: GatewayRun) -> str:
    return f"{ASK_TOOL}:{run.id}"[: limits.NAME_LENGTH]
