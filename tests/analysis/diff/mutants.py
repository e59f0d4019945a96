"""Random machines, small edits to them, and whether `diff` missed an edit that changed a run.

The machines are sparse and their timers coincide, so that an order matters about as often as not.
For a long run: `python -m tests.analysis.diff.mutants FIRST_SEED COUNT`.
"""

import copy
import json
import sys
from collections import Counter
from random import Random

from statemachine import DefinitionError, Engine, ManualClock, StateMachineError
from statemachine.analysis.diff.comparison import Comparison
from statemachine.definition.loader import load_data

EVENTS = ("go", "job.come", "job.go")
TRIGGERS = (*EVENTS, *EVENTS, "job.*", "*", "t.expired", "u.*", "ids.expired", "ring")
TARGETS = ("a", "b", "both", "l2", "r2", "again", ["l2", "r2"], ["r2", "l1"], ["l3", "r1"])
# The guards of a family are the same, or nearly so.
GUARD_FAMILIES = (
    ("n > 1", "n >= 2", "not n <= 1", "n >= 1", "big"),
    ("n == 0", "not n != 0", "n < 1"),
    ("flag", "flag == true", "not flag"),
    ("flag and n > 0", "n > 0 and flag", "not (n <= 0 or not flag)", "n > 0 or flag"),
    ("n != 0 and 4 / n > 1", "4 / n > 1 and n != 0", "4 / n > 1"),
    ("active('a')", "not active('b') and not active('both')"),
    ("active('l1')", "active('both') and not active('l2') and not active('l3')"),
    ("active('r1')", "active('both') and not active('r2')", "active('r1') and active('both')"),
    ("active('x')", "not active('x')", "active('y')", "active('x2')"),
    ("t.running", "not t.done", "t.running and not t.done"),
    ("ids", "len(ids) > 0", "len(ids) != 0", "'p' in ids"),
    ("word", "word is not None", "word != ''", "word == ''"),
    ("'k' in seats", "len(seats) > 1"),
    ("t.paused", "not t.running and not t.done", "t.paused and not t.running"),
    ("any(x == 'p' for x in ids)", "any(y == 'p' for y in ids)", "all(x == 'p' for x in ids)"),
)
GUARDS = [guard for family in GUARD_FAMILIES for guard in family]
STATEMENTS = (
    "n += 1", "n = 0", "n = 2", "flag = not flag", "flag = true", "log += 'p'", "log += 'q'",
    "word = ''", "word = None", "word = 'w'", "t.start(1s)", "u.start(1s)", "u.start(wait)",
    "t.stop()", "ids.add('p', 1s)", "ids.add('q', 1s)", "ids.discard('p')",
    "t.pause()", "t.resume()",
)  # fmt: skip
IN_LOOPS = ("log += item", "word = item", "ids.add(item, 1s)", "ids.discard(item)", "n += 1")
NOTES = ("", "plain", "{n}", "{log}", "<{word}>", "{seats}", "{active('x')}", "{active('y')}")
CHOICES = {
    "on": TRIGGERS,
    "to": TARGETS,
    "note": NOTES,
    "text": NOTES,
    "after": ("1s", "1000ms", "2s", "wait"),
    "reason": ("r", "left", "right"),
    "covers": ([], ["a"], ["b"], ["l1"], ["r2"], ["both"]),
    "k": (1, None),
    "then": ("plain", "{n}", "{log}"),
    "for_each": ("seats", "seats.keys()", "ids", "[x for x in ids]", "['p', 'q']", "['q', 'p']"),
    "defer": (["job.come"], ["job.go"], ["job.*"], ["job.go", "job.come"], ["ring"]),
}


