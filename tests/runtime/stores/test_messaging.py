"""`send … to` and `invoke`, on every store."""

import json

import pytest

from statemachine import (
    DefinitionError,
    Engine,
    InputError,
    ManualClock,
    StepError,
    StoreError,
    load,
)
from tests.support import START, Agent, machine, source

PLAYER = """
    events:
      serve: {to: str, left: int}
      later: {to: str}
      stop: {}
      ball: {left: int, sender: str, hang: {type: duration, default: 2s}}
    vars: {hits: "list[int]"}
    record: [{on: ball, do: [hits.append(event.left)]}]
    states:
      ready:
        transitions:
          - {on: serve, do: [{send: ball, to: "{event.to}", data: {left: "{event.left}"}}]}
          - {on: later, do: [{send: ball, to: "{event.to}", after: 1m, data: {left: -1}}]}
          - {on: stop, do: [{cancel: ball}]}
          - on: ball
            when: event.left != 0 and event.hang == 2s
            do: [{send: ball, to: "{event.sender}", data: {left: "{event.left - 1}"}}]
"""
OPINION = """
    machine: opinion
    reasons: [r]
    reason: r
    events: {asked: {role: str}, answer: {verdict: str}}
    outputs: {decided: {role: str, verdict: str}}
    vars: {role: str}
    states:
      new: {transitions: [{on: asked, to: thinking, do: [role = event.role]}]}
      thinking:
        transitions:
          - on: answer
            to: done
            do: [{emit: decided, data: {role: "{role}", verdict: "{event.verdict}"}}]
          - {after: 10m, to: done, do: [{emit: decided, data: {role: "{role}", verdict: late}}]}
      done: {type: final}
"""
PANEL = """
    events: {opened: {roles: "list[str]"}, edited: {}, again: {}, closed: {}}
    vars: {roles: "list[str]", verdicts: "map[str, str]", edits: int}
    states:
      drafting:
        transitions: [{on: opened, to: asking, do: [roles = event.roles]}]
      asking:
        defer: [edited]
        invoke:
          id: opinion
          machine: opinion.yaml
          for_each: roles
          start: {event: asked, data: {role: "{item}"}}
        transitions:
          - {on: opinion.decided, do: ["verdicts[event.role] = event.verdict"]}
          - {on: done.invoke.opinion, to: decided}
          - {on: again, to: asking, reenter: true}
          - {on: closed, to: drafting}
          - {after: 1h, to: drafting}
      decided:
        transitions: [{on: edited, do: [edits += 1]}]
"""


