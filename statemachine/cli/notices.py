"""The options of `serve` that name receivers of notices, and `statemachine notices`."""

import json
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from statemachine.cli.console import AsJson, complain, printable, require_extra, usage
from statemachine.cli.store import StoreOption, commits_on, opened_store
from statemachine.errors import ConflictError, InputError, quoted, suggestion
from statemachine.integrations.sources import secret
from statemachine.times import parse_duration

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.integrations.notices.outbox import Entry
    from statemachine.integrations.notices.receiver import Receiver
    from statemachine.runtime.engine import Engine


def _option(metavar: str, about: str, variable: str | None = None) -> object:
    return typer.Option(metavar=metavar, help=about, envvar=variable, rich_help_panel="Notices")


Webhooks = Annotated[
    list[str] | None,
    _option(
        "[NAME=]URL",
        "Send each of the machine's outputs to this URL, as a signed POST. With a name, it keeps"
        " its place if the URL changes. Can be repeated.",
        "STATEMACHINE_WEBHOOK_URL",
    ),
]
Notify = Annotated[
    list[str] | None,
    _option(
        "[NAME=]APPRISE_URL",
        "Send a message to this Apprise address (Slack, email and others) when an agent"
        " needs a person. Can be repeated.",
        "STATEMACHINE_NOTIFY_URL",
    ),
]
NotifyAfter = Annotated[
    str, _option("DURATION", "Notify only if the agent still needs a person after this long.")
]
NotifyFinished = Annotated[
    bool,
    typer.Option(
        "--notify-finished",
        help="With --notify, also tell of a turn that finishes and is not followed by another.",
        rich_help_panel="Notices",
    ),
]


