"""What a step asks of other agents. The kernel only writes it down, and `advance` delivers it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from statemachine import limits
from statemachine.errors import quoted
from statemachine.kernel.state import AgentState, Data, Pending

# In the data of a pending event that is for another agent: that agent's name.
ADDRESSEE = "$to"
# What an address starts with if it goes on from the sender's own name.
BELOW = "./"


class Message(NamedTuple):
    """`data` is JSON. The last three kinds go to the sender's parent, and have no `to`."""

    kind: Literal["send", "start", "cancel", "output", "end", "error"]
    to: str = ""
    event: str | None = None
    data: Data | None = None


def post(state: AgentState, *messages: Message) -> None:
    state.mail += messages


def send_to(state: AgentState, to: str, event: str, data: Data) -> None:
    post(state, Message("send", to, event, data))


def addressed(sender: str, to: str) -> str:
    """The name of the agent that this sender means."""
    return f"{sender}/{to.removeprefix(BELOW)}" if to.startswith(BELOW) else to


def child_address(invoke: str, item: str) -> str:
    return f"{BELOW}{invoke}/{item}" if item else f"{BELOW}{invoke}"


def start_children(
    state: AgentState,
    invoke: str,
    members: Iterable[str | int] | None,
    event: str | None,
    data: Callable[[str], Data | None],
) -> list[str]:
    """Gives the member that each child is for. Without `for_each`, that is the empty text."""
    items = [""] if members is None else _items(members)
    post(state, *(Message("start", child_address(invoke, i), event, data(i)) for i in items))
    if not items:
        state.set_timer(Pending(state.now, f" {invoke}", f"done.invoke.{invoke}", {}))
        state.deadline = min(state.deadline, state.now)
    return items


def _items(members: Iterable[str | int]) -> list[str]:
    items = list(dict.fromkeys(item for item in members if isinstance(item, str)))
    if len(items) > limits.CHILDREN:
        raise OverflowError(f"an invoke starts at most {limits.CHILDREN:,} children")
    for item in items:
        if not item or "/" in item:
            raise ValueError(f"{quoted(item)} cannot name a child, since it is empty or has a /")
    return items


def cancel_children(
    state: AgentState,
    invoke: str,
    items: list[str] | None,
    event: str | None,
    data: Callable[[str], Data | None],
) -> None:
    """A state that is left in the step that entered it starts no child at all."""
    running = {child_address(invoke, item): item for item in items or ()}
    mail = state.mail
    unborn = {item.to for item in mail if item.kind == "start" and item.to in running}
    state.mail = tuple(item for item in mail if item.kind != "start" or item.to not in unborn)
    state.cancel_timer(f" {invoke}")
    born = [(to, item) for to, item in running.items() if to not in unborn]
    post(state, *(Message("cancel", to, event, data(item)) for to, item in born))
