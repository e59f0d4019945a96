"""Runs the scenarios, the properties and the warnings on both versions, to compare them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from statemachine.analysis.lint.finding import Finding
from statemachine.analysis.lint.linter import lint
from statemachine.analysis.scenarios.finding import scenario_files_at, scenarios_of
from statemachine.analysis.scenarios.reading import read_scenarios
from statemachine.analysis.scenarios.running import Runner, TransitionCoverage
from statemachine.analysis.verify.report import by_property, verdict_lines
from statemachine.analysis.verify.verdicts import name_of
from statemachine.analysis.verify.verifier import Progress, verify
from statemachine.definition.model import Definition, Transition
from statemachine.errors import DefinitionError

_MAX_STEPS, _RANDOM_RUNS = 1_000_000, 200


class Check(NamedTuple):
    """One scenario or property: its verdict on each version, and what went wrong on the new one."""

    name: str
    before: str
    after: str
    details: list[str]


class Checks:
    """For a machine, and for each machine that it invokes and that differs between the versions."""

    def __init__(
        self, old: Definition, new: Definition, paths: Sequence[str], progress: Progress
    ) -> None:
        """`paths` name the scenarios to run, in place of those of the two versions."""
        runner = Runner()
        self.scenarios = _scenarios(old, new, paths, runner)
        # The ids of the new version's transitions that no scenario takes.
        self.untaken = runner.coverage.get(new.digest, TransitionCoverage(new)).missed.keys()
        self.properties = _properties(old, new, progress)
        self.warnings = _new_warnings(old, new)
        earlier = dict(old.family())
        for prefix, after in new.family():
            if prefix and (before := earlier.get(prefix)) and before.digest != after.digest:
                self.scenarios += _named(prefix, _scenarios(before, after, (), runner))
                self.properties += _named(prefix, _properties(before, after, progress))
                self.warnings += _new_warnings(before, after)


def _scenarios(
    old: Definition, new: Definition, paths: Sequence[str], runner: Runner
) -> list[Check]:
    """Each version may have a copy of a scenario. It counts once if the two copies agree."""
    files = map(scenario_files_at, paths) if paths else map(scenarios_of, (new.file, old.file))
    checks: dict[tuple[str, str, str], Check] = {}
    for file in dict.fromkeys(chain.from_iterable(files)):
        before = _played(runner, file, old)
        for name, details in _played(runner, file, new).items():
            was = "passes" if before.get(name) == [] else "fails"
            check = Check(name, was, "fails" if details else "passes", details)
            checks.setdefault(check[:3], check)
    return list(checks.values())


def _played(runner: Runner, file: Path, definition: Definition) -> dict[str, list[str]]:
    """Each scenario's failure, which is empty if it passes."""
    try:
        scenarios = read_scenarios(file, lambda _: definition, definition.file)
    except DefinitionError as error:
        return {file.name: [str(problem) for problem in error.problems]}
    return {scenario.name: runner.run(scenario).lines() for scenario in scenarios}


def _properties(old: Definition, new: Definition, progress: Progress) -> list[Check]:
    """To save time, the old version is verified only for what may be false of the new one."""

    def verdicts(definition: Definition, names: list[str]) -> dict[str, tuple[str, list[str]]]:
        proof = verify(
            definition, names, max_steps=_MAX_STEPS, runs=_RANDOM_RUNS, progress=progress
        )
        return {
            name_of(it): (it.outcome, list(verdict_lines(proof, it))) for it in by_property(proof)
        }

    after = verdicts(new, [])
    doubted = [name for name, (outcome, _) in after.items() if outcome not in ("holds", "partial")]
    before = verdicts(old, doubted) if doubted else {}
    checks = [
        Check(name, before[name][0] if name in before else "", outcome, lines)
        for name, (outcome, lines) in after.items()
    ]
    return checks + [Check(name, "", "removed", []) for name in old.properties if name not in after]


def _named(prefix: str, checks: Iterable[Check]) -> list[Check]:
    return [check._replace(name=f"{prefix.rstrip('.')} / {check.name}") for check in checks]


def _new_warnings(old: Definition, new: Definition) -> list[Finding]:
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
