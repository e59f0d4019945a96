"""Imports run one way, and the engine knows no particular machine."""

import ast
import re

from tests.support import ROOT

LAYERS = [
    "limits", "errors", "times", "definition", "kernel", "records", "diagram", "runtime", "review",
    "machines", "agents", "integrations", "editor", "server", "cli",
]  # fmt: skip
PACKAGE = ROOT / "statemachine"


def modules():
    for path in PACKAGE.rglob("*.py"):
        if (layer := path.relative_to(PACKAGE).parts[0].removesuffix(".py")) not in (
            "__init__",
            "__main__",
        ):
            yield path, LAYERS.index(layer)


def imported_layers(path):
    """A name from the package's export list counts as `machines`, the highest that it reaches."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, _, rest in (name.partition(".") for name in names):
            if package == "statemachine":
                layer = rest.partition(".")[0]
                yield layer if layer in LAYERS else "machines"


def test_imports_run_downwards():
    upwards = [
        f"{path.relative_to(ROOT)} imports {layer}"
        for path, level in modules()
        for layer in imported_layers(path)
        if LAYERS.index(layer) > level
    ]
    assert upwards == []


def test_nothing_from_review_down_names_a_shipped_machine():
    particular = re.compile(r"\b(meeting|office|attention|delegation|approval)\b", re.IGNORECASE)
    low = (path for path, level in modules() if level <= LAYERS.index("review"))
    assert [path.name for path in low if particular.search(path.read_text())] == []
