"""The orchestrator's brief: several roles' envelopes, compared and reduced to five parts.

It only selects, merges and orders what the roles wrote. The most cautious verdict sets what comes
next, and the order of the envelopes changes nothing. Who must decide what is the machine's answer.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from statemachine.agents.delegation.envelope import RoleOutput
from statemachine.agents.delegation.extraction import read_envelope
from statemachine.agents.delegation.markdown import PARTS, to_markdown
from statemachine.agents.delegation.simulated import Ruling, first_ruling, shipped_machine
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import InputError
from statemachine.kernel.step import Kernel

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
    """A summary of several roles' envelopes for the person who must decide. See `make_brief`.

    `left_out` names the answers that could not be read. If there are any, the brief does not claim
    that the roles agree.
    """

    standing: str
    decision_needed: list[Statement]
    recommended_plan: list[Statement]
    execution_team: list[Statement]
    first_milestone: list[Statement]
    kill_criteria: list[Statement]
    conflicts: list[Conflict]
    left_out: list[str]
    findings: list[Statement] = field(default_factory=list)
    evidence: list[Statement] = field(default_factory=list)
    owner: str = "the owner"

    def to_dict(self) -> dict[str, Any]:
        """Returns the brief as JSON data. `not_supplied` lists the parts that are empty."""
        return asdict(self) | {"not_supplied": [part for part in PARTS if not getattr(self, part)]}

    def to_markdown(self) -> str:
        """Returns the brief as Markdown for a person to read."""
        return to_markdown(self.to_dict())


def make_brief(
    envelopes: Iterable[object],
    *,
    left_out: Iterable[str] = (),
    machine: Definition | None = None,
    params: Mapping[str, object] | None = None,
) -> Brief:
    """Combines envelopes, in any form that `read_envelope` accepts, into a brief.

    The delegation machine determines who must decide each question. Pass `machine` to use a variant
    of it, and `params` to override its parameters. Raises InputError.
    """
    kernel = Kernel(with_params(machine or shipped_machine(), params or {}))
    rulings = _ordered(
        item if isinstance(item, Ruling) else first_ruling(kernel, read_envelope(item))
        for item in envelopes
    )
    if not rulings:
        raise InputError("a brief needs at least one valid role_output")
    outputs, missing = [ruling.envelope for ruling in rulings], sorted(left_out)
    team = _next(outputs, lambda output: output.handoff.downstream_roles)
    milestone = _milestone(outputs)
    plan = [*_for_the_orchestrator(rulings), *_plan(outputs), *_later(outputs, team + milestone)]
    owner = kernel.definition.params.get("owner")
    return Brief(
        standing=_standing(outputs, len(missing), asks=any(item.decider for item in rulings)),
        decision_needed=_merged(_decisions(rulings)) + _choice(outputs),
        recommended_plan=_merged(plan),
        execution_team=team,
        first_milestone=milestone,
        kill_criteria=_merged(_kill_criteria(outputs)),
        conflicts=_conflicts(outputs),
        left_out=missing,
        findings=_merged(_findings(rulings)),
        evidence=_merged(_evidence(outputs)),
        owner=owner.default if owner else Brief.owner,
    )


def _ordered(rulings: Iterable[Ruling]) -> list[Ruling]:
    """The most cautious first, and each only once."""
    distinct = {}
    for ruling in rulings:
        output = ruling.envelope
        rank = _BY_CAUTION.index(output.verdict), _key(output.role)
        distinct[*rank, output.model_dump_json(), ruling.decider, ruling.question] = ruling
    return [distinct[key] for key in sorted(distinct)]


def _key(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _merged(said: Iterable[_Said]) -> list[Statement]:
    """Joins equal statements into one, which lists all their roles."""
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


def _advise_alike(outputs: list[RoleOutput]) -> bool:
    """Only the same wording counts, and no advice at all differs from any advice."""
    return len({_key(output.recommendation or output.summary) for output in outputs}) == 1


def _standing(outputs: list[RoleOutput], missing: int, *, asks: bool) -> str:
    if outputs[0].verdict in _OBJECTIONS:
        word = "Held"
    elif missing:
        word = "Incomplete"
    elif outputs[0].verdict == "refine":
        word = "Not ready"
    elif asks:
        word = "Awaiting a decision"
    else:
        word = "Agreed" if _advise_alike(outputs) else "One verdict, but compare the advice"
    return f"{word}: {_tally(outputs)}" + (f"; {missing} left out." if missing else ".")


def _conflicts(outputs: list[RoleOutput]) -> list[Conflict]:
    positions = [
        Position(output.role, output.verdict, output.summary, output.recommendation)
        for output in outputs
    ]
    if len(_by_verdict(outputs)) > 1:
        return [Conflict("verdict", positions)]
    return [] if _advise_alike(outputs) else [Conflict("advice", positions)]


def _asking(label: str, output: RoleOutput, question: str) -> Iterator[_Said]:
    yield label, question, output.role
    if (reason := output.escalation.reason) and reason != question:
        yield "Because", reason, output.role


def _decisions(rulings: list[Ruling]) -> Iterator[_Said]:
    for output, decider, question in rulings:
        if decider == "owner":
            yield from _asking("Decide", output, question)
        elif output.verdict == "blocked" and not decider:
            yield "Unblock", output.summary or "It gave no reason.", output.role


def _for_the_orchestrator(rulings: list[Ruling]) -> Iterator[_Said]:
    for output, decider, question in rulings:
        if decider not in ("", "owner"):
            yield from _asking(f"For the {decider}", output, question)


def _choice(outputs: list[RoleOutput]) -> list[Statement]:
    """Nobody but the owner can overrule a no_go, or let it stand."""
    if outputs[0].verdict != "no_go":
        return []
    label = "Stop, or overrule the no_go" if outputs[-1].verdict != "no_go" else "Confirm the stop"
    return [Statement(label, _tally(outputs), _roles(outputs))]


def _condition(outputs: list[RoleOutput], verdict: str) -> str | None:
    """The label for advice that applies only once a more cautious verdict is settled."""
    if verdict == outputs[0].verdict or verdict in _OBJECTIONS:
        return None
    return "If it goes ahead" if outputs[0].verdict in _OBJECTIONS else "Once refined"


def _each(label: str, texts: Iterable[str], output: RoleOutput) -> Iterator[_Said]:
    return ((label, text, output.role) for text in texts)


def _plan(outputs: list[RoleOutput]) -> Iterator[_Said]:
    labels = {"no_go": "Hold", "blocked": "Unblock", "refine": "Refine", "go": "Do"}
    for group in _by_verdict(outputs):
        for output in group:
            yield from _each("Needs", output.handoff.dependencies, output)
            yield from _each("Find out", output.open_questions, output)
        label = _condition(outputs, group[0].verdict) or labels[group[0].verdict]
        yield from ((label, output.recommendation, output.role) for output in group)


def _next(outputs: list[RoleOutput], texts: Callable[[RoleOutput], list[str]]) -> list[Statement]:
    """The `texts` of the most cautious verdict that has any."""
    for group in _by_verdict(outputs):
        label = _condition(outputs, group[0].verdict) or "Next"
        if found := _merged(said for it in group for said in _each(label, texts(it), it)):
            return found
    return []


def _milestone(outputs: list[RoleOutput]) -> list[Statement]:
    """One artifact of the most cautious verdict: of a role that waits for none, then by votes."""
    downstream = {_key(role) for output in outputs for role in output.handoff.downstream_roles}

    def rank(statement: Statement) -> tuple[bool, int]:
        return all(_key(role) in downstream for role in statement.roles), -len(statement.roles)

    return sorted(_next(outputs, lambda output: [output.next_artifact]), key=rank)[:1]


def _later(outputs: list[RoleOutput], chosen: list[Statement]) -> Iterator[_Said]:
    taken = {_key(statement.text) for statement in chosen}
    for output in outputs:
        offered = [("Later, produce", output.next_artifact, output.role)]
        offered += _each("Later, bring in", output.handoff.downstream_roles, output)
        yield from (said for said in offered if _key(said[1]) not in taken)
        yield from _each("Suggested task", output.handoff.suggested_kanban_children, output)


def _kill_criteria(outputs: list[RoleOutput]) -> Iterator[_Said]:
    for output in outputs:
        yield from _each("Stop if this happens", output.risks.material_risks, output)
    for output in outputs:
        yield from _each("Revisit if this is false", output.assumptions, output)
    for output in outputs:
        yield from _each("Keep watching", output.risks.residual_risk, output)


def _findings(rulings: list[Ruling]) -> Iterator[_Said]:
    for output, decider, _ in rulings:
        yield "Summary", output.summary, output.role
        yield from _each("Found", output.key_findings, output)
        asked = output.escalation.decision_needed or output.escalation.reason
        if asked and not (decider and output.question):
            yield from _asking("Answered" if output.question else "Raised", output, asked)
        yield "Escalation target", output.escalation.target or "", output.role


def _evidence(outputs: list[RoleOutput]) -> Iterator[_Said]:
    for output in outputs:
        yield from _each("Cites", output.evidence.citations, output)
        yield from _each("Reviewed", output.evidence.artifacts_reviewed, output)
        yield from _each("Verified", output.evidence.verification, output)
        yield "Task", output.task_id or "", output.role
        # A role card is the orchestrator's own imitation, and so weighs less than a profile.
        yield "Mode", output.mode or "", output.role
