"""Leaves pygraphviz out of the dependencies on musl, where it has no wheel and needs a compiler.

No environment marker tells musl from glibc, so this is decided when the package is built.
"""

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging import tags


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        on_musl = any(tag.startswith("musllinux") for tag in tags.platform_tags())
        metadata["dependencies"] = [
            name
            for name in self.config["dependencies"]
            if not (on_musl and name.startswith("pygraphviz"))
        ]
