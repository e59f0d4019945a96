"""An imported XState machine does what XState does, or the difference is reported."""

import json
import re

import pytest

from statemachine import DefinitionError, StepError
from statemachine.definition.loader import bind
from statemachine.exchange.xstate_import import import_xstate
from tests.support import FIXTURES, Agent


def imported(states, **keys):
    machine = {"id": "m", "initial": next(iter(states), None), "states": states, **keys}
    return import_xstate(json.dumps(machine, indent=1).encode(), "m.json")


def legal(name):
    return re.sub(r"[^\w.]", "_", name)


def stand_in(function):
    """The guards, actions and delays that XState was given when it made the traces."""
    name = function.description.split("'")[1]
    if function.returns.kind == "bool":
        code = sum(map(ord, name))
        return lambda context, payload: (
            (code + len(context.get("log", [])) + (payload or 0)) % 3 > 0
        )
    if function.returns.kind == "duration":
        return lambda *_: 1
    return lambda context, *_: {"log": [*context.get("log", []), name]}


@pytest.mark.parametrize("name", ["stately", "regions", "version4"])
def test_states_and_actions_are_those_that_xstate_gave(name):
    """XState 5.33.4 made the traces on random events, and 4.38.3 those of `version4`.

    A step has an event or milliseconds to wait, a payload, and then the leaves and the actions.
    """
    chart = FIXTURES / "xstate" / f"{name}.json"
    definition = import_xstate(chart.read_bytes(), str(chart)).definition
    definition = bind(definition, {k: stand_in(f) for k, f in definition.functions.items()})
    for line in chart.with_suffix(".traces.jsonl").read_text().splitlines():
        agent, log = Agent(definition), []
        for step, payload, leaves, actions in json.loads(line):
            if isinstance(step, int):
                agent.wait(f"{step}ms")
            elif step:
                agent.send(legal(step), payload=payload)
            log += actions
            ours = {
                path.removeprefix("player.").replace("part_2", "part")
                for path in agent.now.configuration
            }
            assert (ours, agent.vars["context"].get("log", [])) == (set(map(legal, leaves)), log)


def test_a_function_is_given_the_context_the_payload_and_its_params():
    add = {"type": "add", "params": {"times": 2}}
    result = imported(
        {"a": {"on": {"go": {"guard": "wanted", "target": "b"}}}, "b": {"entry": [add, "add"]}},
        context={"total": 1, "text": "{kept}"},
    )
    functions = {
        "wanted": lambda context, payload: payload["n"] > context["total"],
        "add": lambda context, payload, params: (
            context | {"total": context["total"] + payload["n"] * (params or {}).get("times", 1)}
        ),
    }
    agent = Agent(bind(result.definition, functions))
    agent.send("go", payload={"n": 1})
    agent.send("go", payload={"n": 5})
    assert agent.vars["context"] == {"total": 16, "text": "{kept}"}
    assert [loss.split(": ", 1)[1] for loss in result.losses] == [
        "write the host function wanted(context, payload) -> bool",
        "write the host function add(context, payload, params) -> map[str, json]",
    ]


def test_an_action_that_gives_nothing_back_cannot_wipe_the_context():
    definition = imported({"a": {"on": {"go": {"actions": "f"}}}}, context={"n": 1}).definition
    agent = Agent(bind(definition, {"f": lambda *_: None}))
    with pytest.raises(StepError):
        agent.send("go")
    assert agent.vars["context"] == {"n": 1}


def test_an_actor_is_started_and_stopped_by_outputs():
    invoke = {"src": "fetch", "input": {"url": "{x}"}, "onDone": "b"}
    agent = Agent(imported({"a": {"invoke": invoke}, "b": {}}).definition)
    agent.send("done.invoke.fetch")
    assert [(output.output, output.data) for output in agent.outputs] == [
        ("invoke", {"id": "fetch", "src": "fetch", "type": None, "data": {"url": "{x}"}}),
        ("cancel_invoke", {"id": "fetch"}),
    ]


def action(kind, **params):
    return {"type": f"xstate.{kind}", "params": params}


def test_raise_and_cancel_are_built_in():
    late = action("raise", event={"type": "late"}, delay=500, id="t")
    stop = {"actions": [action("cancel", sendId="t"), action("raise", event={"type": "now"})]}
    states = {"a": {"entry": late, "on": {"stop": stop, "now": "b"}}, "b": {}, "c": {}}
    one, other = (Agent(imported(states, on={"late": ".c"}).definition) for _ in range(2))
    one.send("stop")
    for agent in (one, other):
        agent.wait("1s")
    assert (one.now.state, other.now.state) == ("b", "c")


def test_cancel_finds_a_raise_by_its_id_and_never_by_its_event():
    entry = [
        action("raise", event={"type": "late"}, delay=500),
        action("raise", event={"type": "other"}, delay=100, id="late"),
        action("cancel", sendId="late"),
    ]
    result = imported({"a": {"entry": entry, "on": {"late": "b", "other": "c"}}, "b": {}, "c": {}})
    agent = Agent(result.definition)
    agent.wait("1s")
    assert agent.now.state == "b"
    assert "this cancels all; XState does not" in result.losses[0]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"entry": action("raise", event={"type": "x"}, id="t")},
        {"onDone": {"actions": action("raise", event={"type": "x"}, id="t", delay=5)}},
    ],
)
def test_a_cancel_with_nothing_to_find_is_left_out(keys):
    result = imported({"a": {"exit": action("cancel", sendId="t"), **keys}})
    assert not result.definition.functions
    assert "no delayed raise has the id 't'" in "\n".join(result.losses)