def random_document(random):
    pick = random.choice

    def sometimes(share, **keys):
        return keys if random.random() < share else {}

    def some(make, most):
        return [make() for _ in range(random.randint(0, most))]

    def cases():
        tested = some(lambda: {"when": pick(GUARDS), "then": pick(CHOICES["then"])}, 2)
        return {"cases": [{"when": pick(GUARDS), "then": "first"}, *tested, {"then": "last"}]}

    def action():
        if random.random() < 0.6:
            return pick(STATEMENTS)
        return pick(
            (
                {"if": pick(GUARDS), "do": [pick(STATEMENTS)]},
                {"if": pick(GUARDS), "do": [pick(STATEMENTS)], "else": [pick(STATEMENTS)]},
                {"emit": "said", "data": sometimes(0.7, text=pick(NOTES))},
                {"send": "ring", "after": "1s"},
                {"if": "fuel > 0", "do": ["fuel -= 1", {"raise": "ring"}]},
                {"for_each": pick(CHOICES["for_each"]), "do": random.sample(IN_LOOPS, 2)},
                {"assign": "word"} | cases(),
                {"send": "ring", "to": "other"} | sometimes(0.5, after="1s"),
            )
        )

    def fact():
        return {"on": pick(TRIGGERS), "do": some(action, 2)} | sometimes(0.4, when=pick(GUARDS))

    def rule():
        if random.random() < 0.1:
            return {"when": f"fuel > 0 and ({pick(GUARDS)})", "do": ["fuel -= 1", action()]}
        keys = (
            {"after": pick(CHOICES["after"])} if random.random() < 0.3 else {"on": pick(TRIGGERS)}
        )
        return keys | sometimes(0.5, when=pick(GUARDS)) | sometimes(0.5, do=some(action, 2))

    def move(targets):
        extras = sometimes(0.1, reenter=True) | sometimes(0.1, note=pick(NOTES))
        return rule() | sometimes(0.75, to=pick(targets)) | extras

    def edges():
        actions = sometimes(0.3, entry=some(action, 2)) | sometimes(0.2, exit=some(action, 2))
        return actions | sometimes(0.05, defer=pick(CHOICES["defer"]))

    def state(targets=TARGETS, **keys):
        return {"transitions": some(lambda: move(targets), 3)} | edges() | keys

    def overlay(**keys):
        if random.random() < 0.3:
            keys["while"] = pick(("flag", "t.running", "n > 1", "ids"))
        else:
            keys["open"] = [{"on": pick(EVENTS[:2])} | sometimes(0.3, do=some(action, 1))]
            keys["close"] = [rule(), *some(rule, 1)]
        return {"covers": pick(CHOICES["covers"])} | edges() | keys

    left = {"again": {"type": "history"}, "l1": state(), "l2": state(reason="left")}
    regions = {
        "l": state(states=left | {"l3": {"type": "final"}}),
        "r": {"states": {"r1": state(), "r2": state(reason="right")}},
    }
    seats = {"type": "map[str, int?]", "default": {"j": 1, "k": None}}
    leaving = [*some(lambda: move(TARGETS), 2), {"on": "go", "to": pick(TARGETS)}]
    document = {
        "machine": "m",
        "reasons": ["r", "left", "right"],
        "reason": "r",
        "note": pick((*NOTES, cases())),
        "params": {"wait": "1s", "seats": seats},
        "events": {name: {} for name in (*EVENTS, "ring")},
        "outputs": {"said": {"text": {"type": "str", "default": "hello"}}},
        "vars": {
            "t": "timer", "u": "timer", "ids": "set", "n": "int", "flag": "bool", "log": "str",
            "word": "str?", "fuel": {"type": "int", "initial": 4},
        },
        "let": {"big": "n > 1"},
        "ignore": some(lambda: {"on": pick(TRIGGERS), "when": pick(GUARDS)}, 2),
        "record": [{"on": "go", "do": ["t.start(1s)", "u.start(1s)"]}, *some(fact, 4)],
        "states": {
            "a": state(transitions=leaving),
            "b": state(),
            "both": state(type="parallel", states=regions),
        },
        "overlays": {
            "x": overlay(states={"x1": state(["x2"]), "x2": {"type": "final"}}),
            "y": overlay(),
        },
    }  # fmt: skip
    return json.loads(json.dumps(document))


