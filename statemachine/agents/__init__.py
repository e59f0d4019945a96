"""What the shipped machines need beyond their YAML.

Start with `registry.py`, which ties each kind of machine to its functions and routes. The office
has `routing.py`, `bulletin.py`, `appearance.py` and `office_routes.py`. Attention and delegation
have a package each.
"""
