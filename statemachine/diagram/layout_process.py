"""Run as a child process: DOT sources on stdin, their drawings on stdout, both as JSON lists.

Graphviz can abort, and writes warnings straight to stderr, so it never runs in a host's process.
"""

import base64
import json
import sys

import pygraphviz


def main() -> None:
    kind, *options = sys.argv[1:]
    drawings = []
    for source in json.load(sys.stdin):
        graph = pygraphviz.AGraph(string=source)
        graph.graph_attr.update(option.removeprefix("-G").split("=") for option in options)
        drawings.append(base64.b64encode(graph.draw(format=kind, prog="dot")).decode())
    json.dump(drawings, sys.stdout)


if __name__ == "__main__":
    main()