def read_receivers(
    definition: "Definition",
    webhooks: list[str] | None,
    notify: list[str] | None,
    delay: str,
    tells_turns: bool = False,
) -> "list[Receiver]":
    """Checks the options. Nothing is sent or stored yet."""
    receivers: list[Receiver] = []
    with usage("--notify-after"):
        wait = parse_duration(delay)
    for url in dict.fromkeys(map(str.strip, webhooks or ())):
        require_extra("--webhook", "notices", "standardwebhooks")
        from statemachine.integrations.notices.webhook import SECRET_VARIABLE, Webhook

        with usage("--webhook"):
            receivers.append(Webhook(url, secret(SECRET_VARIABLE)))
    for url in dict.fromkeys(map(str.strip, notify or ())):
        require_extra("--notify", "notices", "apprise")
        from statemachine.integrations.notices.notifier import NEEDED, Notifier

        with usage("--notify"):
            if NEEDED not in definition.outputs:
                raise InputError(
                    f"the machine '{definition.name}' has no output {NEEDED}, so it would never"
                    " notify you; declare and emit that output, or use --webhook"
                )
            receivers.append(Notifier(url, wait, tells_turns=tells_turns))
    with usage("--notify-finished"):
        from statemachine.agents.registry import family_name

        if tells_turns and not notify:
            raise InputError("give --notify too, to say where the notices go")
        if tells_turns and family_name(definition) != "office":
            raise InputError(f"only an office has turns, and '{definition.name}' is not one")
    names = [receiver.name for receiver in receivers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise typer.BadParameter(f"two receivers have the name {twice[0]}")
    return receivers


def start_receivers(receivers: "list[Receiver]", engine: "Engine", stack: ExitStack) -> None:
    from statemachine.integrations.notices.outbox import KINDS

    for receiver in receivers:
        stack.enter_context(receiver.running(engine, complain))
    if names := [receiver.name for receiver in receivers]:
        complain(f"Sending notices to {', '.join(names)}")
    # A flag may be left out by mistake, or be another worker's, so nothing is removed unasked.
    for name in engine.consumers():
        if name.startswith(KINDS) and name not in names:
            complain(
                f"The store keeps unread history for {name}, which is not given here. If it is"
                f" gone for good, run: statemachine prune --store STORE --consumer {name}"
            )


def _ids(about: str) -> object:
    return typer.Option(metavar="ID", help=f"{about} Give a receiver's name for all of its own.")


def notices(
    store: StoreOption,
    resend: Annotated[list[str] | None, _ids("Send this set-aside message again.")] = None,
    drop: Annotated[list[str] | None, _ids("Delete this set-aside message.")] = None,
    resume: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Turn on a webhook that turned itself off with 410."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the notices that are waiting or set aside, or send them again.

    A webhook's message is set aside if the receiver keeps refusing it. Only
    'serve' knows the URLs, so it does the sending: at once if it is running,
    and otherwise when it next starts.

    Examples:
      statemachine notices --store office.db
      statemachine notices --store office.db --resend webhook-billing
    """
    from statemachine.integrations.notices.outbox import (
        OFF,
        entries,
        receivers_in,
        replacement,
        unread_outputs,
    )
    from statemachine.runtime.reader import StoreReader
    from statemachine.runtime.sending import save_checkpoint

    with opened_store(store) as opened:
        reader = StoreReader(opened)
        found = {name: entries(reader, name) for name in receivers_in(reader)}
        if not (resend or drop or resume):
            _list(found, {name: unread_outputs(reader, name) for name in found}, as_json=as_json)
            return
        changes = [(*it, it[2]._replace(due=0)) for it in _set_aside(found, resend or [])]
        dropped = _set_aside(found, drop or [])
        for name in resume or ():
            if not (off := found.get(name, {}).get(OFF)):
                raise InputError(f"no receiver {quoted(name)} is off{suggestion(name, found)}")
            # A receiver is off only for the URL that answered 410.
            changes.append((name, OFF, off, off._replace(content=off.content | {"url": ""})))
        commits = commits_on(opened)
        for change in (*changes, *((*it, None) for it in dropped)):
            # If a worker has changed the entry meanwhile, its change stands.
            with suppress(ConflictError):
                commits.run(partial(save_checkpoint, replacement(*change)))
    resumed = len(resume or ())
    print(f"{len(changes) - resumed} to send again, {len(dropped)} deleted, {resumed} turned on")


def _set_aside(
    found: "dict[str, dict[str, Entry]]", wanted: list[str]
) -> "list[tuple[str, str, Entry]]":
    """The receiver, key and entry of each message that an id or a receiver's name picks."""
    aside = [
        (name, key, entry)
        for name, outbox in found.items()
        for key, entry in outbox.items()
        if entry.due is None and "body" in entry.content
    ]
    for word in wanted:
        if not any(word in (name, key) for name, key, _ in aside):
            raise InputError(f"no message is set aside under {quoted(word)}")
    return [(name, key, entry) for name, key, entry in aside if name in wanted or key in wanted]


def _list(found: "dict[str, dict[str, Entry]]", unread: dict[str, int], *, as_json: bool) -> None:
    from statemachine.analysis.wording import counted

    lines = [_described(name, *item) for name, outbox in found.items() for item in outbox.items()]
    for name, count in unread.items():
        if count:
            problem = f"it has yet to take {counted(count, 'output')} from the step log"
            behind = {"receiver": name, "id": None, "status": "behind", "problem": problem}
            lines.append(behind | {"message": None})
    for line in lines:
        message = line["message"]
        about = f"{message['type']} of {message['data']['agent']}" if message else None
        words = (line["receiver"], line["status"], line["id"], about, line["problem"])
        print(json.dumps(line) if as_json else printable("  ".join(filter(None, words))))
    if not lines and not as_json:
        print("No notice is waiting or set aside")


def _described(receiver: str, key: str, entry: "Entry") -> dict[str, Any]:
    content = entry.content
    if is_switch := "url" in content:
        status = "off" if content["url"] else "resuming"
    else:
        status = "set aside" if entry.due is None else "waiting"
    return {
        "receiver": receiver,
        "id": None if is_switch else key,
        "status": status,
        "problem": entry.problem,
        "message": json.loads(content.get("body", "null")),
    }
