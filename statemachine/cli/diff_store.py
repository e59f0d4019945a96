"""`statemachine diff --store`: the preview of an edit, and the back-test."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from statemachine.analysis.diff.backtest import Backtest, backtest
from statemachine.analysis.diff.warm_start import LogSummary
from statemachine.analysis.wording import counted
from statemachine.cli.console import complain
from statemachine.cli.store import progress_of
from statemachine.cli.tables import print_table
from statemachine.definition.loader import family_functions
from statemachine.definition.model import Definition
from statemachine.definition.parameters import with_params
from statemachine.errors import InputError
from statemachine.records import Step
from statemachine.runtime.clocks import real_time
from statemachine.runtime.editing import preview
from statemachine.runtime.reader import read_store
from statemachine.times import format_time

Versions = tuple[Definition, Definition]
# A time, or else None and the milliseconds between it and the log's last step.
Bound = tuple[int | None, int]


def with_stored_params(versions: Versions, location: str) -> Versions:
    """Both versions with the parameters that the host has set, which `swap` keeps too."""
    with read_store(location) as reader:
        held = reader.definition
    if held.digest != versions[0].digest:
        complain(
            f"The store does not hold {versions[0].file}. The preview starts from what it holds."
        )
    old, new = (
        with_params(it, {name: held.settings[name] for name in held.settings.keys() & it.params})
        for it in versions
    )
    for name, value in held.settings.items():
        before, after = (it.params.get(name) for it in versions)
        if before and not after:
            complain(f"The host sets '{name}', which is gone; it must stop setting it.")
        elif before and after and before.default != after.default:
            complain(f"The host sets '{name}' to {json.dumps(value)}, which overrides this edit.")
    return old, new


def preview_lines(versions: Versions, location: str) -> tuple[list[str], bool]:
    """What the edit would do to the agents now, and whether the store would refuse it."""
    effect = preview(location, versions[1], real_time())
    store = f"The store, with {counted(effect.agents, 'agent')},"
    if effect.misfits:
        advice = (
            "In the new machine, list what was renamed or removed under 'renamed' or 'removed'."
        )
        troubles = (f"  {trouble}" for trouble in effect.troubles())
        return [f"{store} would refuse the edit:", *troubles, advice], True
    lines = [f"{store} would take the edit:"]
    changes = Counter(effect.changes.values())
    for (before, after), count in changes.most_common():
        if before is None:
            lines.append(f"  {counted(count, 'new agent')} would start, and show {after}")
        elif before == after:
            lines.append(f"  {count:,} would stay {after}, with a new snapshot")
        else:
            lines.append(f"  {count:,} would go {before} → {after}")
    if unchanged := effect.agents - sum(n for (before, _), n in changes.items() if before):
        lines.append(f"  {unchanged:,} would show no change")
    lines += (f"  {n:,} would start the task '{task}'" for task, n in effect.tasks.most_common())
    return lines, False


def run_backtest(versions: Versions, location: str, since: Bound, until: Bound) -> Backtest:
    functions = family_functions(versions[0]) | family_functions(versions[1])
    if unbound := sorted(name for name, function in functions.items() if not function):
        raise InputError(f"a back-test needs {', '.join(unbound)}; give --functions FILE.py")
    bound = {name: function for name, function in functions.items() if function}
    with read_store(location, functions=bound) as reader:
        # A live store moves on, so an agent that starts after this is not taken for a removed one.
        log = LogSummary(_with_progress(reader.journal(), reader.cursor(), "steps read"))
        stored = reader._read()
        if not log.count:
            raise InputError("the store has no steps to replay")
        end = log.last + until[1] if until[0] is None else until[0]
        start = max(log.first, min(end, log.last) - since[1] if since[0] is None else since[0])
        if start > end:
            kept = f"{format_time(log.first)} to {format_time(log.last)}"
            raise InputError(f"the period is empty; the store has steps from {kept}")
        steps = reader.journal(until=min(end, log.last) / 1000)
        shown = _with_progress(steps, log.count, "steps replayed")
        return backtest(versions, stored, log, shown, range(start, end))


def _with_progress(steps: Iterable[Step], total: int, what: str) -> Iterator[Step]:
    with progress_of(what) as progress:
        for done, step in enumerate(steps, 1):
            progress(min(done, total), total)
            yield step


def print_backtest(result: Backtest, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict()))
        return
    print("", f"Back-test of {result.verdict()}", *result.notes, sep="\n")
    for table in result.tables():
        print_table(table)