@pytest.fixture
def files(tmp_path):
    """Writes machines, and loads the first."""

    def write(functions=None, **texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.yaml").write_text(source(text))
        return load(tmp_path / f"{next(iter(texts))}.yaml", functions=functions)

    return write


@pytest.fixture
def panel(files):
    return files(panel=PANEL, opinion=OPINION)


@pytest.fixture
def opened():
    """An agent `a` that has been asked, whose engine is closed afterwards."""
    agents = []

    def open_(definition, roles=("x", "y"), **options):
        agents.append(agent := Agent(definition, **options))
        if roles is not None:
            agent.send("opened", roles=list(roles))
        return agent

    yield open_
    for agent in agents:
        agent.engine.close()


def shown(engine):
    return {item.agent: item.state for item in engine.snapshots()}


def answer(engine, role, verdict="go"):
    return engine.send(f"a/opinion/{role}", "answer", {"verdict": verdict})


def test_messages_arrive_in_order_and_are_steps_with_a_sender(store, opened):
    agent = opened(PLAYER, None, store=store)
    agent.send("serve", to="b", left=3)
    assert (agent.vars["hits"], agent.engine.variables("b")["hits"]) == ([2, 0], [3, 1])
    steps = [(s.agent, s.event, s.data.get("left"), s.sender) for s in agent.engine.steps()]
    assert steps[1:5] == [
        ("a", "serve", 3, None), ("b", None, None, "a"),
        ("b", "ball", 3, "a"), ("a", "ball", 2, "b"),
    ]  # fmt: skip


def test_two_agents_that_send_for_ever_are_refused_and_nothing_changes(store, opened):
    agent = opened(PLAYER, None, store=store)
    with pytest.raises(StepError, match="the limit of 1,000, among 'a', 'b'"):
        agent.send("serve", to="b", left=-1)
    assert (shown(agent.engine), agent.vars, len(agent.engine.steps())) == (
        {"a": "ready"}, {"hits": []}, 1,
    )  # fmt: skip
    agent.send("later", to="b")
    agent.wait("1m")
    assert ["chain of messages" in str(error) for error in agent.errors] == [True]
    agent.send("serve", to="b", left=0)
    assert agent.engine.variables("b") == {"hits": [0]}


def test_messages_that_multiply_are_refused():
    agent = Agent("""
        events: {e: {}}
        states: {s: {transitions: [{on: e, do: [{send: e, to: b}, {send: e, to: c}]}]}}
    """)
    with pytest.raises(StepError, match="over 10,000 messages"):
        agent.send("e")


def test_a_delayed_message_survives_a_restart_and_an_edit_and_can_be_cancelled(durable):
    definition, clock = machine(PLAYER.replace("left: -1", "left: 0")), ManualClock(START)
    with Engine(definition, store=durable, clock=clock) as engine:
        engine.send("a", "later", {"to": "b"})
        engine.send("c", "later", {"to": "d"}), engine.send("c", "stop")
    edited = machine(PLAYER.replace("left: -1", "left: 7"))
    with Engine(edited, store=durable, clock=clock) as engine:
        clock.advance("1m")
        assert (list(shown(engine)), engine.variables("b")) == (["a", "b", "c"], {"hits": [0]})


def test_a_receiver_that_refuses_refuses_the_senders_step():
    agent = Agent(PLAYER)
    with pytest.raises(StepError, match=r"' b' could not handle ball from 'a'.*with a space"):
        agent.send("serve", to=" b", left=0)
    assert list(shown(agent.engine)) == ["a"]


@pytest.mark.parametrize("kept", [True, False])
def test_children_start_report_and_join(store, kept, panel, opened):
    agent = opened(panel, store=store if kept else None)
    engine = agent.engine
    assert shown(engine) == {"a": "asking", "a/opinion/x": "thinking", "a/opinion/y": "thinking"}
    agent.send("edited")
    assert [item.agent for item in answer(engine, "x").snapshots] == ["a/opinion/x"]
    assert agent.now.state == "asking"
    agent.wait("10m")
    assert (agent.now.state, agent.now.event) == ("decided", "done.invoke.opinion")
    assert (agent.vars["verdicts"], agent.vars["edits"]) == ({"x": "go", "y": "late"}, 1)
    assert engine.snapshot("a/opinion/x").machine == "opinion"
    if kept:
        assert {(s.agent, s.machine) for s in engine.steps() if "x" in s.agent} == {
            ("a/opinion/x", "opinion")
        }


def test_leaving_cancels_and_entering_again_starts_afresh(store, panel, opened):
    agent = opened(panel, store=store)
    answer(agent.engine, "x"), agent.send("closed")
    assert shown(agent.engine) == {
        "a": "drafting",
        "a/opinion/x": "done",
        "a/opinion/y": "cancelled",
    }
    answer(agent.engine, "y"), agent.wait("1h")
    assert agent.vars["verdicts"] == {"x": "go"}
    agent.send("opened", roles=["y"]), agent.send("again")
    history = agent.engine.history("a/opinion/y")
    assert [item.state for item in history] == ["new", "thinking", "cancelled"] * 2 + [
        "new",
        "thinking",
    ]
    assert [item.seq for item in history] == list(range(1, 9))


def test_the_end_of_a_child_is_not_taken_for_that_of_its_successor(files, opened):
    again = PANEL.replace(
        'decided, do: ["verdicts[event.role] = event.verdict"]',
        "decided, to: asking, reenter: true",
    )
    agent = opened(files(panel=again, opinion=OPINION), ["x"])
    answer(agent.engine, "x")
    assert shown(agent.engine) == {"a": "asking", "a/opinion/x": "thinking"}
    assert agent.vars["invoke.opinion"] == ["x"]


def test_a_state_that_is_passed_through_starts_nothing(files, opened):
    passing = PANEL.replace("{on: closed, to", "{when: len(roles) == 2, to")
    assert shown(opened(files(panel=passing, opinion=OPINION)).engine) == {"a": "drafting"}


def test_no_members_means_that_all_have_ended(panel, opened):
    assert opened(panel, []).now.state == "decided"


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        (["a/b"], "'a/b' cannot name a child"),
        (["x "], "ends with a space"),
        (list(map(str, range(1001))), "at most 1,000 children"),
    ],
)
def test_members_that_cannot_have_children_are_refused(panel, roles, message):
    agent = Agent(panel)
    with pytest.raises(StepError, match=message):
        agent.send("opened", roles=roles)
    assert shown(agent.engine) == {"a": "drafting"}


