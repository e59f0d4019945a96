"""A real Hermes in a home of its own. `make test-hermes` installs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_hermes.mock_model import MockModel
from tests.support import ROOT

BIN = Path(sys.executable).parent


class Hermes:
    def __init__(self, root, model):
        self.root, self.model = root, model
        self.board, self.store = root / "kanban.db", root / "office.db"
        self.url = f"http://127.0.0.1:{model.server_port}/v1"

    def __call__(self, *args):
        command = [BIN / "hermes", *args]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )

    def configure(self, profile=None, **settings):
        home = self.root / "profiles" / profile if profile else self.root
        home.mkdir(parents=True, exist_ok=True)
        model = {"default": "mock-model", "provider": "custom", "base_url": self.url}
        config = {
            "model": model | {"api_key": "mock", "context_length": 200_000},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "platform_toolsets": {"cli": ["delegation", "kanban"]},
            "toolsets": ["kanban"],
            "plugins": {"enabled": ["statemachine"]},
        }
        (home / "config.yaml").write_text(json.dumps(config | settings))


@pytest.fixture
def hermes(tmp_path, monkeypatch):
    # None of the developer's own settings, keys or boards may reach it.
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST", "STATEMACHINE_DEBUG", "COLUMNS"}:
        monkeypatch.delenv(name)
    with MockModel() as model:
        settings = {
            "PATH": f"{BIN}{os.pathsep}{os.defpath}",
            "HOME": tmp_path,
            "LANG": "C.UTF-8",
            "PYTHONPATH": os.pathsep.join(map(str, (Path(__file__).parent / "fence", ROOT))),
            "MOCK_MODEL_PORT": model.server_port,
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(tmp_path)
        hermes = Hermes(tmp_path / ".hermes", model)
        hermes.configure()
        yield hermes
        model.shutdown()
