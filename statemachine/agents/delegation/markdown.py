"""A brief as Markdown, in which a role's words cannot become a heading, a link or a tag."""

import re
from collections.abc import Iterator
from typing import Any

# Each part, with what is said when no role supplied it.
PARTS = {
    "decision_needed": "No role asked the owner for a decision.",
    "recommended_plan": "No role supplied a recommendation.",
    "execution_team": "No role named a downstream role.",
    "first_milestone": "No role named a next artifact.",
    "kill_criteria": "No role supplied a material risk or an assumption.",
}
# An underscore inside a word, as in no_go, is no mark.
_MARKS = re.compile(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def to_markdown(brief: dict[str, Any]) -> str:
    return "\n\n".join(_blocks(brief)) + "\n"


def _blocks(brief: dict[str, Any]) -> Iterator[str]:
    yield f"# Brief\n\n{_plain(brief['standing'])}"
    if brief["left_out"]:
        yield "\n".join(f"- **Left out:** {_plain(fault)}" for fault in brief["left_out"])
    for conflict in brief["conflicts"]:
        rows = [["Role", "Verdict", "Why", "Recommends"], ["---"] * 4]
        rows += [list(map(_plain, position.values())) for position in conflict["positions"]]
        yield "## Conflicts" if conflict["about"] == "verdict" else "## Advice to compare"
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    for part, absent in PARTS.items():
        yield f"## {part.replace('_', ' ').capitalize()}"
        if part == "decision_needed" and brief[part]:
            yield f"From {_plain(brief['owner'])}:"
        yield "\n".join(map(_bullet, brief[part])) or absent
    for part in ("findings", "evidence"):
        if brief[part]:
            yield f"## {part.capitalize()}"
            yield "\n".join(map(_bullet, brief[part]))


def _bullet(statement: dict[str, Any]) -> str:
    roles = _plain(", ".join(statement["roles"]))
    return f"- **{statement['label']}:** {_plain(statement['text'])} ({roles})"


def _plain(text: str) -> str:
    line = "".join(char if char.isprintable() else "�" for char in " ".join(text.split()))
    return _MARKS.sub(r"\\\g<0>", line)