def test_a_parallel_machine_ends_when_its_regions_have():
    region = {"initial": "x", "states": {"x": {"on": {"go": "y"}}, "y": {"type": "final"}}}
    agent = Agent(imported({"a": region, "b": {"type": "final"}}, type="parallel").definition)
    agent.send("go")
    assert agent.now.state == "done"


@pytest.mark.parametrize("target", ["left", "left.x"])
def test_in_version_4_a_region_restarts_without_the_others(target):
    region = {"initial": "x", "states": {"x": {"on": {"go": "y"}}, "y": {}}}
    left = region | {"on": {"reset": {"target": target, "internal": False}}}
    agent = Agent(imported({"left": left, "right": region}, type="parallel").definition)
    agent.send("go")
    agent.send("reset")
    assert set(agent.now.configuration) == {"m.left.x", "m.right.y"}


@pytest.mark.parametrize(
    ("states", "loss"),
    [
        ({"a": {"tags": ["busy"]}}, "every 'tags' is left out"),
        ({"a b": {}}, "the state 'a b' is named 'a_b' here"),
        ({"a": {"on": {"x y": {}, "x_y": {}}}}, "the event 'x y' is named 'x_y_2' here"),
        ({"a": {"states": {"b": {}}}}, "it has no 'initial', so it starts in 'b'"),
        ({"a": {"entry": "f", "on": {"x": "a"}}}, "does not re-enter its state; XState 4 would"),
        ({"a": {"always": {"guard": "g"}}}, "repeats until its guard fails"),
        ({"a": {"after": {"5": {"actions": "f"}}}}, "'payload' may still be that of the last"),
        (
            {"a": {"on": {"x": ".b"}, "initial": "b", "states": {"b": {"onEntry": "f"}}}},
            "this re-enters its target if that is active",
        ),
        ({"a": {"entry": ["f", action("raise", event="x")]}}, "after a raised event, 'payload'"),
        (
            {"a": {"onDone": {"actions": "f"}, "initial": "b", "states": {"b": {"type": "final"}}}},
            "after a state's end, 'payload'",
        ),
        ({"a": {"always": {"cond": "g", "target": "b"}}, "b": {}}, "after 'always', 'payload'"),
        ({"a": {"invoke": {"src": "job"}}}, "that no transition takes is ignored"),
        ({"a": {"entry": ["f", None]}}, "write the host function inline("),
        (
            {"p": {"type": "parallel", "entry": "f", "states": {"a": {"on": {"x": "b"}}, "b": {}}}},
            "this also leaves and re-enters 'p'",
        ),
    ],
)
def test_a_difference_is_reported(states, loss):
    assert loss in "\n".join(imported(states).losses)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            '{"states": {"a": {\n"on": {"x": "bb"}}, "b": {}}}',
            "2:8: '(machine)' holds no state 'bb'",
        ),
        ('{"states": {"a": {"on": {"x": "#b"}}}}', "no state has the id 'b'"),
        ('{"states": {"a": {"entri": "f"}}}', "did you mean 'entry'?"),
        ('{"states": {"a": {"type": "finall"}}}', "did you mean 'final'?"),
        ('{"states": {"a": {"entry": {"params": 1}}}}', "needs a name"),
        ('{"states": {"a": {"after": {"-5": "a"}}}}', "not between 0 and 100 years"),
        ('{"states": {"a": {}, "a": {}}}', "already on line 1"),
        ('{"states": ["a"]}', "expected states by name"),
        ('{"name": "a package"}', "this is no XState machine"),
        ("createMachine({})", "save the machine's config as JSON"),
        ("```json\n{}\n```", "remove the ``` lines"),
        ("// mine\n{}", "it cannot hold comments"),
        ('{"states": {"a": {},\n}}', "remove the comma after the last item"),
        ("\n", "the file is empty"),
        ('{"context": {"n": -Infinity}, "states": {"a": {}}}', "-Infinity is no JSON number"),
        ('{"states": {"a": {"always": "..b", "states": {"b": {}}}}}', "what follows '..'"),
        ("[" * 100_000, "this is not JSON"),
        (" " * 1_000_001, "larger than 1,000,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_refused_at_its_place(source, message):
    with pytest.raises(DefinitionError, match=re.escape(message)):
        import_xstate(source.encode(), "m.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_command_reads_json_as_editors_save_it(cli, tmp_path, encoding):
    text = json.dumps(
        {"id": "m", "initial": "é", "states": {"é": {}}}, indent="\t", ensure_ascii=False
    )
    (tmp_path / "M.JSON").write_text(text, encoding=encoding, newline="\r\n")
    assert "initial: é" in cli("import", tmp_path / "M.JSON").out
