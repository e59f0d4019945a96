"""YAML to a checked, frozen `Definition`. Start with `model.py`, and then `loader.py`.

A file goes through `yaml/` (a tree with positions), `variants/` (`extends`), and `checking/`, which
types each expression with `expressions/`. `ops.py` lists the operators, and `values.py` checks the
data that crosses the boundary.
"""