def _containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item)


def _reorder(document, random):
    """Not the keys of a rule or a state, whose order YAML itself gives no meaning."""
    named = ("states", "overlays", "vars", "default")
    maps = [it for it in _containers(document) if isinstance(it, dict)]
    sites = [item for it in maps for key, item in it.items() if key in named or type(item) is list]
    sites += [document["vars"], document["overlays"]] * 3
    site = random.choice([it for it in sites if isinstance(it, dict | list) and len(it) > 1])
    items = list(site.items() if isinstance(site, dict) else site)
    index = random.randrange(min(len(items), 4) - 1)
    items[index : index + 2] = items[index + 1], items[index]
    site.clear()
    site.update(items) if isinstance(site, dict) else site.extend(items)


def _reword(document, random):
    maps = [it for it in _containers(document) if isinstance(it, dict)]
    sites = [(it, key) for it in maps for key in it if key in CHOICES or it[key] in GUARDS]
    site, key = random.choice(sites)
    family = next((it for it in GUARD_FAMILIES if site[key] in it), None)
    site[key] = random.choice(family or CHOICES[key])


def _drop(document, random):
    site = random.choice(list(_containers(document)))
    del site[random.choice(list(site) if isinstance(site, dict) else range(len(site)))]


def mutated(document, random):
    document = copy.deepcopy(document)
    random.choices((_reorder, _reword, _drop), (5, 3, 1))[0](document, random)
    return document


def behaviour(definition, script):
    """All that a host can see, but for the order in which a snapshot lists what came at once."""
    engine, seen = Engine(definition, clock=(clock := ManualClock())), []

    def shown(it):
        view = it.state, it.reason, it.note, it.confidence, it.meta
        seen.append((it.agent, it.updated_at, view, sorted(it.configuration)))

    engine.subscribe(
        shown,
        on_output=lambda it: seen.append((it.at, it.output, it.data)),
        on_error=lambda _: seen.append("a timer failed"),
    )
    for event in script:
        try:
            engine.send("a", event) if event else clock.advance("1s")
            seen.append(engine.variables("a"))
        except StateMachineError:
            seen.append("refused")
    return seen


def trial(seed, mutants=10):
    """For each mutant of one machine: `changed`, `same`, or `missed`, a fault in `diff`."""
    random = Random(seed)
    document = random_document(random)
    old, expected = load_data(document, "old"), None
    scripts = [["go", *random.choices((*EVENTS, None, None), k=14)] for _ in range(3)]
    for _ in range(mutants):
        try:
            new = load_data(mutated(document, random), "new")
        except DefinitionError:
            continue
        if new.digest == old.digest:
            continue
        if Comparison(old, new).changes:
            yield "changed", old, new
            continue
        expected = expected or [behaviour(old, script) for script in scripts]
        is_same = expected == [behaviour(new, script) for script in scripts]
        yield "same" if is_same else "missed", old, new


def edit_between(old, new, path=""):
    """Where two documents differ, in words."""
    if type(old) is type(new) and isinstance(old, dict | list):
        keys, others = (list(it) if isinstance(it, dict) else range(len(it)) for it in (old, new))
        if keys != others:
            return f"{path}: {keys} → {others}"
        if len(found := [k for k in keys if json.dumps(old[k]) != json.dumps(new[k])]) == 1:
            return edit_between(old[found[0]], new[found[0]], f"{path}/{found[0]}")
    return f"{path}: {old} → {new}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    tally = Counter()
    for seed in range(first, first + count):
        for verdict, old, new in trial(seed):
            tally[verdict] += 1
            if verdict == "missed":
                print(seed, edit_between(old.document, new.document), flush=True)
    print(dict(tally))
    sys.exit(bool(tally["missed"]))
