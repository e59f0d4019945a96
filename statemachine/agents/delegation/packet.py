"""The delegation packet: all that a role with no other context needs in order to start."""

from pydantic import ValidationError

from statemachine.agents.delegation.loose import Filled, Loose, Name, Texts, describe_faults
from statemachine.errors import InputError

# A body that begins so marks a task as ours, and is how the plugin knows to check its envelope.
HEADING = "# Delegation packet (role_output 1.0)"

_TEMPLATE = """\
```yaml
role_output:
  schema_version: "1.0"
  role: ""
  verdict: "go|no_go|refine|blocked"
  summary: ""
  key_findings: []
  recommendation: ""
  assumptions: []
  evidence: {citations: [], artifacts_reviewed: [], verification: []}
  risks: {material_risks: [], residual_risk: []}
  open_questions: []
  next_artifact: ""
  escalation: {needed: false, target: null, reason: null, decision_needed: null}
  handoff: {downstream_roles: [], dependencies: [], suggested_kanban_children: []}
```"""
_RULES = (
    "Say `refine` if the idea has promise but lacks evidence or a tight scope, and `blocked` only"
    " if you cannot go on. Escalate to `owner` for budget, strategy, permissions, public exposure,"
    " risk appetite or long-term direction; to `orchestrator` for routing, context, workspace"
    " ownership or artifact shape."
)
_ON_THE_BOARD = (
    "Finish with `kanban_complete`, and give this as its `metadata`. If you are blocked, call"
    " `kanban_block` instead, with this as JSON in its `reason`."
)
_IN_THE_ANSWER = "End your answer with this, filled in."


class Packet(Loose):
    """A task as it is handed to a role."""

    goal: Filled
    context: Filled
    role: Name
    expected_output: Filled
    constraints: Texts = []
    artifacts: Texts = []

    @classmethod
    def read(cls, written: object) -> "Packet":
        """Validates data as a packet. Raises InputError, which names each invalid field."""
        try:
            return cls.model_validate({} if written is None else written)
        except ValidationError as error:
            raise InputError(describe_faults(error)) from None

    def to_markdown(self, *, on_board: bool = False) -> str:
        """Returns the task as text for the role, including a request to answer with an envelope."""
        sections = {
            "Role": self.role,
            "Goal": self.goal,
            "Context": self.context,
            "Constraints": "\n".join(f"- {item}" for item in self.constraints),
            "Artifacts": "\n".join(f"- {item}" for item in self.artifacts),
            "Expected output": self.expected_output,
            "Handing back": "\n\n".join(
                (_ON_THE_BOARD if on_board else _IN_THE_ANSWER, _TEMPLATE, _RULES)
            ),
        }
        parts = (f"## {title}\n\n{text}" for title, text in sections.items() if text)
        return "\n\n".join((HEADING, *parts))
