"""What a designer starts from: the starter, and the schema that their editor reads."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from statemachine.definition.yaml.document import parse_document
from statemachine.definition.yaml.locations import SHIPPED
from tests.support import ROOT
from tests.test_docs import BLOCK

COMMITTED = (SHIPPED / "statemachine.schema.json").read_text()
SCHEMA = json.loads(COMMITTED)
MACHINE = "machine: m\nreasons: [r]\n"


def faults(text):
    document = parse_document(text, "", []).plain()
    return [error.message[:200] for error in Draft7Validator(SCHEMA).iter_errors(document)]


def test_the_committed_schema_is_current(cli):
    assert cli("schema").out == COMMITTED, "run `make schema`"
    Draft7Validator.check_schema(SCHEMA)


def test_every_key_has_a_description():
    shapes = SCHEMA["definitions"].items()
    keys = {
        (name, key): schema for name, shape in shapes for key, schema in shape["properties"].items()
    }
    assert [key for key, schema in keys.items() if not schema["description"]] == []


def test_every_key_of_a_definition_is_in_the_manual():
    pages = ("language", "expressions", "checking", "edits", "variants", "scenarios", "warnings")
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`(?!`)", manual))))
    keys = {key for shape in SCHEMA["definitions"].values() for key in shape["properties"]}
    assert keys - named == set()


@pytest.mark.parametrize("file", sorted(SHIPPED.rglob("*.yaml")), ids=lambda file: file.name)
def test_each_shipped_machine_and_scenario_file_and_the_starter_is_valid(file):
    assert faults(file.read_text()) == []


def test_the_variants_in_the_manual_are_valid():
    blocks = [
        text for page in ROOT.glob("docs/*.md") for *_, text in BLOCK.findall(page.read_text())
    ]
    variants = [text for text in blocks if text.startswith("extends:")]
    assert len(variants) >= 2
    assert [fault for text in variants for fault in faults(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "states: {a: {}}",
        MACHINE + "states: {a: {transitons: []}}",
        MACHINE + "states: {a: {type: paralel}}",
        MACHINE + "states: {a: {transitions: [{drop: x}]}}",
        MACHINE + "record: [{on: x}]",
        "extends: office\nstates: {idle: {transitions: [{chnge: x}]}}",
        "extends: office\ndrop: {state: idle}",
        "machine: m\nscenarios: {One: [{sned: x}]}",
    ],
)
def test_a_wrong_key_is_not_valid(text):
    assert faults(text) != []


class TestNew:
    @pytest.fixture(autouse=True)
    def _in_an_empty_folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def test_the_starter_passes_every_check(self, cli):
        assert cli("new", "my machines/door.yaml").status == 0
        machine = "my machines/door.yaml"
        assert cli("check", "--strict", machine).status == 0
        assert cli("verify", machine, "--runs", "5").status == 0
        assert "door: 7 of 7 transitions taken\n5 passed" in cli("test", "--strict", machine).out
        assert cli("run", machine, "my machines/door.jsonl", "--json").json[0]["machine"] == "door"
        schema = re.search(r"\$schema=(.*)", Path(machine).read_text())[1]
        assert Path("my machines", schema).read_text() == COMMITTED

    @pytest.mark.parametrize("taken", ["door.yaml", "door.scenarios.yaml", "door.jsonl"])
    def test_nothing_is_overwritten(self, cli, taken):
        Path(taken).write_text("mine")
        ran = cli("new", "door")
        assert ran == (1, "", f"nothing was written, since this would overwrite {taken}\n")
        assert {file.name: file.read_text() for file in Path().iterdir()} == {taken: "mine"}

    def test_a_second_machine_shares_the_schema(self, cli):
        cli("new", "door")
        ran = cli("new", "gate")
        assert (ran.status, "schema" in ran.out) == (0, False)

    @pytest.mark.parametrize("name", ["", ".", "..", "a b", "a: b", "3", "null", "x" * 300])
    def test_a_name_that_would_not_load_is_refused(self, cli, name):
        assert (cli("new", name).status, list(Path().iterdir())) == (2, [])
