from itertools import product

from statemachine.analysis.symbolic.bdd import FALSE, TRUE, Table, if_else


def test_if_else_gives_the_same_node_as_its_formula():
    a, b, c = map(Table().atom, range(3))
    conditions = [TRUE, FALSE, a, ~b, c, a & b, b | ~c, a & ~c | ~a & b]
    for test, then, otherwise in product(conditions, repeat=3):
        assert if_else(test, then, otherwise) is (test & then | ~test & otherwise)
