"""The orchestrator's tools. Each takes the model's arguments, and gives JSON data."""

import os
from collections.abc import Callable

from statemachine.agents.delegation import Packet
from statemachine.agents.routing import route
from statemachine.errors import InputError, StoreError
from statemachine.integrations.fields import Json, mapping, text, texts
from statemachine.integrations.hermes.board.database import board_path
from statemachine.integrations.hermes.board.handoffs import Handoffs
from statemachine.integrations.hermes.kanban import default_key, task_body
from statemachine.integrations.hermes.machines import delegation_machine
from statemachine.integrations.hermes.plugin.writer import open_office
from statemachine.runtime.clocks import ManualClock
from statemachine.runtime.engine import Engine
from statemachine.runtime.reader import read_store

_ROLES_VARIABLE = "STATEMACHINE_ROLES"
_ADVICE = {
    "orchestrator": "Do it yourself.",
    "role_card": "Answer as that role yourself, and end with a role_output.",
    "delegate_task": "Make the call below. An interruption loses the child.",
    "kanban": "Make the call below.",
    "live_profile": "Give the prompt below to the profile: hermes -p NAME chat -Q -q PROMPT",
}


def choose_mode(args: Json) -> Json:
    role = text(args.get("role")) or text(mapping(args.get("packet")).get("role"))
    is_live = _is_live(role)
    request = {key: value for key, value in args.items() if key != "assignee"}
    request |= {} if is_live is None else {"role_is_live": is_live}
    with Engine(delegation_machine(), clock=ManualClock()) as engine:
        outputs = engine.send("task", "task.requested", request).outputs
        snapshot = engine.snapshot("task")
    mode, on_board = snapshot.meta["mode"], snapshot.meta["on_board"]
    chosen: Json = {"mode": mode, "on_board": on_board}
    if is_live is False and (on_board or args.get("role_memory")):
        chosen["warning"] = (
            f"{role} is a role card, with no memory of its own. On the board, its assignee must"
            " be a profile that exists."
        )
    if not on_board and mode in ("orchestrator", "role_card"):
        return chosen | {"next": _ADVICE[mode]}
    if not outputs:
        return chosen | {"next": f"{snapshot.note}. Call again with a full packet."}
    try:
        packet = Packet.read(args.get("packet"))
        assignee = text(args.get("assignee")) or packet.role
        handover = _handover(mode, args["title"], packet, assignee, on_board=on_board)
    except InputError as error:
        return chosen | {"next": f"In the packet, {error}. Call again with a full packet."}
    return chosen | {"next": _ADVICE["kanban" if on_board else mode]} | handover


def _is_live(role: str) -> bool | None:
    """What the role's own machine says. None if the host keeps none for it."""
    if not (role and (location := os.environ.get(_ROLES_VARIABLE, "").strip())):
        return None
    with read_store(location) as reader:
        held = reader.definition
    if "need.observed" not in held.events:
        raise StoreError(f"{_ROLES_VARIABLE} holds the machine '{held.name}', and not roles")
    with Engine(held, store=location) as engine:
        live = {item.agent.casefold(): item.meta.get("live") for item in engine.snapshots()}
    return live.get(role.strip().casefold())


def _handover(mode: str, title: str, packet: Packet, assignee: str, *, on_board: bool) -> Json:
    if on_board:
        body = task_body(packet)
        key = default_key(title, body, assignee)
        arguments = {"title": title, "assignee": assignee, "body": body, "idempotency_key": key}
        return {"tool": "kanban_create", "arguments": arguments}
    if mode == "delegate_task":
        arguments = {
            "goal": packet.goal,
            "context": packet.to_markdown(machine=delegation_machine()),
        }
        return {"tool": "delegate_task", "arguments": arguments}
    return {"profile": assignee, "prompt": packet.to_markdown(machine=delegation_machine())}


def routing(args: Json) -> Json:
    with open_office() as engine:
        return route(engine).to_dict()


def brief(args: Json) -> Json:
    tasks, outputs = (_listed(args.get(key)) for key in ("task_ids", "outputs"))
    handoffs = Handoffs()
    if tasks or not outputs:
        handoffs.add_board(board_path(text(args.get("board"))), texts(tasks))
    for position, output in enumerate(outputs, 1):
        handoffs.add(f"output {position}", output)
    if not handoffs.envelopes:
        raise InputError("; ".join(handoffs.faults))
    return handoffs.brief().to_dict()


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


TOOLS: dict[str, Callable[[Json], Json]] = {
    f"statemachine_{tool.__name__}": tool for tool in (choose_mode, routing, brief)
}
