"""Puts a definition in force in a store, carrying its agents across."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from statemachine.definition.loader import load_data
from statemachine.definition.model import Definition
from statemachine.errors import DefinitionError, StepError, StoreError
from statemachine.kernel.migration import Migration, MisfitError
from statemachine.kernel.state import AgentState
from statemachine.kernel.step import Kernel
from statemachine.runtime.steps import Step
from statemachine.runtime.stores.base import Store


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


def stored_definition(store: Store, digest: str | None) -> Definition:
    if digest is None:
        raise StoreError("the store is empty: no machine has run on it")
    try:
        return load_data(store.document(digest), f"<stored definition {digest[:12]}>")
    except DefinitionError as error:
        raise StoreError(
            f"the store's definition cannot be read by this release:\n{error}"
        ) from None


def preview(store: Store, definition: Definition, now: int) -> Effect:
    """The effect of an edit, with nothing written."""
    store.kernel = Kernel(stored_definition(store, store.version()))
    effect = Effect()
    _carry(_migration(store.kernel, Kernel(definition)), store.read().items(), now, effect)
    return effect


def put_in_force(store: Store, old: Kernel | None, new: Kernel, now: int) -> list[Step]:
    """Called in an exclusive transaction. Gives the steps of agents whose view changed."""
    changed: list[Step] = []
    if old is not None:
        store.kernel, effect, migration = old, Effect(), _migration(old, new)
        for page in store.everyone():
            states, steps = _carry(migration, page.items(), now, effect)
            if not effect.misfits:
                store.write(states, steps)
                changed += steps
        if effect.misfits:
            raise StoreError(
                f"the stored agents do not fit {new.definition.file}, so nothing was changed:\n  "
                + "\n  ".join(effect.troubles())
                + "\nDeclare where they go under 'renamed' or 'removed'."
            )
    store.set_definition(new.definition)
    return changed


def _migration(old: Kernel, new: Kernel) -> Migration:
    if old.definition.name != new.definition.name:
        held, given = old.definition.name, new.definition.name
        raise StoreError(
            f"the store holds the machine '{held}', not '{given}'; use one store for each"
        )
    return Migration(old, new)


def _carry(
    migration: Migration, agents: Iterable[tuple[str, AgentState]], now: int, effect: Effect
) -> tuple[dict[str, AgentState], list[Step]]:
    states, steps = {}, []
    for agent, old in agents:
        effect.agents += 1
        try:
            state = states[agent] = migration.carry(old, now)
        except MisfitError as error:
            effect.misfits.update(error.args)
        except StepError as error:
            effect.misfits[f"for whom {error}"] += 1
        else:
            if state.seq != old.seq or state.outputs:
                steps.append(Step(agent, state, state.seq != old.seq))
                effect.changes[old.shown[0], state.shown[0]] += 1
    return states, steps
