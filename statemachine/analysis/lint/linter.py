"""Every warning about a definition."""

from statemachine.analysis.lint.cycles import Cycles
from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.guards import Guards
from statemachine.analysis.lint.overlays import hidden_overlays
from statemachine.analysis.lint.paths import Paths
from statemachine.analysis.lint.unused import (
    Uses,
    idle_keys,
    missing_from_public,
    unhandled_failures,
    unread_cases,
)
from statemachine.definition.model import Definition


def lint(definition: Definition) -> list[Finding]:
    """In file order, and without those that the definition allows."""
    guards = Guards(definition)
    findings = list(guards.findings())
    paths = Paths(definition, guards.dead)
    findings += paths.findings()
    findings += hidden_overlays(definition, paths.reached)
    findings += Cycles(definition, paths).findings()
    findings += Uses(definition).findings()
    findings += unhandled_failures(definition, guards.dead)
    findings += missing_from_public(definition, paths.reached)
    findings += idle_keys(definition)
    findings += unread_cases(definition)
    standing = {str(item): item for item in findings if not item.is_allowed(definition)}
    return sorted(standing.values(), key=lambda finding: finding[:3])
