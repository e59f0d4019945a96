"""Earlier names for what `walks`, `ops` and the model now hold."""

from statemachine.definition.model import Behaviour, Term
from statemachine.definition.ops import SIGNALS, WRITES
from statemachine.definition.walks import GuardedAction as Deed
from statemachine.definition.walks import every_term, view_terms, written_fields
from statemachine.definition.walks import guarded_actions as deeds

__all__ = ["SIGNALS", "WRITES", "Deed", "deeds", "every_term", "view_terms", "written_fields"]


def terms_of(owner: Behaviour) -> tuple[Term, ...]:
    return owner.terms


def can_fail(term: Term | None) -> bool:
    return term is not None and term.can_fail
