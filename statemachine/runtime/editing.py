"""Puts a definition in force in a store, carrying its agents across."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from statemachine.definition.loader import bind, family_functions, load_data
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import DefinitionError, InputError, StepError, StoreError
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.batch import Batch, Change
from statemachine.runtime.messaging import MessagingBatch, batch_for
from statemachine.runtime.stores.base import SETTINGS_KEY, Store


@dataclass
class Effect:
    """What an edit does to stored agents."""

    agents: int = 0
    # How many agents go from one public state to another.
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    # How many agents have each trouble.
    misfits: Counter[str] = field(default_factory=Counter)

    def troubles(self) -> list[str]:
        return [
            f"{count:,} agent{'s' * (count != 1)} {what}"
            for what, count in self.misfits.most_common()
        ]


def stored_definition(
    store: Store, version: str | None, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Definition:
    """Loads a stored definition with its parameters, and binds those `functions` it declares."""
    if version is None:
        raise StoreError("the store is empty: no machine has run on it")
    document, known = dict(store.document(version)), functions or {}
    settings = document.pop(SETTINGS_KEY, {})
    try:
        definition = load_data(document, f"<stored definition {version[:12]}>")
    except DefinitionError as error:
        raise StoreError(
            f"the store's definition cannot be read by this release:\n{error}"
        ) from None
    bound = bind(
        definition, {name: known[name] for name in known.keys() & family_functions(definition)}
    )
    return with_params(bound, settings)


def preview(store: Store, definition: Definition, now: int) -> Effect:
    """The effect of an edit, with nothing written."""
    bindings = {name: item for name, item in family_functions(definition).items() if item}
    old = store.kernel = Kernel(stored_definition(store, store.version(), bindings))
    effect = Effect()
    _carry(_Migrations(old, Kernel(definition)), store.read(), now, effect)
    return effect


def put_in_force(store: Store, old: Kernel | None, new: Kernel, now: int) -> list[Change]:
    """Called in an exclusive transaction. Gives the steps of agents whose view changed."""
    changed: list[Change] = []
    if old is not None:
        store.kernel, effect, migrations = old, Effect(), _Migrations(old, new)
        pages = store.everyone()
        if old.talks or new.talks:
            # The edit may make any agent send to any other.
            pages = iter([{agent: state for page in pages for agent, state in page.items()}])
        for page in pages:
            batch = _carry(migrations, page, now, effect)
            if not effect.misfits:
                store.write(batch.states, batch.changes)
                changed += batch.changes
        if effect.misfits:
            raise StoreError(
                f"the stored agents do not fit {new.definition.file}, so nothing was changed:\n  "
                + "\n  ".join(effect.troubles())
                + "\nIn the new machine, list what was renamed or removed under 'renamed' or"
                " 'removed'."
            )
    store.set_definition(new.definition)
    return changed


class _Migrations:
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
    migrations: _Migrations, states: dict[str, AgentState], now: int, effect: Effect
) -> Batch:
    batch = batch_for(migrations.old, states)
    if isinstance(batch, MessagingBatch):
        # One agent's timers may reach another, so they all fire before any is carried.
        batch.fire(now, drops_failures=False)
    delivered = len(batch.changes)
    _carry_each(migrations, batch, now, effect)
    if migrations.new.talks and not effect.misfits:
        after = MessagingBatch(migrations.new, batch.states)
        after.changes = batch.changes[delivered:]
        try:
            after.deliver()
        except StepError as error:
            effect.misfits[f"for whom {error}"] += 1
        batch.changes[delivered:] = after.changes
    return batch


def _carry_each(migrations: _Migrations, batch: Batch, now: int, effect: Effect) -> None:
    for agent, stored in list(batch.states.items()):
        effect.agents += 1
        # What fell due before the edit happened under the old rules. A timer that they cannot
        # run, as for want of a host function, stays due and fires under the new ones.
        old, at = stored, now
        with suppress(StepError):
            while old.deadline <= max(now, old.now) and not migrations.old.talks:
                old = batch.fire_instant(agent, drops_failures=False)
        if old.deadline <= max(now, old.now):
            at = old.now
        try:
            migration = migrations.of(agent)
            # The stored state must fit too, so that a refusal matches what `status` shows.
            judged = migration.carry(stored, at if old is stored else stored.now)
            state = batch.states[agent] = judged if old is stored else migration.carry(old, at)
        except MisfitError as error:
            effect.misfits.update(error.args)
        except StepError as error:
            effect.misfits[f"for whom {error}"] += 1
        else:
            if state.seq != old.seq or state.outputs or state.mail:
                batch.changes.append(Change(agent, state, state.seq != old.seq))
            if judged.seq != stored.seq:
                effect.changes[stored.shown[0], judged.shown[0]] += 1
