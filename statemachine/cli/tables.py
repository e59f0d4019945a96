"""Rows of text as columns for a terminal."""

from collections.abc import Iterable

from statemachine.cli.console import printable


def print_table(table: Iterable[Iterable[str]]) -> None:
    cells = [list(map(printable, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print()
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
