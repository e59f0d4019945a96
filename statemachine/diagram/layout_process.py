"""Run as a child process: it answers each line of JSON on stdin with a drawing, in base 64.

Graphviz can abort, and writes warnings straight to stderr, so it never runs in a host's process.
"""

import base64
import json
import sys

import pygraphviz


def main() -> None:
    for line in sys.stdin:
        source, kind, attributes = json.loads(line)
        graph = pygraphviz.AGraph(string=source)
        graph.graph_attr.update(attributes)
        drawing = graph.draw(format=kind, prog=graph.graph_attr.get("layout") or "dot")
        print(base64.b64encode(drawing).decode(), flush=True)


if __name__ == "__main__":
    main()
