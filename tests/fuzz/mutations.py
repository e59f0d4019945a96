"""Seeded damage to text and to JSON data."""

import copy
import re

FRAGMENTS = [
    *"{}[]()<>,:'\"\\#&*!|%@`?-.= \t\n\r\0\x1b\x85\u2028é🙂",
    "\n  ",
    ": ",
    "- ",
    "null",
    "true",
    "0",
    "-1",
    "1e999",
    "9" * 30,
    "0s",
    "10m",
    "now",
    "None",
    "event.",
    "not ",
    " and ",
    " if ",
    " else ",
    " in ",
    "{{",
    "*a",
    "&a ",
    "<<: ",
    "\\ud800",
    "\\U99999999",
]
VALUES = [
    None,
    True,
    False,
    0,
    -1,
    2**70,
    1.5,
    1e308,
    "",
    " ",
    "x" * 300,
    "\ud800",
    "\0",
    "*",
    "a.b",
    "{",
    "{x}",
    [],
    {},
    [[]],
    [None],
    {"": {}},
]


def mutate_text(text, chance):
    words = re.findall(r"[\w.]+", text) or ["x"]
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        pieces = chance.choice(
            [list(text), re.split(r"([\w.]+)", text), text.splitlines(True)]
        ) or [""]
        index = chance.randrange(len(pieces))
        new = chance.choice(
            ["", chance.choice(FRAGMENTS), chance.choice(words), chance.choice(pieces)]
        )
        pieces[index] = new + chance.choice(["", pieces[index]])
        text = "".join(pieces)
    return text


def slots(data):
    for key in (
        list(data) if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    ):
        yield data, key
        yield from slots(data[key])


def mutate_data(data, chance):
    data = copy.deepcopy(data)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        if not (found := list(slots(data))):
            break
        (owner, key), (donor, donated) = chance.choice(found), chance.choice(found)
        roll = chance.random()
        if roll < 0.15:
            del owner[key]
        elif roll < 0.3 and isinstance(owner, dict) and isinstance(donated, str):
            owner[donated] = copy.deepcopy(donor[donated])
        elif roll < 0.55 and isinstance(owner[key], str):
            owner[key] = mutate_text(owner[key], chance)
        else:
            owner[key] = copy.deepcopy(donor[donated] if roll < 0.8 else chance.choice(VALUES))
    return data
