"""The orchestrator's brief: several roles' envelopes, compared and reduced to five parts.

It only selects, merges and orders what the roles wrote. The most cautious verdict sets what comes
next, and the order of the envelopes changes nothing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from statemachine.errors import InputError
from statemachine.machines.delegation.envelope import RoleOutput
from statemachine.machines.delegation.extraction import read_envelope
from statemachine.machines.delegation.functions import asks_the_owner
from statemachine.machines.delegation.markdown import PARTS, to_markdown

_BY_CAUTION = ("no_go", "blocked", "refine", "go")
_OBJECTIONS = _BY_CAUTION[:2]

# A label, a text, and the role that wrote it.
_Said = tuple[str, str, str]


@dataclass(frozen=True)
class Statement:
    label: str
    text: str
    roles: list[str]


@dataclass(frozen=True)
class Position:
    role: str
    verdict: str
    summary: str
    recommendation: str


@dataclass(frozen=True)
class Conflict:
    about: str
    positions: list[Position]


@dataclass(frozen=True)
class Brief:
    """`left_out` names what could not be read. While it does, the brief claims no agreement."""

    standing: str
    decision_needed: list[Statement]
    recommended_plan: list[Statement]
    execution_team: list[Statement]
    first_milestone: list[Statement]
    kill_criteria: list[Statement]
    conflicts: list[Conflict]
    left_out: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"not_supplied": [part for part in PARTS if not getattr(self, part)]}

    def to_markdown(self) -> str:
        return to_markdown(self.to_dict())


def make_brief(envelopes: Iterable[object], *, left_out: Iterable[str] = ()) -> Brief:
    """Takes each envelope in any form that `read_envelope` does. Raises InputError."""
    distinct = {output.model_dump_json(): output for output in map(read_envelope, envelopes)}
    if not distinct:
        raise InputError("a brief needs at least one valid role_output")
    outputs = [distinct[key] for key in sorted(distinct)]
    outputs.sort(key=lambda output: (_BY_CAUTION.index(output.verdict), _key(output.role)))
    missing = sorted(left_out)
    team, milestone = _team(outputs), _milestone(outputs)
    return Brief(
        standing=_standing(outputs, len(missing)),
        decision_needed=_merged(_decisions(outputs)) + _choice(outputs),
        recommended_plan=_merged(_plan(outputs)) + _merged(_later(outputs, team + milestone)),
        execution_team=team,
        first_milestone=milestone,
        kill_criteria=_merged(_kill_criteria(outputs)),
        conflicts=_conflicts(outputs),
        left_out=missing,
    )


def _key(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _merged(said: Iterable[_Said]) -> list[Statement]:
    """What several roles said alike is said once, in all their names."""
    found: dict[tuple[str, str], tuple[str, dict[str, str]]] = {}
    for label, text, role in said:
        if text:
            found.setdefault((label, _key(text)), (text, {}))[1].setdefault(_key(role), role)
    return [
        Statement(label, text, list(roles.values())) for (label, _), (text, roles) in found.items()
    ]


def _by_verdict(outputs: list[RoleOutput]) -> list[list[RoleOutput]]:
    return [list(group) for _, group in groupby(outputs, lambda output: output.verdict)]


def _roles(outputs: Iterable[RoleOutput]) -> list[str]:
    return list({_key(output.role): output.role for output in outputs}.values())


def _tally(outputs: list[RoleOutput]) -> str:
    return "; ".join(
        f"{group[0].verdict} from {', '.join(_roles(group))}" for group in _by_verdict(outputs)
    )


def _standing(outputs: list[RoleOutput], missing: int) -> str:
    if outputs[0].verdict in _OBJECTIONS:
        word = "Held"
    elif missing:
        word = "Incomplete"
    elif outputs[0].verdict == "refine":
        word = "Not ready"
    else:
        word = "Awaiting a decision" if any(output.question for output in outputs) else "Agreed"
    return f"{word}: {_tally(outputs)}" + (f"; {missing} left out." if missing else ".")


def _conflicts(outputs: list[RoleOutput]) -> list[Conflict]:
    positions = [
        Position(output.role, output.verdict, output.summary, output.recommendation)
        for output in outputs
    ]
    return [Conflict("verdict", positions)] if len(_by_verdict(outputs)) > 1 else []


def _decisions(outputs: list[RoleOutput]) -> Iterator[_Said]:
    for output in outputs:
        if asks_the_owner(output):
            yield "Decide", output.question, output.role
        elif output.verdict == "blocked" and not output.question:
            yield "Unblock", output.summary or "It gave no reason.", output.role


def _choice(outputs: list[RoleOutput]) -> list[Statement]:
    """Nobody but the owner can overrule a no_go, or let it stand."""
    if outputs[0].verdict != "no_go":
        return []
    label = "Stop, or overrule the no_go" if outputs[-1].verdict != "no_go" else "Confirm the stop"
    return [Statement(label, _tally(outputs), _roles(outputs))]


def _condition(outputs: list[RoleOutput], verdict: str) -> str | None:
    """What stands between now and the advice of roles with this verdict."""
    if verdict == outputs[0].verdict or verdict in _OBJECTIONS:
        return None
    return "If it goes ahead" if outputs[0].verdict in _OBJECTIONS else "Once refined"


def _plan(outputs: list[RoleOutput]) -> Iterator[_Said]:
    for output in outputs:
        if output.question and not asks_the_owner(output):
            yield "For the orchestrator", output.question, output.role
    labels = {"no_go": "Hold", "blocked": "Unblock", "refine": "Refine", "go": "Do"}
    for group in _by_verdict(outputs):
        verdict = group[0].verdict
        for output in group:
            yield from (("Needs", need, output.role) for need in output.handoff.dependencies)
            if verdict != "go":
                yield from (("Find out", asked, output.role) for asked in output.open_questions)
        for output in group:
            yield (
                _condition(outputs, verdict) or labels[verdict],
                output.recommendation,
                output.role,
            )


def _team(outputs: list[RoleOutput]) -> list[Statement]:
    """Only those named by the most cautious roles that named any."""
    for group in _by_verdict(outputs):
        label = _condition(outputs, group[0].verdict) or "Next"
        if team := _merged(
            (label, role, output.role)
            for output in group
            for role in output.handoff.downstream_roles
        ):
            return team
    return []


def _milestone(outputs: list[RoleOutput]) -> list[Statement]:
    """Among equals: that of a role which waits for no other, and then the one most asked for."""
    downstream = {_key(role) for output in outputs for role in output.handoff.downstream_roles}

    def rank(statement: Statement) -> tuple[bool, int]:
        return all(_key(role) in downstream for role in statement.roles), -len(statement.roles)

    for group in _by_verdict(outputs):
        label = _condition(outputs, group[0].verdict) or "Next"
        if offered := _merged((label, output.next_artifact, output.role) for output in group):
            return [min(offered, key=rank)]
    return []


def _later(outputs: list[RoleOutput], chosen: list[Statement]) -> Iterator[_Said]:
    taken = {_key(statement.text) for statement in chosen}
    for output in outputs:
        offered = [("Later, produce", output.next_artifact)]
        offered += [("Later, bring in", role) for role in output.handoff.downstream_roles]
        yield from (
            (label, text, output.role) for label, text in offered if _key(text) not in taken
        )


def _kill_criteria(outputs: list[RoleOutput]) -> Iterator[_Said]:
    for output in outputs:
        yield from (
            ("Stop if this happens", risk, output.role) for risk in output.risks.material_risks
        )
    for output in outputs:
        yield from (("Revisit if this is false", item, output.role) for item in output.assumptions)
