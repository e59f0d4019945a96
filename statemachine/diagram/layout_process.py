"""Run as a child process: DOT sources on stdin, their drawings on stdout, both as JSON lists.

Graphviz can abort, and writes warnings straight to stderr, so it never runs in a host's process.
"""

import base64
import json
import sys

import pygraphviz


def main() -> None:
    drawings = []
    for source in json.load(sys.stdin):
        graph = pygraphviz.AGraph(string=source)
        if sys.argv[1] == "png":
            graph.graph_attr.update(dpi="120", size="80,80")
        drawings.append(base64.b64encode(graph.draw(format=sys.argv[1], prog="dot")).decode())
    json.dump(drawings, sys.stdout)


if __name__ == "__main__":
    main()
