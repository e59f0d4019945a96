"""One Markdown page on which to approve a change, with its pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from statemachine.analysis.diff.backtest import Backtest
from statemachine.analysis.diff.cards import CardChange
from statemachine.analysis.diff.changes import Change, by_section
from statemachine.analysis.diff.charts import rule_name
from statemachine.analysis.diff.checks import Check, Checks
from statemachine.analysis.diff.comparison import Comparison
from statemachine.analysis.diff.drawing import marked_parts
from statemachine.definition.loader import family_functions
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.chart import stacked
from statemachine.diagram.files import render_all, write_files
from statemachine.diagram.markdown import bullets, code, document, fenced, prose, section, table
from statemachine.simulation.wording import either

# A pull request's comment holds 65,536 characters, so long lists are cut and counted.
_MOST_FAILURES = 5
_MOST_WAYS = 12
_PLURALS = {"holds": "hold", "passes": "pass"}
_NOT_SEEN = "**not seen to lead there**"
_ABOUT_CHANGES = "A line with `-` is the old version, and a line with `+` is the new one."
_ABOUT_CARDS = (
    "These are found by running both versions on sample events, so a rare way out may be missing."
    " A changed condition is listed above, and shows here only where it opens or closes a way."
)


@dataclass
class Review:
    comparison: Comparison
    checks: Checks
    backtest: Backtest | None = None
    # What the edit would do to a store's agents now: a sentence, and then a list.
    preview: Sequence[str] = ()
    # The page's pictures as DOT, by the file that each becomes.
    _sources: dict[Path, str] = field(default_factory=dict, init=False)

    def write(self, page: Path, names: tuple[str, str]) -> None:
        """The pictures go beside the page, in a folder named after it."""
        folder = page.with_name(f"{page.stem}-pictures")
        text = document(self._blocks(names, folder))
        stale = (*folder.glob("change.svg"), *folder.glob("card-*.svg"))
        pictures = dict(zip(self._sources, render_all(self._sources.values(), "svg"), strict=True))
        write_files({page: text.encode(), **pictures}, stale)

    def _blocks(self, names: tuple[str, str], folder: Path) -> Iterator[str]:
        yield f"# Review of {prose(self.comparison.new.name)}"
        yield f"From {code(names[0])} to {code(names[1])}."
        yield bullets(self._summary())
        if changes := self.comparison.changes:
            yield from ("## What changed", _ABOUT_CHANGES, *_changes(changes))
            if parts := marked_parts(self.comparison):
                yield self._picture(folder, "change", "The changes on the chart", stacked(parts))
        yield section("New warnings", fenced(map(str, self.checks.warnings)))
        yield from _checks("Properties", self.checks.properties, "holds")
        yield from _checks("Scenarios", self.checks.scenarios, "passes")
        if untested := bullets(map(code, self._untested())):
            yield from ("No scenario takes these new or changed transitions:", untested)
        if cards := self.comparison.cards:
            yield from ("## Ways out, before and after", _ABOUT_CARDS)
            for number, card in enumerate(sorted(cards, key=lambda it: not it.ways), 1):
                yield from self._card(card, f"card-{number}", folder)
        yield section("Stored agents", fenced(self.preview))
        if result := self.backtest:
            yield from ("## Back-test", " ".join((result.verdict(), *result.notes)))
            yield from (
                table(head, (map(prose, it) for it in rows)) for head, *rows in result.tables()
            )

    def _picture(self, folder: Path, name: str, description: str, source: str) -> str:
        self._sources[folder / f"{name}.svg"] = source
        return f"![{description}]({quote(folder.name)}/{name}.svg)"

    def _summary(self) -> Iterator[str]:
        changes, cards = self.comparison.changes, self.comparison.cards
        yield f"**Changes in meaning:** {len(changes) or 'none'}."
        if changes:
            names = ", ".join(code(card.name) for card in cards if card.ways)
            yield f"**States whose ways out change:** {names or 'none was found'}."
        yield f"**Properties:** {_tally(self.checks.properties, 'holds')}."
        if names := self._changed("Properties"):
            yield f"**Rewritten properties**, which may now promise less: {names}."
        if names := self._changed("Commands"):
            yield f"**Changed commands**, in their fields or in who may give them: {names}."
        yield f"**Scenarios:** {_tally(self.checks.scenarios, 'passes')}."
        functions = family_functions(self.comparison.new)
        if unbound := [name for name, function in functions.items() if not function]:
            names = either(map(code, unbound), "and")
            yield f"**Not run:** whatever calls {names}. To run it, give `--functions FILE.py`."
        if self.checks.warnings:
            yield f"**New warnings:** {len(self.checks.warnings)}."
        if self.preview:
            yield f"**Stored agents:** {prose(self.preview[0].removesuffix(':'))}."
        if self.backtest:
            yield f"**Back-test:** {self.backtest.verdict()}"

    def _changed(self, section: str) -> str:
        changed = (it for it in self.comparison.changes if it.verb == "changed")
        return ", ".join(code(it.subject) for it in changed if it.section == section)

    def _untested(self) -> list[str]:
        new, marks = self.comparison.new, self.comparison.marks.transitions
        return [
            rule_name(new, item)
            for item in new.transitions.values()
            if marks.get(item.id) in ("added", "changed")
            if self.checks.scenarios and item.id in self.checks.untaken
        ]

    def _card(self, change: CardChange, name: str, folder: Path) -> Iterator[str]:
        status = " (new)" if not change.before else "" if change.after else " (removed)"
        yield f"### {prose(change.name)}{status}"
        rows = (
            (
                either(map(code, causes)),
                prose(target),
                *(prose(it) if it else _NOT_SEEN for it in sides),
            )
            for causes, target, *sides in change.ways[:_MOST_WAYS]
        )
        yield table(("On", "To", "Before", "After"), rows)
        if len(change.ways) > _MOST_WAYS:
            yield f"The cards show {len(change.ways) - _MOST_WAYS} more differences."
        signed = (*(f"- {it}" for it in change.lost), *(f"+ {it}" for it in change.gained))
        fold = "<details><summary>The card, before and after</summary>"
        # Beside a change to the ways out, the card's other sentences mostly repeat it.
        sentences = fenced(signed, "diff")
        yield from (fold, sentences) if change.ways else (sentences, fold)
        old, new = self.comparison.old_as_loaded, self.comparison.new
        versions = ("before", old, change.before), ("after", new, change.after)
        for side, definition, card in versions:
            if card:
                yield f"{side.capitalize()}:"
                yield self._picture(folder, f"{name}-{side}", side, card_dot(definition, card))
        yield "</details>"


def _changes(changes: Iterable[Change]) -> Iterator[str]:
    for heading, group in by_section(changes):
        yield f"### {heading}"
        for change in group:
            where = change.place and f" ({prose(Path(change.place.file).name)}:{change.place.line})"
            yield f"**{change.verb.capitalize()}** {code(change.subject)}{where or ''}"
            yield change.description and f"> {prose(change.description)}"
            details = [" ".join(detail.split()) for detail in change.details]
            yield fenced((it if it[0] in "+-" else f"  {it}" for it in details), "diff")


def _tally(checks: Sequence[Check], good: str) -> str:
    if not checks:
        return "there are none"
    bad = [check for check in checks if check.after != good]
    bad.sort(key=lambda check: check.after != "fails")
    worse = [f"{code(it.name)} {_change_of(it)}" for it in bad if it.before != it.after]
    parts = worse[:_MOST_FAILURES]
    if len(worse) > _MOST_FAILURES:
        parts.append(f"and {len(worse) - _MOST_FAILURES} more")
    if len(bad) > len(worse):
        parts.append(f"{len(bad) - len(worse)} did not before either")
    tally = f"{len(checks) - len(bad)} of {len(checks)} {_PLURALS[good]}"
    return "; ".join([tally, *parts])


def _change_of(check: Check) -> str:
    if check.after == "partial":
        return "is partial: no fault was found, but it is not proved"
    return "**now fails**" if check.after == "fails" else f"is now **{check.after}**"


def _checks(heading: str, checks: Sequence[Check], good: str) -> Iterator[str]:
    """Those that went wrong or came right. The ones that changed come first."""
    faultless = {good, "partial", ""}
    notable = [it for it in checks if not {it.before, it.after} <= faultless]
    notable.sort(key=lambda check: (check.before == check.after, check.after != "fails"))
    rows = ((prose(it.name), it.before or "—", it.after) for it in notable)
    yield section(heading, table(("Name", "Before", "After"), rows))
    for check in [it for it in notable if it.after == "fails"][:_MOST_FAILURES]:
        yield from (f"**{prose(check.name)}**", fenced(check.details))
