"""Puts a definition in force in a store, carrying its agents across."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from statemachine.definition.loader import family_functions
from statemachine.definition.model import Definition
from statemachine.definition.parameters import differences
from statemachine.errors import InputError, StepError, StoreError
from statemachine.kernel.advance import advance, deliver_mail
from statemachine.kernel.agents import Agents, AgentStep, Progress
from statemachine.kernel.migration import EDIT_EVENT, Migration, MisfitError, carried_message
from statemachine.kernel.state import NEVER, AgentState
from statemachine.kernel.step import Kernel
from statemachine.kernel.tasks import invocations
from statemachine.runtime import log
from statemachine.runtime.commits import Commits
from statemachine.runtime.leases import WORKER, Lease, Leases, is_here, live_leases
from statemachine.runtime.reader import read_store
from statemachine.runtime.stores import Location
from statemachine.runtime.stores.formats import FORMAT
from statemachine.runtime.stores.sql import SqlStore
from statemachine.runtime.transaction import Transaction

_LOOK_AGAIN_SECONDS = 0.1


@dataclass
class Effect:
    """What an edit does to stored agents."""

    # The version of the definition that the store holds.
    version: str = ""
    agents: int = 0
    # The public state before and after, for each agent that gets a snapshot. A new one had none.
    changes: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    # How many times each task is invoked. Only `preview` counts them.
    tasks: Counter[str] = field(default_factory=Counter)
    # How many agents have each trouble.
    misfits: Counter[str] = field(default_factory=Counter)

    def troubles(self) -> list[str]:
        return [
            f"{count:,} agent{'s' * (count != 1)} {what}"
            for what, count in self.misfits.most_common()
        ]


def open_with(commits: Commits, leases: Leases | None, definition: Definition, swap: bool) -> None:
    """Starts an engine on its store. Any upgrade, any edit and its lease are one transaction."""
    store, kernel = commits.store, _compiled(commits, definition)
    store.kernel = kernel
    if not (isinstance(store, SqlStore) and leases):
        return
    version = store.version()
    if store.is_read_only:
        store.refresh()
        return
    if version == definition.version:
        store.kernels[version] = kernel
    elif not swap:
        others = _still_alive(store)
        # A worker with this same machine may have opened the store meanwhile.
        if others and store.version() != definition.version:
            store.refresh()
            raise _in_use(store, definition)
    is_changing = version != definition.version or store.format() < FORMAT
    with commits.transaction(exclusive=is_changing) as transaction:
        old = transaction.writer.kernel
        is_edit = is_changing and (old is None or old.definition.version != definition.version)
        if is_edit:
            if not swap and live_leases(store, WORKER, transaction.writer):
                raise _in_use(store, definition)
            _put_in_force(transaction, kernel)
        elif is_changing:
            transaction.writer.set_kernel(kernel)
        if store.shared:
            leases.announce(transaction.writer, WORKER)
    if old and is_edit:
        log.definition_changed(old.definition, definition, by_another_worker=False)


def swap(commits: Commits, definition: Definition) -> None:
    """Puts a definition in force, or raises and leaves everything as it was."""
    bindings = commits.store.bindings.copy()
    try:
        kernel = _compiled(commits, definition)
        with commits.transaction(exclusive=True) as transaction:
            old = commits.store.kernel.definition
            _put_in_force(transaction, kernel)
    except BaseException:
        commits.store.bindings = bindings
        raise
    log.definition_changed(old, definition, by_another_worker=False)


def preview(location: Location, definition: Definition, now: int) -> Effect:
    """The effect of an edit on a store, with nothing written."""
    bound = {name: item for name, item in family_functions(definition).items() if item}
    with read_store(location, functions=bound) as reader:
        states = reader._read()
        effect, old = Effect(reader.definition.version), reader._store.kernel
    new = Kernel(definition)
    migrations, unedited = Migrations(old, new), _fire_under_old_rules(old, states, now)
    carried, steps = _carry(migrations, states, unedited, now, effect)
    if effect.misfits:
        return effect
    # Deferred events and calendars' changes follow the edit, as timers of no length.
    following = advance(Agents(new, carried), None, now)
    for step in (*steps, *following.steps):
        agent, state = step.agent, step.state
        is_new = Kernel.of(state) is new.locate(agent).kernel
        if is_new and step.has_snapshot and state.last_snapshot.event != EDIT_EVENT:
            shown = states[agent].view.shows if agent in states else None
            effect.changes[agent] = shown, state.view.shows
    for agent, state in (carried | following.states).items():
        known = invocations(unedited.states[agent]) if agent in unedited.states else []
        keys = {(it.invoke, it.serial) for it in known}
        effect.tasks.update(
            it.task for it in invocations(state) if (it.invoke, it.serial) not in keys
        )
    return effect


def _compiled(commits: Commits, definition: Definition) -> Kernel:
    functions = family_functions(definition)
    if unbound := sorted(name for name, function in functions.items() if not function):
        raise InputError(
            "the machine needs Python functions that were not supplied:"
            f" {', '.join(unbound)}; pass them to load(…, functions={{…}}), or give --functions"
        )
    commits.store.bindings |= {name: item for name, item in functions.items() if item}
    return Kernel(definition)


def _still_alive(store: SqlStore) -> list[Lease]:
    """Waits until some other worker has renewed its lease, or all of theirs have run out."""
    first = others = live_leases(store, WORKER)
    while others and set(others) <= set(first) and not any(is_here(it.holder) for it in others):
        time.sleep(_LOOK_AGAIN_SECONDS)
        others = live_leases(store, WORKER)
    return others


def _in_use(store: SqlStore, definition: Definition) -> StoreError:
    return StoreError(
        f"{store.name}: another engine has it open, and {definition.file} would change its rules:"
        f" {differences(store.kernel.definition, definition)}. To join it, give the same machine"
        " and parameters. To switch every worker to this one, use"
        " Engine(…, swap=True) or 'serve --swap'. To only read, use read_store(…)"
    )


def _put_in_force(transaction: Transaction, new: Kernel) -> None:
    writer = transaction.writer
    if old := writer.kernel:
        effect, migrations, pages = Effect(), Migrations(old, new), writer.everyone()
        if old.sends_mail or new.sends_mail:
            # The edit may make any agent send to any other.
            pages = iter([{agent: state for page in pages for agent, state in page.items()}])
        for page in pages:
            unedited = _fire_under_old_rules(old, page, transaction.now)
            states, steps = _carry(migrations, page, unedited, transaction.now, effect)
            if not effect.misfits:
                transaction.stage(states, steps)
                transaction.flush()
        if effect.misfits:
            raise StoreError(
                f"the stored agents do not fit {new.definition.file}, so nothing was changed:\n  "
                + "\n  ".join(effect.troubles())
                + "\nIn the new machine, list what was renamed or removed under 'renamed' or"
                " 'removed'."
            )
    writer.set_kernel(new)


class Migrations:
    """Finds each agent's migration, which for a child is that of the invoked machine."""

    def __init__(self, old: Kernel, new: Kernel) -> None:
        if old.definition.name != new.definition.name:
            held, given = old.definition.name, new.definition.name
            raise StoreError(
                f"the store holds the machine '{held}', not '{given}';"
                " use a separate store for each machine"
            )
        self.old, self.new, self._between = old, new, cache(Migration)

    def of(self, agent: str) -> Migration:
        old = self.old.locate(agent)
        with suppress(InputError):
            new = self.new.locate(agent)
            if (old.parent, old.kernel.definition.name) == (new.parent, new.kernel.definition.name):
                return self._between(old.kernel, new.kernel)
        if old.invoke is None:
            raise MisfitError("whose name would now be that of a child; remove them first")
        changed = "is gone, or has another machine or 'for_each'"
        raise MisfitError(f"invoked as '{old.invoke.id}', which {changed}; remove them first")


