"""`statemachine prune`."""

from functools import partial
from typing import Annotated

import typer

from statemachine.cli.console import complain, engine_log, printable, read_age, usage
from statemachine.cli.store import StoreOption, commits_on, opened_store
from statemachine.errors import InputError, UnknownAgentError, quoted, suggestion
from statemachine.times import parse_time


def prune(
    store: StoreOption,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Delete history from before this time.")
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Delete history older than this, such as 30d."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Delete this agent and its history. Can be repeated."),
    ] = None,
    consumer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Delete this consumer, so that history is no longer kept for it. Can be repeated.",
        ),
    ] = None,
) -> None:
    """Delete old history, agents or consumers from a store.

    Give exactly one of --before, --keep, --agent and --consumer. A consumer is
    a named reader of the store, such as a webhook. Old history is kept until
    every consumer has read it.

    Examples:
      statemachine prune --store office.db --keep 30d
      statemachine prune --store office.db --agent alice
    """
    from statemachine.integrations.notices.outbox import receivers_in
    from statemachine.runtime import retention
    from statemachine.runtime.clocks import real_time
    from statemachine.runtime.reader import StoreReader
    from statemachine.runtime.stores.formats import FORMAT
    from statemachine.runtime.stores.step_log import Selection, StepLog

    if sum(map(bool, (before, keep, agent, consumer))) != 1:
        raise typer.BadParameter("give exactly one of --before, --keep, --agent and --consumer")
    with usage("--before or --keep"):
        cut = parse_time(before) if before else real_time() - read_age(keep or "0")
    with opened_store(store) as opened, engine_log(lambda message: None):
        commits = commits_on(opened)
        log = StepLog(opened)
        for name in agent or ():
            if not (opened.existing([name]) or [*log.select(Selection("newest", 0, name, most=1))]):
                raise UnknownAgentError(f"the store has no agent {quoted(name)}")
        receivers = receivers_in(StoreReader(opened))
        for name in set(consumer or ()) - (known := {*log.consumers(), *receivers}):
            raise InputError(f"the store has no consumer {quoted(name)}{suggestion(name, known)}")
        if opened.format() < FORMAT:
            with commits.transaction(exclusive=True):
                complain(f"Upgrading the store to format {FORMAT}")
        for name in agent or consumer or ():
            if agent:
                commits.run(partial(retention.remove_agent, name, False))
            else:
                commits.run(partial(retention.remove_consumer, opened, name))
                if name in receivers:
                    commits.run(partial(retention.remove_checkpoints, f"{name}/"))
            print(f"Removed {printable(name)}")
        if before or keep:
            print(f"Dropped {retention.prune(commits, cut):,} journal lines")
            for name in log.holding_back(cut):
                print(
                    f"Kept the steps that the consumer {quoted(name)} has not read;"
                    " run it, or remove it with --consumer"
                )
