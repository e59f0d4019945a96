"""A definition, and optionally a snapshot, to DOT and SVG."""
