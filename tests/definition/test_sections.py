"""Text that is parsed a section at a time must give what it gives when parsed whole."""

import random
from unittest.mock import patch

import pytest

from statemachine.definition.yaml import sections
from statemachine.definition.yaml.document import parse_document
from statemachine.errors import DefinitionError
from tests.fuzz.mutations import mutate_text
from tests.support import ROOT, rounds

STARTER = (ROOT / "definitions" / "starter" / "starter.yaml").read_text("utf-8")


def flattened(node):
    if isinstance(node.value, dict):
        return node.place, [(key, it.key_place, flattened(it)) for key, it in node.value.items()]
    if isinstance(node.value, list):
        return node.place, [*map(flattened, node.value)]
    return node.place, repr(node.value)


def reading(source):
    problems = []
    try:
        return flattened(parse_document(source, "m.yaml", problems)), problems
    except DefinitionError as error:
        return str(error)


def assert_read_as_if_whole(text):
    for source in (text, text.encode()):
        with patch.object(sections, "_LONGEST_REMEMBERED", -1):
            whole = reading(source)
        assert reading(source) == whole, text


@pytest.mark.parametrize(
    "text",
    [
        STARTER,
        "\n# moved down\n" + STARTER.replace("\n", "\r\n"),
        'a: "one\nb: two"\nc: 3\n',
        "{\na: 1,\nb: 2\n}\n",
        "a: &x {k: 1}\nb: *x\na: 2\n",
        "a: |+\n  kept\n\nb:\n- 1\nc:\n",
        "---\na: 1\n...\nb: 2\n",
        "a: 1\n---\nb: 2\n",
        "  a: 1\nb: 2\n",
        "# nothing\n",
        "\ufeffa: é\nb: [é, 1]\n",
        "a: 1\nb: " + "[" * 70 + "]" * 70,
    ],
    ids=range(12),
)
def test_awkward_text(text):
    assert_read_as_if_whole(text)


def test_damaged_text():
    for seed in range(rounds(25, 600)):
        text = mutate_text(STARTER, random.Random(seed)).encode(errors="replace").decode()
        assert_read_as_if_whole(text)


def test_an_edit_leaves_the_other_sections_parsed():
    reading(STARTER.encode())
    with patch.object(sections, "_parse", wraps=sections._parse) as parse:
        reading("# moved down\n" + STARTER)
    assert parse.call_count == 1
