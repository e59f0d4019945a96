"""The delegation packet: all that a role with no other context needs in order to start."""

from collections.abc import Mapping

from statemachine.agents.delegation.loose import Filled, Loose, Name, Texts, read_as, word
from statemachine.agents.delegation.simulated import shipped_machine
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params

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
    " if you cannot go on."
)
# What follows this in a packet's text comes from the machine's parameters.
ESCALATE = " Escalate to `owner` for "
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
        return read_as(cls, {} if written is None else written)

    def to_markdown(
        self,
        *,
        on_board: bool = False,
        machine: Definition | None = None,
        params: Mapping[str, object] | None = None,
    ) -> str:
        """Returns the task as text for the role, including a request to answer with an envelope.

        The text names the topics by which the delegation machine routes an escalation. If you have
        changed them, pass your `engine.definition` as `machine`, or the same `params`.
        """
        rules = _RULES + _escalation_rule(with_params(machine or shipped_machine(), params or {}))
        sections = {
            "Role": self.role,
            "Goal": self.goal,
            "Context": self.context,
            "Constraints": "\n".join(f"- {item}" for item in self.constraints),
            "Artifacts": "\n".join(f"- {item}" for item in self.artifacts),
            "Expected output": self.expected_output,
            "Handing back": "\n\n".join(
                (_ON_THE_BOARD if on_board else _IN_THE_ANSWER, _TEMPLATE, rules)
            ),
        }
        parts = (f"## {title}\n\n{text}" for title, text in sections.items() if text)
        return "\n\n".join((HEADING, *parts))


def _escalation_rule(machine: Definition) -> str:
    """A topic on both lists is the orchestrator's, as it is when the machine routes."""
    values = {name: field.default for name, field in machine.params.items()}
    owners, others = values.get("owner_topics", []), values.get("orchestrator_topics", [])
    taken = set(map(word, others))
    owners = [topic for topic in owners if word(topic) not in taken]
    others = [topic for topic in others if word(topic) != "orchestrator"]
    rule = ESCALATE + _either(owners or ["any decision that is not yours"])
    return f"{rule}; to `orchestrator` for {_either(others)}." if others else f"{rule}."


def _either(topics: list[str]) -> str:
    return f"{', '.join(topics[:-1])} or {topics[-1]}" if len(topics) > 1 else topics[0]
