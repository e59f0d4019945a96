"""Runs the examples in the README and in docs/. docs/architecture.md says how they are written."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import statemachine
from statemachine.definition.loader import load_text
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w+)(?: file=(\S+))?\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_page(name):
    return (ROOT / "docs" / name).read_text()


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
        assert "Traceback" not in done.stdout, f"{command}\n{done.stdout}"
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


def anchors_of(markdown):
    """The ids that GitHub and the site give to the headings."""
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", markdown), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", BLOCK.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target.read_text())):
            broken.append(link)
    return broken


@each_page
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_file_or_heading_is_broken(tmp_path):
    (tmp_path / "other.md").write_text("## What's `meta`?\n\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    good, bad = ["#top", "other.md#whats-meta"], ["#gone", "gone.md", "other.md#comment"]
    page.write_text("# Top\n" + " ".join(f"[text]({link})" for link in good + bad))
    assert broken_links(page) == bad


@pytest.mark.parametrize(
    ("contents", "entry"),
    [("README.md", "(docs/{})"), ("docs/index.md", "({})"), ("mkdocs.yml", " docs/{}\n")],
)
def test_each_table_of_contents_lists_every_page(contents, entry):
    text = (ROOT / contents).read_text()
    others = [page.name for page in PAGES[1:] if page != ROOT / contents]
    assert [name for name in others if entry.format(name) not in text] == []


def test_the_api_page_has_exactly_the_supported_names():
    rows = re.findall(r"^\| `(statemachine\S*)` \|(.+)", read_page("engine.md"), flags=re.MULTILINE)
    supported = {f"statemachine.{name}" for name in statemachine.__all__} | {
        f"{module}.{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)
    }
    assert set(re.findall(r"^::: (\S+)", read_page("api.md"), flags=re.MULTILINE)) == supported


def test_the_example_of_a_provider_is_under_thirty_lines():
    example = BLOCK.search(read_page("providers.md"))[4]
    assert "def run(" in example
    assert len(example.splitlines()) < 30
