"""The `role_output` envelope, schema 1.0: what a role hands back."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from statemachine.agents.delegation.loose import Loose, MaybeText, Name, Text, Texts, word
from statemachine.errors import quoted

Verdict = Literal["go", "no_go", "refine", "blocked"]
Mode = Literal["role_card", "delegate_task", "kanban", "live_profile"]


def _one_of(choices: tuple[str, ...], value: object) -> str:
    if isinstance(value, str):
        if "|" in value:
            raise ValueError(f"{quoted(value)} is the unfilled template; choose one")
        # Marks such as the one in `go?` or `!go` change the meaning, so only these few are dropped.
        spelled = value.casefold().translate(dict.fromkeys(map(ord, " \t\r\n_-‑–*`.")))
        for choice in choices:
            if spelled == choice.replace("_", ""):
                return choice
    raise ValueError(f"{quoted(value)} is not one of {', '.join(choices)}")


def _verdict(value: object) -> str:
    return _one_of(get_args(Verdict), value)


def _mode(value: object) -> str | None:
    return None if value == "" else _one_of(get_args(Mode), value)


def _version(value: object) -> str:
    """A later 1.x may only add keys, so it reads as 1.0."""
    if str(value).strip().removeprefix("v").partition(".")[0] not in ("1", ""):
        raise ValueError(f"{quoted(value)} is not a version that is read here; write 1.0")
    return "1.0"


class _Lists(Loose):
    @classmethod
    def from_bare(cls, value: object) -> object:
        """A value in place of the whole group goes under the group's first key."""
        return value if isinstance(value, cls) else {next(iter(cls.model_fields)): value}


class Evidence(_Lists):
    citations: Texts = []
    artifacts_reviewed: Texts = []
    verification: Texts = []


class Risks(_Lists):
    material_risks: Texts = []
    residual_risk: Texts = []


class Escalation(Loose):
    needed: bool = False
    target: MaybeText = None
    reason: MaybeText = None
    decision_needed: MaybeText = None

    @classmethod
    def from_bare(cls, value: object) -> object:
        return {"needed": value} if isinstance(value, bool) else super().from_bare(value)

    @model_validator(mode="before")
    @classmethod
    def _take_question(cls, value: object) -> object:
        """Models often use this name for `decision_needed`."""
        if not isinstance(value, dict):
            return value
        fields = {word(str(key)): item for key, item in value.items()}
        if fields.get("question") and not fields.get("decision_needed"):
            return fields | {"decision_needed": fields["question"]}
        return value

    @model_validator(mode="after")
    def _infer_needed(self) -> "Escalation":
        """A question must not go unheard because its writer forgot the flag."""
        asks = self.decision_needed or self.target or self.reason
        if "needed" not in self.model_fields_set and asks:
            object.__setattr__(self, "needed", True)
        return self


class Handoff(_Lists):
    downstream_roles: Texts = []
    dependencies: Texts = []
    suggested_kanban_children: Texts = []


_GROUPS = {
    "evidence": tuple(Evidence.model_fields),
    "risks": tuple(Risks.model_fields),
    "handoff": tuple(Handoff.model_fields),
    "escalation": ("decision_needed",),
}


class RoleOutput(Loose):
    """What a role hands back. Only `role` and `verdict` are required."""

    schema_version: Annotated[Literal["1.0"], BeforeValidator(_version)] = "1.0"
    role: Name = Field(min_length=1, max_length=256)
    task_id: MaybeText = None
    mode: Annotated[Mode | None, BeforeValidator(_mode)] = None
    verdict: Annotated[Verdict, BeforeValidator(_verdict)]
    summary: Text = ""
    key_findings: Texts = []
    recommendation: Text = ""
    assumptions: Texts = []
    evidence: Evidence = Field(default_factory=Evidence)
    risks: Risks = Field(default_factory=Risks)
    open_questions: Texts = []
    next_artifact: Text = ""
    escalation: Escalation = Field(default_factory=Escalation)
    handoff: Handoff = Field(default_factory=Handoff)

    @model_validator(mode="before")
    @classmethod
    def _regroup(cls, value: object) -> object:
        """A group's key that has slipped out to the top level still belongs to its group."""
        if not isinstance(value, dict):
            return value
        fields = {word(str(key)): item for key, item in value.items()}
        for group, names in _GROUPS.items():
            misplaced = {name: fields[name] for name in names if fields.get(name)}
            if misplaced and isinstance(inner := fields.get(group) or {}, dict):
                others = {key: item for key, item in value.items() if word(str(key)) != group}
                kept = {key: item for key, item in inner.items() if item or key not in misplaced}
                value = others | {group: misplaced | kept}
        return value

    @property
    def question(self) -> str:
        """The question that the role wants someone to decide. Empty unless it escalates."""
        asked = self.escalation
        words = asked.decision_needed or asked.reason or self.summary
        return (words or f"{self.role} asks for a decision") if asked.needed else ""

    def to_dict(self) -> dict[str, Any]:
        """Returns JSON data under the key `role_output`, the form that Kanban metadata uses."""
        return {"role_output": self.model_dump()}
