"""The built wheel holds all that the main job needs."""

import subprocess
import sys
import zipfile

from tests.support import ROOT


def test_the_wheel_runs_away_from_the_checkout(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    sample = "statemachine/definitions/samples/office.jsonl"
    program = (
        "import statemachine.cli.app as app; print(app.__file__);"
        f"app.main(['run', 'office', '{sample}', '--diagrams', 'out'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith(str(tmp_path))
    assert (tmp_path / "out" / "000014-alice-idle.svg").exists()
    assert (tmp_path / "statemachine/integrations/claw3d/addon/route/route.ts").exists()
    assert not (tmp_path / "tests").exists()