def test_a_host_can_neither_start_a_child_nor_speak_for_one(store, panel, opened):
    agent = opened(panel, store=store)
    with pytest.raises(InputError, match="only 'a' can start it"):
        answer(agent.engine, "z")
    with pytest.raises(InputError, match="expected a/opinion/ITEM"):
        agent.engine.start("a/opinion")
    with pytest.raises(InputError, match="comes only from a child"):
        agent.send("done.invoke.opinion")
    agent.engine.start("a/b")
    agent.engine.remove("a")
    assert list(shown(agent.engine)) == ["a/b"]


def test_deleting_a_removed_parents_history_deletes_its_childrens(store, panel, opened):
    engine = opened(panel, store=store).engine
    engine.start("a/b")
    engine.remove("a", keep_history=True)
    assert "a/opinion/x" in {step.agent for step in engine.steps()}
    engine.remove("a")
    assert {step.agent for step in engine.steps()} == {"a/b"}


@pytest.mark.parametrize("sent", [0, 1])
def test_a_familys_timers_fire_in_order_after_a_time_with_no_engine(durable, panel, sent):
    with Engine(panel, store=durable, clock=ManualClock(START)) as engine:
        engine.send("a", "opened", {"roles": ["x", "y"]})
        engine.send("a", "edited")
    with Engine(panel, store=durable, clock=ManualClock("2026-03-02T12:00:00Z")) as engine:
        if sent:
            engine.send("a", "edited")
        assert (engine.snapshot("a").state, engine.variables("a")["edits"]) == ("decided", 1 + sent)


def test_grandchildren_with_host_functions_are_stored_and_cancelled(durable, files, cli):
    top = """
        events: {stop: {}}
        states:
          running:
            invoke: {id: panel, machine: panel.yaml, start: {event: opened, data: {roles: [x]}}}
            transitions: [{on: stop, to: over}]
          over: {}
    """
    loud = OPINION.replace("role = event.role", "role = up(event.role)")
    texts = {
        "top": top,
        "panel": PANEL,
        "opinion": f"{loud}    functions: {{up: {{args: {{s: str}}, returns: str}}}}",
    }
    with pytest.raises(InputError, match=r"not supplied: panel\.opinion\.up"):
        Engine(files(**texts))
    with Engine(files({"panel.opinion.up": str.upper}, **texts), store=durable) as engine:
        engine.start("a")
        assert engine.variables("a/panel/opinion/x") == {"role": "X"}
        assert engine.parent_of("a/panel/opinion/x") == "a/panel"
        engine.send("a", "stop")
    lines = cli("status", "--store", durable, "--json").out.splitlines()
    assert [json.loads(line)["state"] for line in lines] == ["over", "cancelled", "cancelled"]


def test_the_journal_replays_to_the_same_snapshots(durable, cli, tmp_path):
    sample = "definitions/samples/council.jsonl"
    first = cli("run", "council", sample, "--json", "--store", durable).out
    (file := tmp_path / "journal.jsonl").write_text(cli("journal", "--store", durable).out)
    assert '"brief"' in first
    assert cli("run", "council", file, "--json").out == first


