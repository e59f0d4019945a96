"""Text that is parsed a section at a time must give what the same bytes give, parsed whole."""

import random

import pytest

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
    ],
    ids=range(10),
)
def test_awkward_text(text):
    assert reading(text) == reading(text) == reading(text.encode())


def test_damaged_text():
    for seed in range(rounds(25, 600)):
        text = mutate_text(STARTER, random.Random(seed)).encode(errors="replace").decode()
        whole = reading(text.encode())
        # A fault in the encoding is placed by bytes or by characters.
        assert reading(text) == whole or "UTF-8" in whole, seed
