"""A day gives the same steps and the same errors on every store, however it is sent."""

import asyncio
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby, product

import pytest

from statemachine import (
    AsyncEngine,
    Engine,
    InputError,
    ManualClock,
    RefusedError,
    StateMachineError,
    load,
)
from tests.runtime.families import random_day, random_machine
from tests.support import machine, rounds


def told(outcome):
    if isinstance(outcome, RefusedError):
        return "refused", str(outcome), outcome.allowed, outcome.retry_at
    if isinstance(outcome, Exception):
        return type(outcome).__name__, str(outcome)
    return (
        "ignored" if outcome.ignored else "ok",
        outcome.snapshots,
        outcome.outputs,
        outcome.ignored,
    )


def send(engine, event):
    try:
        return engine.send(**event)
    except StateMachineError as error:
        return error


def singly(engine, day, expected):
    return [send(engine, event) for event in day]


def in_batches(engine, day, expected):
    """A batch is all or nothing, so each event that will fail goes by itself."""
    results = []
    pairs = zip(day, expected, strict=True)
    for is_sound, run in groupby(pairs, lambda pair: pair[1][0] in ("ok", "ignored")):
        events = [event for event, _ in run]
        results += engine.send_all(events) if is_sound else singly(engine, events, None)
    return results


def all_at_once(engine, day, expected):
    async def gather():
        shared = AsyncEngine(engine)
        return await asyncio.gather(*(shared.send(**it) for it in day), return_exceptions=True)

    return asyncio.run(gather())


def a_thread_for_each_family(engine, day, expected):
    if any(action.op == "post" for action in engine.definition.actions):
        # Families that send to each other depend on the order, which threads do not keep.
        return singly(engine, day, expected)

    def send_for(root):
        return {n: send(engine, it) for n, it in enumerate(day) if it["agent"][0] == root}

    with ThreadPoolExecutor(3) as pool:
        results = {n: it for some in pool.map(send_for, "abc") for n, it in some.items()}
    return [results[number] for number in range(len(day))]


def play(definition, day, store, way, expected=None):
    clock, heard, errors = ManualClock(900), defaultdict(list), []
    with Engine(definition, clock=clock, store=store, fsync=False) as engine:
        engine.subscribe(
            lambda item: heard[item.agent].append(item),
            on_output=lambda item: heard[item.agent].append(item),
            on_error=lambda error: errors.append(str(error)),
        )
        results = [*map(told, way(engine, day, expected))]
        clock.advance_to(day[-1]["at"] + 100)
        variables = {item.agent: engine.variables(item.agent) for item in engine.snapshots()}
        log = defaultdict(list)
        for step in engine.steps() if store else ():
            log[step.agent].append(step.to_dict() | {"cursor": None, "id": None})
    return (results, heard, sorted(errors), variables), log


@pytest.mark.parametrize("kind", ["none", "memory", "sqlite", "postgres"])
def test_every_store_and_way_of_sending_agrees(kind, request, tmp_path):
    files, seen = count(), Counter()
    new_store = {
        "none": lambda: None,
        "memory": lambda: ":memory:",
        "sqlite": lambda: tmp_path / f"{next(files)}.db",
        "postgres": lambda: request.getfixturevalue("postgres").new_schema(),
    }[kind]
    for seed in range(rounds(4 if kind == "postgres" else 8, 60)):
        definition = random_machine(seed, tmp_path)
        day = list(random_day(seed, definition))
        expected, log = play(definition, day, ":memory:", singly)
        seen.update(result[0] for result in expected[0])
        seen["failed timer"] += len(expected[2])
        ways = (singly, in_batches, all_at_once, a_thread_for_each_family)
        for way, has_ids in product(ways, (False, True)):
            sent = [event | {"id": f"e{n}"} if has_ids else event for n, event in enumerate(day)]
            found, its_log = play(definition, sent, new_store(), way, expected[0])
            assert found == expected, (seed, way.__name__, has_ids)
            assert its_log == log or kind == "none", (seed, way.__name__, has_ids)
    kinds = {"ok", "ignored", "refused", "InputError", "StepError", "failed timer"}
    assert set(+seen) == kinds


def test_a_command_is_accepted_at_its_retry_time_and_not_before(tmp_path):
    checked = 0
    for seed in range(rounds(30, 600)):
        definition = random_machine(seed, tmp_path)
        day = [it for it in random_day(seed, definition, 25) if it["agent"][0] == "a"]
        if any(action.op == "post" for action in definition.actions):
            continue
        for length in range(1, len(day) + 1):
            now = max(event["at"] for event in day[:length])
            with Engine(definition, clock=ManualClock(now)) as engine:
                singly(engine, day[:length], None)
                engine.start("a")
                allowed = [command.name for command in engine.allowed("a")]
                before = engine.snapshot("a"), engine.variables("a")
                refusal = send(engine, {"agent": "a", "event": "ask"})
                assert isinstance(refusal, RefusedError) or allowed == ["ask"], seed
                if not isinstance(refusal, RefusedError):
                    continue
                assert (engine.snapshot("a"), engine.variables("a")) == before, seed
                if (due := refusal.retry_at) is not None:
                    ask = {"agent": "a", "event": "ask"}
                    early = send(engine, ask | {"at": due.timestamp() - 0.001})
                    assert isinstance(early, RefusedError), seed
                    engine.send(**ask, at=due)
                    checked += 1
    assert checked > 20


def test_an_event_too_large_for_a_journal_is_refused_everywhere(any_store):
    with Engine(machine("events: {put: {a: json}}\nstates: {s: {}}"), store=any_store) as engine:
        engine.start("a")
        with pytest.raises(InputError, match="at most 996,000 bytes"):
            engine.send("a", "put", {"a": ["x" * 100_000] * 10})


def test_a_childs_event_does_not_overtake_its_parents_timeout(any_store, tmp_path):
    head = "reasons: [r]\nreason: r\n"
    (tmp_path / "kid.yaml").write_text(
        f"machine: kid\n{head}events: {{go: {{}}}}\n"
        "states: {waiting: {transitions: [{on: go, to: working}]}, working: {}}"
    )
    (tmp_path / "boss.yaml").write_text(
        f"machine: boss\n{head}states: {{asking: {{invoke: {{id: k, machine: kid.yaml}},"
        " transitions: [{after: 10s, to: gave_up}]}, gave_up: {}}"
    )
    with Engine(load(tmp_path / "boss.yaml"), clock=ManualClock(0), store=any_store) as engine:
        engine.start("boss")
        result = engine.send("boss/k", "go", at=20)
        assert [item.state for item in result.snapshots] == ["cancelled"]
        assert engine.snapshot("boss").state == "gave_up"


def test_a_retry_reports_that_its_event_was_ignored(any_store):
    text = "events: {go: {}}\nvars: {n: int}\nignore: [{on: go, when: n == 0}]\nstates: {s: {}}"
    with Engine(machine(text), store=any_store) as engine:
        engine.start("a")
        first, retry = (engine.send("a", "go", id="e") for _ in range(2))
        assert (first.duplicate, retry.duplicate) == (False, True)
        assert first.ignored == retry.ignored == "ignore on go: ignored, since `n == 0` (n = 0)"
        assert not any_store or engine.steps()[-1].ignored == first.ignored
