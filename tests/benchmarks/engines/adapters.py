"""Each Python engine, built from a chart in its own idiom.

An adapter gives three functions: one that sends an event and reads the state as a user would, one
that names the active leaves, and one that reads the counter.
"""

import itertools
from types import SimpleNamespace


def walk(state, path=()):
    for child in state["children"]:
        yield child, (*path, child["name"])
        yield from walk(child, (*path, child["name"]))


def leaves_among(chart, names):
    return [
        state["name"]
        for state, _ in walk(chart)
        if state["name"] in names and not state["children"]
    ]


def our_definition(chart):
    from statemachine.definition.loader import load_data

    def describe(state):
        moves = [
            {"on": event, "to": target} | ({"when": "count >= 0"} if guarded else {})
            for event, target, guarded in state["on"]
        ]
        described = {"states": {child["name"]: describe(child) for child in state["children"]}}
        described |= {"type": "parallel"} if state["parallel"] else {}
        return (
            described
            | {"transitions": moves}
            | ({"entry": ["count += 1"]} if state["counts"] else {})
        )

    events = {move[0]: {} for state, _ in walk(chart) for move in state["on"]}
    head = {"machine": "chart", "reasons": ["r"], "reason": "r", "vars": {"count": "int"}}
    return load_data(head | {"events": events} | describe(chart), "chart")


def ours(chart):
    from statemachine import Engine

    engine = Engine(our_definition(chart))
    engine.start("a")
    return (
        lambda event: engine.send("a", event).snapshots[-1].state,
        lambda: [path.rpartition(".")[2] for path in engine.snapshot("a").configuration],
        lambda: engine.variables("a")["count"],
    )


def transitions(chart):
    from transitions.extensions.nesting import HierarchicalMachine

    model = SimpleNamespace(count=0)

    def count():
        model.count += 1

    def describe(state):
        described = {"name": state["name"], "on_enter": [count] * state["counts"]}
        children = [describe(child) for child in state["children"]]
        if state["parallel"]:
            return described | {"parallel": children}
        return described | (
            {"children": children, "initial": children[0]["name"]} if children else {}
        )

    paths = {state["name"]: "_".join(path) for state, path in walk(chart)}
    moves = [
        {
            "trigger": event,
            "source": paths[state["name"]],
            "dest": paths[target],
            "conditions": [lambda: model.count >= 0] * guarded,
        }
        for state, _ in walk(chart)
        for event, target, guarded in state["on"]
    ]
    top = describe(chart)
    HierarchicalMachine(model, top["children"], top["initial"], moves, auto_transitions=False)

    def active():
        states = model.state if isinstance(model.state, list) else [model.state]
        return [name.rpartition("_")[2] for name in states]

    return lambda event: (model.trigger(event), model.state), active, lambda: model.count


def sismic(chart):
    import json

    from sismic.interpreter import Interpreter
    from sismic.io import import_from_yaml

    def describe(state):
        described = {"name": state["name"]} | (
            {"on entry": "count += 1"} if state["counts"] else {}
        )
        described["transitions"] = [
            {"event": event, "target": target} | ({"guard": "count >= 0"} if guarded else {})
            for event, target, guarded in state["on"]
        ]
        children = [describe(child) for child in state["children"]]
        if state["parallel"]:
            return described | {"parallel states": children}
        return described | (
            {"states": children, "initial": children[0]["name"]} if children else {}
        )

    written = {
        "statechart": {"name": "chart", "preamble": "count = 0", "root state": describe(chart)}
    }
    interpreter = Interpreter(import_from_yaml(json.dumps(written)))
    interpreter.execute_once()
    return (
        lambda event: (interpreter.queue(event).execute_once(), interpreter.configuration),
        lambda: leaves_among(chart, interpreter.configuration),
        lambda: interpreter.context["count"],
    )


def python_statemachine(chart):
    from statemachine.io import create_machine_class_from_definition

    model = SimpleNamespace(count=0)

    def count():
        model.count += 1

    def allowed():
        return model.count >= 0

    def describe(state, is_initial):
        described = {"initial": is_initial, "parallel": state["parallel"]}
        described["on"] = {
            event: [{"target": target} | ({"cond": allowed} if guarded else {})]
            for event, target, guarded in state["on"]
        }
        described |= {"enter": count} if state["counts"] else {}
        children = enumerate(state["children"])
        states = {
            child["name"]: describe(child, index == 0 and not state["parallel"])
            for index, child in children
        }
        return described | ({"states": states} if states else {})

    machine = create_machine_class_from_definition(
        "Chart", describe(chart, True)["states"], validate_trap_states=False
    )()
    return (
        lambda event: (machine.send(event), machine.configuration_values),
        lambda: leaves_among(chart, machine.configuration_values),
        lambda: model.count,
    )


def xstate_statemachine(chart):
    from xstate_statemachine import MachineLogic, SyncInterpreter, create_machine

    def count(interpreter, context, event, action):
        context["count"] += 1

    def describe(state):
        described = {"entry": ["count"] * state["counts"]}
        described["on"] = {
            event: {"target": target} | ({"guard": "allowed"} if guarded else {})
            for event, target, guarded in state["on"]
        }
        if state["children"]:
            described["states"] = {child["name"]: describe(child) for child in state["children"]}
            described |= (
                {"type": "parallel"}
                if state["parallel"]
                else {"initial": state["children"][0]["name"]}
            )
        return described

    logic = MachineLogic(
        {"count": count}, {"allowed": lambda context, event: context["count"] >= 0}
    )
    machine = create_machine(
        describe(chart) | {"id": "chart", "context": {"count": 0}}, logic=logic
    )
    interpreter = SyncInterpreter(machine).start()
    return (
        lambda event: (interpreter.send(event), interpreter.current_state_ids),
        lambda: [name.rpartition(".")[2] for name in interpreter.current_state_ids],
        lambda: interpreter.context["count"],
    )


def dict_table(chart):
    """The floor: every configuration flattened into one table beforehand."""
    states = {state["name"]: (state, path) for state, path in walk(chart)}

    def enter(state):
        children = state["children"] if state["parallel"] else state["children"][:1]
        below = [enter(child) for child in children]
        leaves = [leaf for found, _ in below for leaf in found] or [state["name"]]
        return leaves, state["counts"] + sum(count for _, count in below)

    def move(leaf, event):
        ways = (way for name in reversed(states[leaf][1]) for way in states[name][0]["on"])
        way = next((way for way in ways if way[0] == event), None)
        return (*enter(states[way[1]][0]), way[2]) if way else ([leaf], 0, False)

    def row(leaves, event):
        found, counts, guards = zip(*(move(leaf, event) for leaf in leaves), strict=True)
        return tuple(itertools.chain(*found)), sum(counts), any(guards)

    model, table = SimpleNamespace(count=0, state=tuple(enter(chart)[0])), {}
    events = {way[0] for state, _ in states.values() for way in state["on"]}
    waiting = [model.state]
    while waiting:
        if (leaves := waiting.pop()) not in table:
            table[leaves] = {event: row(leaves, event) for event in events}
            waiting += [target for target, _, _ in table[leaves].values()]

    def send(event):
        target, count, guarded = table[model.state][event]
        if not guarded or model.count >= 0:
            model.state = target
            model.count += count
        return model.state

    return send, lambda: model.state, lambda: model.count
