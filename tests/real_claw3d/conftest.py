import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    return Path(os.environ["CLAW3D"]).expanduser().resolve()
