"""Scenarios as pytest's items."""

from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pytest

from statemachine.analysis.scenarios.reading import Scenario, read_scenarios
from statemachine.analysis.scenarios.running import Runner
from statemachine.errors import DefinitionError


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        load, runner = resolve_name(self.config.getini("statemachine_loader")), Runner()
        try:
            scenarios = read_scenarios(self.path, load)
        except DefinitionError as error:
            raise self.CollectError(str(error)) from None
        for scenario in scenarios:
            yield ScenarioItem.from_parent(
                self, name=scenario.name, scenario=scenario, runner=runner
            )


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, runner: Runner, **options: Any) -> None:
        super().__init__(**options)
        self._scenario, self._runner = scenario, runner

    def runtest(self) -> None:
        outcome = self._runner.run(self._scenario)
        if outcome.problems:
            pytest.fail("\n".join(outcome.lines()), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._scenario.place.line - 1, self.name
