"""The first seeds of each target. `make fuzz` goes on for ten minutes each."""

import random

import pytest

from tests.fuzz.catalogue import SLOW, TARGETS
from tests.support import rounds


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_succeeds_or_gets_a_clear_error(name):
    for seed in range(rounds(4, 8) if TARGETS[name] in SLOW else rounds(20, 100)):
        TARGETS[name](random.Random(seed))