def _carry(
    migrations: Migrations,
    stored: Mapping[str, AgentState],
    unedited: Progress,
    now: int,
    effect: Effect,
) -> tuple[dict[str, AgentState], list[AgentStep]]:
    """Gives the agents' states under the new definition, and the steps that led there."""
    states, edits, timers = {}, [], unedited.steps
    for agent, old in unedited.states.items():
        effect.agents += 1
        before, at = stored.get(agent, old), old.now if old.deadline <= max(now, old.now) else now
        try:
            migration = migrations.of(agent)
            # The stored state must fit too, so that a refusal matches what `status` shows.
            judged = migration.carry(before, at if old is before else before.now)
            state = states[agent] = judged if old is before else migration.carry(old, at)
            state.pending = tuple(
                carried_message(it, agent, migrations.old, migrations.new) for it in state.pending
            )
        except MisfitError as error:
            effect.misfits.update(error.args)
        except StepError as error:
            effect.misfits[f"for whom {error}"] += 1
        else:
            if state.seq != old.seq or state.outputs or state.mail:
                edits.append(AgentStep(agent, state, state.seq != old.seq))
            if judged.seq != before.seq:
                effect.changes[agent] = before.view.shows, judged.view.shows
    if migrations.new.sends_mail and not effect.misfits:
        try:
            progress = deliver_mail(Agents(migrations.new, states), edits)
            return states | progress.states, timers + progress.steps
        except StepError as error:
            effect.misfits[f"for whom {error}"] += 1
    return states, timers + edits


def _fire_under_old_rules(kernel: Kernel, stored: Mapping[str, AgentState], now: int) -> Progress:
    """A timer that the old rules cannot run stays due, since the edit may be what mends it."""
    agents, steps = Agents(kernel, stored), list[AgentStep]()
    for _, agent in sorted((s.deadline, a) for a, s in stored.items() if s.deadline <= now):
        due = Agents(kernel, {agent: agents.states[agent]}, agents)
        progress = advance(due, None, now, NEVER)
        if failed := [step.state.now for step in progress.steps if step.error]:
            progress = advance(due, None, min(failed) - 1, NEVER)
        agents.update(progress.states)
        steps += progress.steps
    return Progress(steps, agents.states)
