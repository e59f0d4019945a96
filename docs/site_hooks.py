"""MkDocs hooks for `make docs`."""

import re
from typing import Any


def on_page_markdown(markdown: str, page: Any, **_: object) -> str:
    """Drops the `file=NAME` that the tests read from a code fence, since MkDocs rejects it."""
    if page.file.src_uri.startswith("diagrams/"):
        # A chart needs the width that the navigation would take.
        page.meta["hide"] = ["navigation", "toc"]
    return re.sub(r"^( *```\w+) file=\S+$", r"\1", markdown, flags=re.MULTILINE)
