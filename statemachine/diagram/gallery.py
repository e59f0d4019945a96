"""A folder with an SVG for each snapshot, and a page to step through them."""

import html
import re
from pathlib import Path
from typing import Self

from statemachine.definition.model import Definition
from statemachine.diagram.cards import UNKNOWN_CARD
from statemachine.diagram.frames import Layout, card_of, heading, layout_of
from statemachine.diagram.labels import with_glyph
from statemachine.errors import DiagramError
from statemachine.records import Snapshot, trace_of
from statemachine.simulation.wording import shortened

_PAGE = Path(__file__).with_name("gallery.html")
VIEWER = Path(__file__).with_name("viewer.js")
_ROW = re.compile(r'<a href="(\d{6,}-[\w-]*\.svg)"')
_FOLLOW = re.compile(r'data-follow="([^"]*)"')
_OURS = '<nav aria-label="Snapshots">'


def _frame_name(number: int, snapshot: Snapshot) -> str:
    words = (
        re.sub(r"[^A-Za-z0-9_-]+", "_", word)[:40] for word in (snapshot.agent, snapshot.state)
    )
    return f"{number:06d}-{'-'.join(words)}.svg"


def _earlier_frames(index: Path) -> list[str]:
    earlier = index.read_text(encoding="utf-8", errors="replace") if index.exists() else _OURS
    if _OURS not in earlier:
        raise DiagramError(f"{index} is not a timeline, so it is left alone; choose another folder")
    return _ROW.findall(earlier)


class Gallery:
    """It writes as it goes, so that a long replay takes no more memory than a short one."""

    def __init__(self, definition: Definition, folder: Path, *, cards: bool = False) -> None:
        self._folder, self._cards = folder, cards
        earlier = _earlier_frames(folder / "index.html")
        # A machine that cannot be drawn fails here, before any file is touched.
        layout_of(definition, UNKNOWN_CARD if cards else None)
        page = _PAGE.read_text(encoding="utf-8").replace("$machine", html.escape(definition.name))
        page = page.replace("/* viewer */", VIEWER.read_text(encoding="utf-8"))
        head, self._foot = page.split("<!-- rows -->\n")
        folder.mkdir(parents=True, exist_ok=True)
        for name in earlier:
            (folder / name).unlink(missing_ok=True)
        self._page = (folder / "index.html").open("w", encoding="utf-8")
        self._page.write(head)
        # The engine would swallow an error from `add`, its subscriber, so `__exit__` raises it.
        self._error: OSError | DiagramError | None = None
        # The page holds the first frame of each layout, by which its viewer measures the rest.
        self._samples: dict[Layout, str] = {}
        self.count = 0

    def add(self, snapshot: Snapshot, definition: Definition) -> None:
        """A child's snapshot comes with its own machine."""
        self.count += 1
        name, state = _frame_name(self.count, snapshot), with_glyph(definition, snapshot.state)
        at = snapshot.updated_at.isoformat(" ", "milliseconds").removesuffix("+00:00")
        details = " · ".join(
            filter(None, (at, snapshot.event, shortened(snapshot.note or "", 200)))
        )
        agent, state, reason, details = map(
            html.escape, (snapshot.agent, state, snapshot.reason, details)
        )
        try:
            layout = layout_of(definition, card_of(definition, snapshot) if self._cards else None)
            frame = layout.frame(definition, snapshot)
            self._samples.setdefault(layout, frame)
            sample, active = [*self._samples].index(layout), "".join(_FOLLOW.findall(frame)[:1])
            rows = heading(definition, snapshot, trace_of(snapshot))
            words = "&#10;".join(html.escape(shortened(row, 300)) for row in rows)
            (self._folder / name).write_text(frame, encoding="utf-8")
            self._page.write(
                f'<a href="{name}" data-agent="{agent}" data-sample="{sample}"'
                f' data-active="{active}" data-heading="{words}">'
                f"{agent} <b>{state}</b> {reason} <small>{details}</small></a>\n"
            )
        except (OSError, DiagramError) as error:
            self._error = error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        samples = "".join(self._samples.values())
        with self._page:
            self._page.write(self._foot.replace("<!-- samples -->", samples))
        if self._error:
            raise self._error
