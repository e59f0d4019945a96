"""Writes a machine's page and its pictures, and touches no file that it did not write."""

import re
from collections.abc import Sequence
from pathlib import Path

from statemachine.definition.model import Definition
from statemachine.diagram.files import render, render_all, write_files
from statemachine.diagram.frames import Layout
from statemachine.diagram.page import MARKER, Page
from statemachine.errors import DiagramError
from statemachine.records import Snapshot

_MOST_FRAMES = 500
_PICTURE = r"\]\({}(overview\.svg|(?:parts|cards|states|timeline)/[\w.-]+\.svg)\)"


def write_page(
    definition: Definition,
    output: Path,
    snapshots: Sequence[Snapshot] = (),
    *,
    each_state: bool = False,
) -> None:
    """A README.md has its pictures beside it. Any other page has a folder named after it."""
    earlier = output.read_text(encoding="utf-8", errors="replace") if output.exists() else ""
    if earlier.strip() and MARKER not in earlier:
        raise DiagramError(
            f"{output} was not written by this command, so it is left alone; choose another name"
        )
    if len(snapshots) > _MOST_FRAMES:
        raise DiagramError(f"a page takes up to {_MOST_FRAMES} snapshots; use `run --diagrams`")
    is_readme = output.name.lower() == "readme.md"
    prefix = "" if is_readme else re.sub(r"\W", "-", output.stem) + "/"
    page = Page(definition, prefix, snapshots, each_state=each_state)
    folder, ours = output.parent / prefix, set(re.findall(_PICTURE.format(prefix), earlier))
    for name in (*page.sources, *page.frames):
        if name not in ours and (folder / name).exists():
            raise DiagramError(f"{folder / name} is in the way; remove it or choose another folder")
    pictures = dict(zip(page.sources, render_all(page.sources.values(), "svg"), strict=True))
    if page.frames:
        layout = Layout(definition, render(page.whole_chart, "svg").decode())
        for name, snapshot in page.frames.items():
            pictures[name] = layout.frame(definition, snapshot).encode()
    # The page goes first, so that it lists whatever an interrupted run leaves.
    contents = {output: page.text.encode()} | {folder / name: it for name, it in pictures.items()}
    write_files(contents, stale=(folder / name for name in ours))
