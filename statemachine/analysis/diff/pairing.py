"""Tells which new rule is which old one, since rules need have no names."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

from statemachine.analysis.diff.meaning import Meaning, Rule, term_key
from statemachine.definition.model import Action, Transition


def pair_rules(old: Sequence[Rule], new: Sequence[Rule], meaning: Meaning) -> dict[Rule, Rule]:
    """The old rule for each new one that has one. The most similar are paired first."""
    keys = {rule: _match_keys(rule, meaning) for rule in (*old, *new)}
    pairs: dict[Rule, Rule] = {}
    for level in range(max(map(len, keys.values()), default=0)):
        taken = set(pairs.values())
        waiting: dict[Hashable, deque[Rule]] = defaultdict(deque)
        for rule in old:
            if rule not in taken and keys[rule][level] is not None:
                waiting[keys[rule][level]].append(rule)
        for rule in new:
            if rule not in pairs and (alike := waiting.get(keys[rule][level])):
                pairs[rule] = alike.popleft()
    return pairs


def _match_keys(rule: Rule, meaning: Meaning) -> list[Hashable]:
    """Keys by which to pair rules, from the strictest to the loosest. None matches nothing."""
    is_move = isinstance(rule, Transition)
    kind, after = getattr(rule, "kind", ""), getattr(rule, "after", None)
    trigger = kind, meaning.heard(rule.on), term_key(after)
    in_order = _action_keys(rule.do)
    actions = frozenset(in_order)
    written = frozenset(action.name for outer in rule.do for action in outer.walk())
    effect = kind, frozenset(getattr(rule, "targets", ())) or written
    guard = term_key(rule.when)
    words = term_key(rule.reason), term_key(rule.note)
    return [
        (trigger, effect, guard, in_order, words, getattr(rule, "reenter", False)),
        (trigger, effect, guard, actions),
        (trigger, effect, guard),
        (trigger, effect, term_key(rule.when, through_lets=True)),
        (trigger, effect, actions),
        (trigger, effect),
        (trigger, guard) if rule.on or after or guard else None,
        (effect, guard, actions),
        (effect, bool(after)) if is_move and (effect[1] or kind == "close") else None,
        trigger if is_move and (rule.on or after) else None,
    ]


def _action_keys(actions: Sequence[Action]) -> tuple[Hashable, ...]:
    return tuple(
        (it.op, it.name, *map(term_key, it.args), _action_keys(it.then), _action_keys(it.otherwise))
        for it in actions
    )
