"""A machine as a Markdown page: its chart, its public moves and cards, and then every rule."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from statemachine.definition.model import Definition, Record, State, Transition
from statemachine.diagram import labels
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.cards import Card, Target, Way
from statemachine.diagram.causes import Causes
from statemachine.diagram.chart import chart_parts, stacked
from statemachine.diagram.files import render, render_all, write_files
from statemachine.diagram.focus import covering, focus_dot
from statemachine.diagram.frames import Layout
from statemachine.diagram.markdown import bullets, code, document, prose, section, table
from statemachine.diagram.renderer import Renderer
from statemachine.diagram.surveyed import cards_of, causes_of
from statemachine.diagram.timers import Timings
from statemachine.errors import DiagramError
from statemachine.records import Snapshot
from statemachine.simulation.wording import either

MARKER = "<!-- Written by `statemachine diagram`. Edit the machine, and run that again. -->"
_MOST_FRAMES = 500
_PICTURE = r"\]\({}(overview\.svg|(?:parts|cards|states|timeline)/[\w.-]+\.svg)\)"
_ABOUT_CHART = (
    "The chart has every transition. An arrow leads with what causes it, in bold: any one of these"
    " is enough, if the guard after *when* holds. An arrow from a group's border applies in every"
    " state of the group. Where the machine names no event, the causes were found by running it on"
    " sample events, as the cards were. So each can really happen, but a rare one may be missing."
)
_ABOUT_CARDS = (
    "A card gives the ways out of one public state, with timers dashed. A time is counted from the"
    " latest start of its timer, which may be before the state began. Of"
    " several targets, the first is the most direct. After *if* come the machine's own tests, made"
    " once the event has changed its memory. The chart explains the names in these tests."
)


def write_page(
    definition: Definition,
    output: Path,
    snapshots: Sequence[Snapshot] = (),
    *,
    each_state: bool = False,
) -> None:
    """Writes the page and its pictures, and replaces no file that it did not write.

    A README.md has its pictures beside it. Any other page has a folder named after it.
    """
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


class Page:
    """`text` links to the pictures in `sources`, as DOT, and in `frames`, with `prefix` before."""

    def __init__(
        self,
        definition: Definition,
        prefix: str = "",
        snapshots: Sequence[Snapshot] = (),
        *,
        each_state: bool = False,
    ) -> None:
        self._definition, self._prefix, self._each_state = definition, prefix, each_state
        self._causes = causes_of(definition)
        self.sources: dict[str, str] = {}
        self._taken: set[str] = set()
        self.frames: dict[str, Snapshot] = {}
        heading = MARKER, f"# {prose(definition.name)}", prose(definition.description)
        columns = ("Chart", "Time", "Event", "Shows", "Reason", "Note")
        timeline = section("A worked timeline", table(columns, map(self._frame_row, snapshots)))
        self.text = document([*heading, *self._chart(), *self._cards(), *self._rules(), timeline])

    def _link(self, folder: str, name: str, source: str) -> str:
        """Adds a picture, under a file name that is unique even where case is ignored."""
        path = f"{folder}{_slug(name)[:80]}"
        while path.lower() in self._taken:
            path += "-"
        self._taken.add(path.lower())
        self.sources[f"{path}.svg"] = source
        return f"{self._prefix}{path}.svg"

    def _chart(self) -> Iterator[str]:
        with Renderer() as renderer:
            parts = chart_parts(self._definition, self._causes, renderer)
        # Frames are drawn on the whole chart, which the page shows in parts.
        self.whole_chart = stacked(parts)
        overview = self._link("", "overview", stacked([it for it in parts if not it.is_detail]))
        yield from ("## Chart", _ABOUT_CHART, f"![The chart]({overview})")
        for part in parts:
            if part.is_detail:
                name, title = part.title.removeprefix("Inside "), prose(part.title)
                link = self._link("parts/", name, stacked([part]))
                yield from (f"### {title}", f"![{title}]({link})")

    def _cards(self) -> Iterator[str]:
        cards = cards_of(self._definition).values()
        columns = ("From", "Meaning", "On a timer", "On an event")
        yield section("Public moves", table(columns, map(_summary_row, cards)))
        yield from ("## Cards", _ABOUT_CARDS)
        for card in cards:
            name = prose(card.name)
            link = self._link("cards/", card.name, card_dot(self._definition, card))
            yield from (f"### {name}", f"![The card of {name}]({link})", _card_table(card))
            yield bullets(map(prose, (*card.notes, *card.outputs)))

    def _rules(self) -> Iterator[str]:
        definition = self._definition
        states = (it for it in definition.states.values() if it.path and not it.is_history)
        columns: tuple[str, ...] = ("State", "Inside", "Meaning", "Can be hidden by")
        yield section("States", table(columns, map(self._state_row, states)))
        moves = (
            it for it in definition.transitions.values() if it.kind != "initial" or not it.source
        )
        columns = ("From", "To", "As written", "Caused by", "Reason", "Does")
        rows = (_move_row(definition, move, self._causes) for move in moves)
        yield section("Transitions", table(columns, rows))
        for heading, entries in (
            ("Commands that are refused", definition.refuse),
            ("Events that are ignored", definition.ignore),
            ("What each event does before any move", definition.record),
        ):
            rows = (_record_row(definition, entry) for entry in entries)
            yield section(heading, table(("On", "If", "Does", "Remark"), rows))
        columns = ("Timer", "Action", "On", "If", "Remark")
        yield section("Timers", table(columns, _timer_rows(definition)))
        lets = (
            (code(name), code(term.text), prose(definition.let_descriptions.get(name, "")))
            for name, term in definition.lets.items()
        )
        yield section("Named expressions", table(("Name", "Code", "Means"), lets))
        reasons = ((code(name), prose(meaning)) for name, meaning in definition.reasons.items())
        yield section("Reasons", table(("Reason", "Means"), reasons))
        params = ((code(it.name), code(labels.default(it))) for it in definition.params.values())
        yield section("Parameters", table(("Name", "Value"), params))

    def _state_row(self, state: State) -> tuple[str, ...]:
        definition = self._definition
        label = definition.label(state.path)
        if self._each_state:
            link = self._link("states/", label, focus_dot(definition, state, self._causes))
            label = f"[{label}]({link})"
        overlay = f"an overlay; {labels.coverage(definition, state)}"
        inside = (
            overlay if state.parent is None else state.parent and definition.label(state.parent)
        )
        hidden_by = ", ".join(overlay.name for overlay in covering(definition, state))
        return label, inside, prose(labels.meaning(definition, state)), hidden_by

    def _frame_row(self, snapshot: Snapshot) -> tuple[str, ...]:
        path = f"timeline/{snapshot.seq:02d}-{_slug(snapshot.state)[:80]}.svg"
        self.frames[path] = snapshot
        return (
            f"[{snapshot.seq}]({self._prefix}{path})",
            snapshot.updated_at.time().isoformat("seconds"),
            code(snapshot.event or "start"),
            prose(snapshot.state + (f", over {snapshot.beneath}" if snapshot.beneath else "")),
            code(snapshot.reason),
            prose(snapshot.note or ""),
        )


def _slug(name: str) -> str:
    return re.sub(r"\W", "-", name)


def _summary_row(card: Card) -> tuple[str, ...]:
    timed = (
        f"{either(target.name for target in way.targets)} after"
        f" {either(dict.fromkeys(timing.duration for timing in way.deadlines))}"
        for way in card.ways
        if way.timers
    )
    events: dict[str, list[str]] = {}
    for way in card.ways:
        if way.events:
            for target in way.targets:
                events.setdefault(target.name, []).extend(way.events)
    targets: dict[tuple[str, ...], list[str]] = {}
    for name, causes in events.items():
        targets.setdefault(tuple(causes), []).append(name)
    caused = (
        f"{prose(either(names))} on {either(map(code, causes))}"
        for causes, names in targets.items()
    )
    link = f"[{prose(card.name)}](#{_slug(card.name).lower()})"
    return link, prose(card.meaning), "<br>".join(map(prose, timed)) or "none", "<br>".join(caused)


def _card_table(card: Card) -> str:
    rows = (
        (
            "(the same)" if index else _trigger_cell(way),
            _target_cell(target),
            either(map(code, target.reasons)),
            prose(target.outputs),
            prose(" → ".join(target.example)),
        )
        for way in card.ways
        for index, target in enumerate(way.targets)
    )
    return table(("Way out", "Leads to", "Reason", "Outputs", "For example, from the start"), rows)


def _target_cell(target: Target) -> str:
    heading = ", ".join(filter(None, (target.name, target.condition)))
    return "<br>".join(prose(part) for part in (heading, target.remark) if part)


def _trigger_cell(way: Way) -> str:
    timers = (
        f"**After {prose(timing.duration)}.** {prose(timing.sentences)}" for timing in way.deadlines
    )
    parts = (either(map(code, way.events)), *timers, *map(prose, way.remarks))
    return "<br>".join(filter(None, parts))


def _timer_rows(definition: Definition) -> Iterator[tuple[str, ...]]:
    for timing in Timings(definition).every():
        for use in timing.uses:
            action = f"{use.op} for {either(map(str, use.lengths))}" if use.lengths else use.op
            occasions, condition = prose(either(use.occasions)), code(use.condition)
            yield code(timing.name), prose(action), occasions, condition, prose(use.description)


def _record_row(definition: Definition, entry: Record) -> tuple[str, ...]:
    reason = labels.choices(definition, entry.reason)
    usual = f"gives the reason {code(reason)}" if reason else "nothing"
    return (
        either(map(code, entry.on)),
        code(entry.when.text if entry.when else ""),
        "<br>".join(code(labels.actions([action])) for action in entry.do) or usual,
        prose(entry.description),
    )


def _move_row(definition: Definition, transition: Transition, causes: Causes) -> tuple[str, ...]:
    source = definition.label(transition.source) if transition.source else "any state"
    source = {"initial": "(start)", "open": "(closed)"}.get(transition.kind, source)
    targets = ", ".join(map(definition.label, transition.targets))
    reason = transition.reason
    if not reason and transition.targets:
        reason = labels.inherited(definition, transition.targets[0], "reason")
    when = code(labels.condition(transition))
    return (
        source,
        targets or ("(closed)" if transition.kind == "close" else "(stays)"),
        f"{when} {prose(transition.description)}".rstrip(),
        prose(labels.cause_list(causes[transition.id])),
        code(labels.choices(definition, reason)),
        code(labels.actions(transition.do)),
    )
