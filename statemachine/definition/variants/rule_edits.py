"""A variant's edits to a list of rules: transitions, `open`, `close`, `record` and the like."""

from dataclasses import replace
from itertools import product

from statemachine.definition.checking.report import Report
from statemachine.definition.expressions.statements import INHERITED
from statemachine.definition.listener import listener
from statemachine.definition.yaml.document import Node
from statemachine.errors import quoted

_EDITS = ("change", "drop")
_SELECTOR_KEYS = ("id", "on", "after", "when", "to")


def edited_rules(base: Node, own: Node, report: Report, *, new_first: bool) -> Node:
    """A new rule follows the entry above it in the variant. With none, it goes first or last."""
    rules = list(base.items)
    # Edits pick from the base alone, and from its rules as it wrote them.
    slots: list[list[Node]] = [[rule] for rule in rules]
    loose: list[Node] = []
    current, edited = loose, set()
    for entry in own.items:
        verb = next((key for key in _EDITS if key in entry.entries), None)
        if verb is None:
            current.append(entry)
            continue
        with report.at(entry[verb]):
            index = _pick(rules, entry[verb])
            if index in edited:
                raise ValueError("an entry above already changes or drops this rule")
            edited.add(index)
            current = slots[index] = _edit(verb, rules[index], entry)
    kept = [rule for slot in slots for rule in slot]
    return replace(own, value=loose + kept if new_first else kept + loose)


def with_inherited(base: Node | None, own: Node) -> Node:
    """A variant's actions, with the original's in the place of the word `inherited`."""
    if all(item.value != INHERITED for item in own.items):
        return own
    originals = base.items if base else []
    parts = (originals if item.value == INHERITED else [item] for item in own.items)
    return replace(own, value=[action for part in parts for action in part], spelling=None)


def _edit(verb: str, rule: Node, entry: Node) -> list[Node]:
    changes = {key: item for key, item in entry.entries.items() if key != verb}
    if verb == "drop":
        if changes:
            raise ValueError(
                "'drop' cannot have other keys beside it;"
                f" to set {quoted(min(changes))}, write 'change'"
            )
        return []
    if "do" in changes:
        changes["do"] = with_inherited(rule.entries.get("do"), changes["do"])
    merged = {key: n for key, n in (rule.entries | changes).items() if n.value is not None}
    return [replace(entry, value=merged) if changes else rule]


def _pick(rules: list[Node], selector: Node) -> int:
    if isinstance(selector.value, list) or not (selector.entries or selector.value):
        raise ValueError("name the rule by its id, or by some of its keys, as in {to: idle}")
    wanted = selector.entries or {"id": selector}
    found = [index for index, rule in enumerate(rules) if _fits(rule, wanted)]
    # The original may have gained actions since the variant was written.
    found = found or [index for index, rule in enumerate(rules) if _fits(rule, wanted, "do")]
    if len(found) == 1:
        _note_repeats(wanted, rules[found[0]])
        return found[0]
    if not rules:
        raise ValueError(
            "the extended machine has no rules here;"
            " to edit a parent state's rule, write this under that state"
        )
    # Those that share a value with the selector are the likeliest to have been meant.
    near = [r for r in rules if any(_words(r[key]) & _words(n) for key, n in wanted.items())]
    choices = [rules[index] for index in found] or near or rules
    listing = " or ".join(map(_as_selector, choices[:4]))
    if len(choices) > 4:
        listing += " or others"
    raise ValueError(
        f"this matches {len(found)} rules; add keys to tell them apart: {listing}"
        if found
        else f"this matches no rule of the extended machine here; choose {listing}"
    )


def _fits(rule: Node, wanted: dict[str, Node], in_part: str = "") -> bool:
    pairs = ((key, _words(item), _words(rule.entries.get(key))) for key, item in wanted.items())
    return all(
        words == own or (key == in_part and set() < words < own) for key, words, own in pairs
    )


def _note_repeats(wanted: dict[str, Node], rule: Node) -> None:
    for key, written in wanted.items():
        for item, original in product(written.items, rule[key].items):
            if _words(item) == _words(original):
                listener.get().repeats(item, original)


def _words(node: Node | None) -> set[str]:
    """Blind to spacing, to the order of a list, and to the brackets round a list of one."""
    return {"".join(str(item.plain()).split()) for item in node.items} if node else set()


def _as_selector(rule: Node) -> str:
    def text(node: Node) -> str:
        words = ", ".join(str(item.plain())[:60] for item in node.items)
        return f"[{words}]" if len(node.items) > 1 else words

    keys = (f"{key}: {text(rule[key])}" for key in _SELECTOR_KEYS if key in rule.entries)
    return f"{{{', '.join(keys)}}}"
