"""MkDocs hooks for `make docs`."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    """Drops the `file=NAME` that the tests read from a code fence, since MkDocs rejects it."""
    return re.sub(r"^( *```\w+) file=\S+$", r"\1", markdown, flags=re.MULTILINE)
