"""Platforms on which pygraphviz has no wheel, or the output is not UTF-8."""

import os
import subprocess
import sys

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging import tags
from packaging.requirements import Requirement

from statemachine.diagram import files
from statemachine.errors import DiagramError
from tests.support import ROOT


@pytest.mark.parametrize(
    ("platform", "machine", "included"),
    [
        ("manylinux_2_28_x86_64", "x86_64", True),
        ("macosx_14_0_arm64", "arm64", True),
        ("win_amd64", "AMD64", True),
        ("win_arm64", "ARM64", False),
        ("musllinux_1_2_x86_64", "x86_64", False),
    ],
)
def test_pygraphviz_is_required_only_where_it_has_a_wheel(monkeypatch, platform, machine, included):
    monkeypatch.setattr(tags, "platform_tags", lambda: [platform])
    listed = map(Requirement, ProjectMetadata(str(ROOT), PluginManager()).core.dependencies)
    names = [
        r.name for r in listed if not r.marker or r.marker.evaluate({"platform_machine": machine})
    ]
    assert ("pygraphviz" in names, "transitions" in names) == (included, True)


@pytest.fixture
def programs(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def test_without_pygraphviz_the_systems_dot_draws(programs):
    (programs / "dot").write_text('#!/bin/sh\nread -r source; echo "$1 $source"\n')
    (programs / "dot").chmod(0o755)
    assert files.render_all(["digraph a {}", "digraph b {}"], "svg") == [
        b"-Tsvg digraph a {}\n",
        b"-Tsvg digraph b {}\n",
    ]


@pytest.mark.usefixtures("programs")
def test_without_any_graphviz_the_error_says_what_to_install():
    with pytest.raises(DiagramError, match="install it so that `dot` is on PATH"):
        files.render("digraph {}", "svg")


def test_glyphs_do_not_crash_a_cp1252_pipe():
    sample = ROOT / "definitions" / "samples" / "office.jsonl"
    program = f"from statemachine.cli.app import main; main(['run', 'office', {str(sample)!r}])"
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert "alice  ? idle" in done.stdout.decode("cp1252")
