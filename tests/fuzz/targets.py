"""Each target damages good input and feeds it to the product. Only our own errors may come back."""

import io
import json
from contextlib import suppress
from functools import cache

from statemachine import Engine, ManualClock, StateMachineError, StepError, load
from statemachine.definition.loader import load_data, load_text
from statemachine.diagram.dot import to_dot
from statemachine.integrations.openclaw.recording import read_recording
from statemachine.runtime.replay import Replay, read_events
from tests.definition.test_expressions import DECLARATIONS
from tests.fuzz.mutations import mutate_data, mutate_text
from tests.kernel import test_order, test_views
from tests.runtime.stores.test_edits import DESK
from tests.support import FIXTURES, ROOT, source
from tests.test_docs import BLOCK

SAMPLES = ROOT / "definitions" / "samples"
USUAL = {"list": ["x", "y"], "map": {"x": 1, "y": 2}, "int": 2, "bool": True}


@cache
def office():
    return load("office")


@cache
def machines():
    pages = (
        ROOT / "docs" / f"{name}.md" for name in ("language", "expressions", "edits", "checking")
    )
    blocks = (block[3] for page in pages for block in BLOCK.findall(page.read_text()))
    texts = [text for text in blocks if text.startswith("machine:")]
    texts += map(source, (test_views.WORKER, DESK, test_order.NESTED.replace("~", "raise: ")))
    return [(text, load_text(text)) for text in texts]


def exercise(definition, chance, before=None):
    """Whatever loads must also draw, run, be stored and explain itself."""
    clock = ManualClock()
    to_dot(definition)
    engine = Engine(before or definition, clock=clock, store=":memory:")
    engine.subscribe(on_error=lambda error: failures.append(error))
    failures = []
    for turn in range(8):
        try:
            if turn == 4 and before:
                engine.swap(definition)
            event = chance.choice([*engine.definition.events.values(), None])
            if event and event.origin == "declared":
                data = {
                    it.name: USUAL.get(it.type.kind, "x") for it in event.fields if it.is_required
                }
                result = engine.send("a", event.name, data)
                json.dumps([item.to_dict() for item in (*result.snapshots, *result.outputs)])
                result.explain()
            engine.start("a")
            clock.advance(chance.choice([0, 1, 100]))
            engine.explain("a")
        except StateMachineError as error:
            failures.append(error)
    # A type fault at run time means that the checker let something through.
    for error in failures:
        assert not isinstance(error, StepError) or not isinstance(
            error.__cause__, TypeError | AttributeError | NameError | SyntaxError | AssertionError
        ), error


def definitions(chance):
    text, original = chance.choice(machines())
    damaged = (
        mutate_text(text, chance)
        if chance.random() < 0.5
        else json.dumps(mutate_data(original.document, chance))
    )
    with suppress(StateMachineError):
        exercise(
            load_text(damaged.encode(errors="replace")), chance, chance.choice([None, original])
        )


NAMES = "n none text tier wait names limit job twice now job.goal t t.done live"
ATOMS = f"{NAMES} 0 1 2.5 10m 'low' 'x' None true []".split()
FORMS = [
    *(
        f"(# {symbol} #)"
        for symbol in ("+", "-", "*", "/", "//", "%", "<", "==", "in", "and", "or", "is")
    ),
    "(not #)",
    "-#",
    "#[#]",
    "[#, #]",
    "(# if # else #)",
    "default(#, #)",
    "min(#, #)",
    "len(#)",
    "str(#)",
    "round(#)",
]


def random_expression(chance, depth):
    if depth == 0:
        return chance.choice(ATOMS)
    first, *rest = chance.choice(FORMS).split("#")
    return first + "".join(
        random_expression(chance, chance.randrange(depth)) + part for part in rest
    )


@cache
def expression_machine():
    return load_text(
        source(DECLARATIONS.replace("vars: {", "vars: {t: timer, live: set, ") + "states: {a: }")
    ).document


def expressions(chance):
    text = random_expression(chance, chance.randint(1, 3))
    text = mutate_text(text, chance) if chance.random() < 0.2 else text
    statement = chance.choice(
        ["n = #", "text = #", "none = #", "t.start(#)", "live.add(#)"]
    ).replace("#", text)
    state = chance.choice(
        [
            {"meta": {"v": f"{{{text}}}"}},
            {"note": f"is {{{text}}}"},
            {"entry": [statement]},
            {"transitions": [{"after": 1, "when": text}]},
        ]
    )
    with suppress(StateMachineError):
        exercise(load_data(expression_machine() | {"states": {"a": state}}, "fuzz"), chance)


@cache
def line_files(*paths):
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def replay(read, files, chance):
    lines = chance.choice(files)
    start = chance.randrange(len(lines))
    damaged = [
        mutate_data(line, chance) if chance.random() < 0.4 else line
        for line in lines[start : start + 40]
    ]
    text = mutate_text("\n".join(map(json.dumps, damaged)), chance)
    clock = ManualClock()
    with Engine(office(), clock=clock) as engine:
        return list(Replay(engine, clock, None).run(read(io.BytesIO(text.encode()))))


def gateway_frames(chance):
    files = line_files(*sorted((FIXTURES / "gateway").iterdir()), SAMPLES / "office-gateway.jsonl")
    for outcome in replay(read_recording, files, chance):
        # Whatever the translator makes of a frame, the office must take it.
        assert not (outcome.event and isinstance(outcome.result, StateMachineError)), outcome


def event_files(chance):
    replay(read_events, line_files(SAMPLES / "office.jsonl"), chance)
