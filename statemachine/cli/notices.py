"""The options of `serve` that name receivers of notices."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from statemachine.cli.console import complain, require_extra, usage
from statemachine.errors import InputError
from statemachine.integrations.sources import secret
from statemachine.times import parse_duration

if TYPE_CHECKING:
    from statemachine.definition.model import Definition
    from statemachine.integrations.notices.receiver import Receiver
    from statemachine.runtime.engine import Engine


def _option(metavar: str, about: str, variable: str | None = None) -> object:
    return typer.Option(metavar=metavar, help=about, envvar=variable, rich_help_panel="Notices")


Webhooks = Annotated[
    list[str] | None,
    _option(
        "URL",
        "Send each of the machine's outputs to this URL, as a signed POST. Can be repeated.",
        "STATEMACHINE_WEBHOOK_URL",
    ),
]
Notify = Annotated[
    list[str] | None,
    _option(
        "APPRISE_URL",
        "Send a message to this Apprise address (Slack, email and others) when an agent"
        " needs a person. Can be repeated.",
        "STATEMACHINE_NOTIFY_URL",
    ),
]
NotifyAfter = Annotated[
    str, _option("DURATION", "Notify only if the agent still needs a person after this long.")
]


def read_receivers(
    definition: "Definition", webhooks: list[str] | None, notify: list[str] | None, delay: str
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
            receivers.append(Notifier(url, wait))
    return receivers


def start_receivers(receivers: "list[Receiver]", engine: "Engine", stack: ExitStack) -> None:
    for receiver in receivers:
        stack.enter_context(receiver.running(engine, complain))
    if names := [receiver.name for receiver in receivers]:
        complain(f"Sending notices to {', '.join(names)}")
    # A flag may be left out by mistake, or be another worker's, so nothing is removed unasked.
    for name in engine.consumers():
        if name.startswith(("webhook-", "notify-")) and name not in names:
            complain(
                f"The store keeps unread history for {name}, which is not given here. If it is"
                f" gone for good, run: statemachine prune --store STORE --consumer {name}"
            )