def test_an_edit_reaches_children_and_starts_those_of_a_new_invoke(store, panel, files, opened):
    agent = opened(panel, store=store)
    renamed = OPINION.replace("thinking", "musing") + "    renamed: {states: {thinking: musing}}"
    second = PANEL.replace(
        "defer: [edited]", "states: {inner: {invoke: {id: extra, machine: opinion.yaml}}}"
    )
    agent.engine.swap(files(panel=second, opinion=renamed))
    assert shown(agent.engine) == {
        "a": "inner", "a/extra": "new", "a/opinion/x": "musing", "a/opinion/y": "musing",
    }  # fmt: skip
    with pytest.raises(StoreError, match="1 agent invoked as 'extra', which is gone"):
        agent.engine.swap(files(panel=PANEL, opinion=renamed))
    answer(agent.engine, "x"), answer(agent.engine, "y")
    assert (agent.now.state, shown(agent.engine)["a/extra"]) == ("decided", "cancelled")


def invoking(name):
    return f"states: {{s: {{invoke: {{id: c, machine: {name}.yaml}}}}}}"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a": invoking("a")}, r"cannot invoke itself: \S*a.yaml → \S*a.yaml"),
        ({"a": invoking("b"), "b": invoking("a")}, r"a.yaml → \S*b.yaml → \S*a.yaml"),
        ({f"m{n}": invoking(f"m{n + 1}") for n in range(10)}, "more than 8 deep"),
        ({"a": invoking("gone")}, "'gone.yaml' is neither a shipped machine"),
        ({"a": invoking("b"), "b": "states: {s: {oops: 1}}"}, r"b.yaml:1:\d+: unknown key 'oops'"),
    ],
)
def test_files_that_cannot_be_invoked(files, texts, message):
    with pytest.raises(DefinitionError, match=message):
        files(**texts)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("event: asked", "event: askd", "opinion has no event 'askd'; did you mean 'asked'"),
        ('{role: "{item}"}', "{}", "the field 'role' is missing"),
        ("for_each: roles", "for_each: edits", "takes a list of text, a set or a map, not int"),
        ("on: opinion.decided", "on: opinion.decide", "did you mean 'opinion.decided'"),
        ("[edits += 1]", "[{send: asked, to: b}]", "this machine declares no event 'asked'"),
        ("[edits += 1]", "[{send: asked, to: ./opinon/x}]", "did you mean 'opinion'"),
        ("[edits += 1]", "[{send: answer, to: ./opinion/x}]", "the field 'verdict' is missing"),
    ],
)
def test_faults_in_what_is_said_to_a_child(files, old, new, message):
    with pytest.raises(DefinitionError, match=message):
        files(panel=PANEL.replace(old, new), opinion=OPINION)


def test_pruning_keeps_an_ended_child_to_which_its_parent_may_still_send(store, tmp_path):
    child = """
        events: {end: {}, note: {}}
        states: {begun: {transitions: [{on: end, to: ended}]}, ended: {type: final}}
    """
    (tmp_path / "child.yaml").write_text(source(child).replace("machine: m", "machine: child"))
    parent = """
        events: {note: {}, write: {}}
        record: [{on: write, do: [{send: note, to: a/k}]}]
        states:
          asking:
            invoke: {id: k, machine: child.yaml}
            transitions: [{after: 3d, to: over, do: [{send: note, to: ./k}]}]
          over: {type: final}
    """
    (tmp_path / "parent.yaml").write_text(source(parent))
    agent = Agent(load(tmp_path / "parent.yaml"), store=store, retain="1d")
    with agent.engine as engine:
        engine.send("a/k", "end")
        cursor = engine.cursor()
        engine.swap(engine.definition)
        assert engine.steps(cursor) == []
        for _ in range(3):
            agent.wait("1d")
        assert (agent.now.state, agent.errors) == ("over", [])
        agent.wait("2d")
        assert [snapshot.agent for snapshot in engine.snapshots()] == ["a"]
        assert engine.send("b", "write").snapshots[-1].state == "asking"
