"""What a scalar reads as, and where it is said to stand."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from statemachine.definition.yaml.document import parse_document
from statemachine.definition.yaml.writing import OneLine, write_yaml
from statemachine.errors import DefinitionError, Place


def read(text):
    return parse_document(text, "m.yaml", [])


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1e+308", 1e308),
        ("5e-324", 5e-324),
        ("1e+999", "1e+999"),
        ("12e345", "12e345"),
        ("{note: str?}", {"note": "str?"}),
        ("\tone\t# a tab may separate", "one"),
        (r'"\ud83d\ude00"', "😀"),
        (r'"\\ud83d"', r"\ud83d"),
        (r"'\ud83d\ude00'", r"\ud83d\ude00"),
        (r"C:\udder\udead", r"C:\udder\udead"),
    ],
)
def test_a_value(written, value):
    assert read(f"key: {written}\n").plain() == {"key": value}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("before", ["é😀", r"\ud83d\ude00", "one\u2028two"])
def test_a_place_counts_the_characters_as_written(before, encoding):
    line = f'b: ["{before}", word]'
    word = read(f"a: é\r\n{line}\r\n".encode(encoding))["b"][1]
    assert word.place == Place("m.yaml", 2, line.index("word") + 1)
    assert word.spelling.raw == "word"


def test_json_is_read_as_json_reads_it():
    data = {"glyph": "😀", "😀": ["a/b", "\\", "\t", 1e300, -1.5e-300, None, True], "k": {}}
    assert read(json.dumps(data)).plain() == data
    assert read(json.dumps(data, indent="\t", ensure_ascii=False)).plain() == data


def test_a_colon_that_ends_text_inside_braces_is_explained():
    with pytest.raises(DefinitionError, match=r"m\.yaml:1:.*quote text that .* ends in :"):
        read("a: {note: Wait:}\n")


@pytest.mark.parametrize("text", ["a: &run.fields {}\n", "on: *\n"])
def test_what_cannot_be_an_anchor_is_explained(text):
    with pytest.raises(DefinitionError, match=r"quote text that starts with .* an anchor has only"):
        read(text)


TEXTS = st.text(" \n\t:#?,[]{}-&*!'\"\\u0189de.+_~é😀\x85\u2028\ufeff", max_size=8)
NUMBERS = st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES)
@example({"on": ["no", "1e5", "007", "1_000", "null", "Wait:", r"\ud83d"]})
def test_what_is_written_reads_back_the_same(value):
    assert read(write_yaml({"key": value})).plain() == {"key": value}
    assert read(write_yaml(OneLine({"key": value}))).plain() == {"key": value}
