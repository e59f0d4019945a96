"""Lets pytest collect scenario files. It loads in every project, so the rest waits until needed."""

from pathlib import Path

import pytest

from statemachine.analysis.scenarios.finding import is_scenario_file


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "statemachine_loader",
        "MODULE:FUNCTION that loads a scenario file's machine, given its name or path",
        default="statemachine:load",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_scenario_file(file_path):
        return None
    from statemachine.analysis.scenarios.collecting import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)
