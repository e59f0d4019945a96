"""A back-test's results as a sentence and tables, for the terminal and the review page alike."""

from collections.abc import Iterator

from statemachine.analysis.diff.backtest import MEASURES, AgentChange, Backtest
from statemachine.analysis.wording import counted
from statemachine.times import format_duration, format_time

_HEADINGS = {
    "time": "Time in a state",
    "tasks": "Task started",
    "outputs": "Output",
    "refusals": "Refusal",
    "failures": "Failed or not accepted",
}
_MOST_AGENTS, _MOST_PARTS = 10, 4


def verdict(result: Backtest) -> str:
    changed = len(result.changed)
    outcome = f"{counted(changed, 'agent')} would have gone differently" if changed else "no change"
    return (
        f"{counted(result.events, 'event')} for {counted(result.agents, 'agent')}, from"
        f" {format_time(result.start)} to {format_time(result.end)}: {outcome}."
    )


def tables(result: Backtest) -> Iterator[list[tuple[str, ...]]]:
    """Each as its rows, of which the first holds the headings."""
    for measure, heading in _HEADINGS.items():
        before, after = getattr(result.before, measure), getattr(result.after, measure)
        rows: list[tuple[str, ...]] = [(heading, "Before", "After", "Change")]
        for name, _ in (before + after).most_common():
            old, new = before[name], after[name]
            rows.append(
                (name, _amount(measure, old), _amount(measure, new), _signed(measure, new - old))
            )
        if before + after:
            yield rows
    if most := result.changed[:_MOST_AGENTS]:
        yield [("Changes most", "By"), *((it.agent, _summary(it)) for it in most)]


def _summary(change: AgentChange) -> str:
    parts = [
        f"{name} {'refused ' if measure == 'refusals' else ''}{_signed(measure, amount)}"
        for measure in MEASURES
        for name, amount in list(change.difference(measure).items())[:_MOST_PARTS]
    ]
    return ", ".join(parts) or "the same totals, with other times, reasons, notes or data"


def _amount(measure: str, amount: int) -> str:
    if measure != "time":
        return f"{amount:,}"
    # Milliseconds are noise beside minutes.
    return format_duration(amount if amount < 60_000 else round(amount, -3))


def _signed(measure: str, amount: int) -> str:
    return f"{'+' if amount > 0 else '-'}{_amount(measure, abs(amount))}" if amount else ""
