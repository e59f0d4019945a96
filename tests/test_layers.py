"""Imports run one way, and the engine knows no particular machine."""

import ast
import re
from graphlib import TopologicalSorter

from tests.support import ROOT

LAYERS = [
    "limits", "errors", "times", "definition", "kernel", "records", "simulation", "runtime",
    "diagram", "exchange", "analysis", "agents", "integrations", "editor", "server", "cli",
]  # fmt: skip
PACKAGE = ROOT / "statemachine"


def modules():
    for path in PACKAGE.rglob("*.py"):
        if (layer := path.relative_to(PACKAGE).parts[0].removesuffix(".py")) not in (
            "__init__",
            "__main__",
        ):
            yield path, LAYERS.index(layer)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def imported_layers(path):
    """A name from the package's export list counts as `agents`, the highest that it reaches."""
    for package, _, rest in (name.partition(".") for name in imported_names(path)):
        if package == "statemachine":
            layer = rest.partition(".")[0]
            yield layer if layer in LAYERS else "agents"


def test_no_modules_import_one_another_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path, _ in modules()
    }
    graph = {
        module: {
            name if name in paths else name.rpartition(".")[0] for name in imported_names(path)
        }
        for module, path in paths.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(paths)


def test_imports_run_downwards():
    upwards = [
        f"{path.relative_to(ROOT)} imports {layer}"
        for path, level in modules()
        for layer in imported_layers(path)
        if LAYERS.index(layer) > level
    ]
    assert upwards == []


def test_nothing_from_analysis_down_names_a_shipped_machine():
    particular = re.compile(r"\b(meeting|office|attention|delegation|approval)\b", re.IGNORECASE)
    low = (path for path, level in modules() if level <= LAYERS.index("analysis"))
    assert [path.name for path in low if particular.search(path.read_text())] == []
