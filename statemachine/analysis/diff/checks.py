"""Runs the scenarios, the properties and the warnings on both versions, to compare them."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.linter import lint
from statemachine.analysis.scenarios.reading import read_scenarios
from statemachine.analysis.scenarios.running import Runner
from statemachine.analysis.verify import report, verifier
from statemachine.definition.model import Definition, Transition
from statemachine.errors import DefinitionError

_MAX_STEPS, _RANDOM_RUNS = 1_000_000, 200


class Check(NamedTuple):
    """One scenario or property: its verdict on each version, and what went wrong on the new one."""

    name: str
    before: str
    after: str
    details: list[str]


class ScenarioChecks(NamedTuple):
    checks: list[Check]
    # The ids of the new version's transitions that some scenario takes.
    taken: set[int]


def check_scenarios(old: Definition, new: Definition, files: Iterable[Path]) -> ScenarioChecks:
    """Each version may have a copy of a scenario. It counts once if the two copies agree."""
    runner, taken = Runner(), set[int]()
    checks: dict[tuple[str, str, str], Check] = {}
    for file in files:
        before = _played(runner, file, old, set())
        for name, details in _played(runner, file, new, taken).items():
            was = "passes" if before.get(name) == [] else "fails"
            check = Check(name, was, "fails" if details else "passes", details)
            checks.setdefault(check[:3], check)
    return ScenarioChecks(list(checks.values()), taken)


def _played(
    runner: Runner, file: Path, definition: Definition, taken: set[int]
) -> dict[str, list[str]]:
    """Each scenario's failure, which is empty if it passes."""
    try:
        scenarios = read_scenarios(file, lambda _: definition, definition.file)
    except DefinitionError as error:
        return {file.name: [str(problem) for problem in error.problems]}
    results = {scenario.name: runner.run(scenario) for scenario in scenarios}
    taken.update(*(result.taken for result in results.values()))
    return {name: result.lines() for name, result in results.items()}


def check_properties(
    old: Definition, new: Definition, progress: Callable[[Callable[[], str]], None]
) -> list[Check]:
    """To save time, the old version is verified only for what may be false of the new one."""

    def verdicts(definition: Definition, names: list[str]) -> dict[str, tuple[str, list[str]]]:
        proof = verifier.verify(
            definition, names, max_steps=_MAX_STEPS, runs=_RANDOM_RUNS, progress=progress
        )
        return {
            report.name_of(it): (it.outcome, list(report.verdict_lines(proof, it)))
            for it in report.by_property(proof)
        }

    after = verdicts(new, [])
    doubted = [name for name, (outcome, _) in after.items() if outcome not in ("holds", "partial")]
    before = verdicts(old, doubted) if doubted else {}
    checks = [
        Check(name, before[name][0] if name in before else "", outcome, lines)
        for name, (outcome, lines) in after.items()
    ]
    return checks + [Check(name, "", "removed", []) for name in old.properties if name not in after]


def changed_children(
    old: Definition, new: Definition
) -> Iterator[tuple[str, Definition, Definition]]:
    """The invoked machines that differ, each after the ids that lead to it, as in `panel.`."""
    earlier = dict(old.family())
    for prefix, machine in new.family():
        if prefix and prefix in earlier and earlier[prefix].digest != machine.digest:
            yield prefix, earlier[prefix], machine


def named(prefix: str, checks: Iterable[Check]) -> list[Check]:
    return [check._replace(name=f"{prefix.rstrip('.')} / {check.name}") for check in checks]


def new_warnings(old: Definition, new: Definition) -> list[Finding]:
    """Each old warning accounts for only one of the new version's."""
    known, found = Counter(map(_identity, lint(old))), []
    for warning in lint(new):
        known[_identity(warning)] -= 1
        if known[_identity(warning)] < 0:
            found.append(warning)
    return found


def _identity(warning: Finding) -> Hashable:
    """Its words and its state, without line numbers and files, which any edit may change."""
    sources = (owner.source for owner in warning.owners if isinstance(owner, Transition))
    return re.sub(r"\blines? \d.*? (?=always|can both)", "", warning.message), *sources
