"""Markdown in which a designer's text stays text. A page is a sequence of blocks."""

import re
from collections.abc import Iterable

from statemachine.simulation.wording import plain


def document(blocks: Iterable[str]) -> str:
    """An empty block is left out. A table, a list or a fence with nothing in it is empty."""
    return "\n\n".join(filter(None, blocks)) + "\n"


def prose(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", plain(text))


def code(text: str) -> str:
    text = plain(text).replace("`", "'").replace("|", "\\|")
    return f"`{text}`" if text else ""


def section(heading: str, *blocks: str) -> str:
    """It is empty unless its last block has something in it."""
    return "\n\n".join((f"## {heading}", *blocks)) if blocks[-1] else ""


def table(columns: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (columns, *rows))
    return "\n".join((head, "|---" * len(columns) + "|", *body)) if body else ""


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def fenced(lines: Iterable[str], language: str = "text") -> str:
    """With a fence that nothing in it can close."""
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}{language}\n{text}\n{fence}"
