"""Runs the examples in the README and in docs/. docs/architecture.md says how they are written."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from statemachine.definition.loader import load_text
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w+)(?: file=(\S+))?\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_console(text):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for example in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {command}"],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PATH": path},
        )
        status = re.fullmatch(r"\[exit status (\d+)]", shown[-1]) if shown else None
        shown = shown[:-1] if status else shown
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{done.stdout}"
        for line in shown:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            assert re.search(pattern, done.stdout), f"{command}\nlacks: {line}\n{done.stdout}"


@each_page
def test_the_examples_work(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "definitions", tmp_path / "definitions")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for _, language, file, indented in BLOCK.findall(page.read_text()):
        text = textwrap.dedent(indented)
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif language == "yaml" and text.startswith("machine:"):
            load_text(text, page.name)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)  # noqa: S102
        elif language == "console":
            run_console(text)


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()
    ] == []


def test_the_example_of_a_provider_is_under_thirty_lines():
    example = BLOCK.search((ROOT / "docs" / "providers.md").read_text())[4]
    assert "def run(" in example
    assert len(example.splitlines()) < 30
