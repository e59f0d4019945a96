"""Words that the commands' reports share."""

_BAR_WIDTH = 20


def counted(count: int, noun: str) -> str:
    """Such as "1 agent" or "1,200 agents"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def progress_bar(done: int, total: int) -> str:
    filled = "#" * (_BAR_WIDTH * done // max(total, 1))
    return f"[{filled:-<{_BAR_WIDTH}}] {done:,} of {total:,}"
