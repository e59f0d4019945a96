"""Adds our TypeScript to a Claw3D checkout, and takes it out again.

All that is added to Claw3D's own files stands between two marker comments. Removing it therefore
needs no backup, keeps the user's own edits, and works on what any version of ours has added.
"""

import re
from contextlib import suppress
from pathlib import Path

from statemachine.errors import InputError
from statemachine.integrations.claw3d.places import FITS, PLACES, Place

ADDON = Path(__file__).parent / "addon"
# Where the files of each of our folders go.
_FOLDERS = {"components": "src/features/agent-states", "route": "src/app/api/office/agent-states"}
_HEADER = b"// Added by `statemachine claw3d install`, which overwrites any edit here.\n"
_OPEN, _CLOSE = b"/*statemachine>*/", b"/*<statemachine*/"
_ADDED = b"%s[^\n]*?%s" % (re.escape(_OPEN), re.escape(_CLOSE))
_ADDITIONS = re.compile(rb"\{%s\}[^\n]*?\{%s\}|%s" % (re.escape(_OPEN), re.escape(_CLOSE), _ADDED))

# What each file should hold. None means that it should not exist.
Plan = dict[Path, bytes | None]


def install(checkout: Path) -> list[Path]:
    """Gives the files that changed. If Claw3D does not fit, none does."""
    plan, misfits = _without_ours(checkout), []
    for name, places in PLACES.items():
        source = plan[checkout / name] or b""
        found = {place: list(_pattern(place).finditer(source)) for place in places}
        misfits += [_misfit(name, it, len(at)) for it, at in found.items() if len(at) != 1]
        if not misfits:
            plan[checkout / name] = _joined(source, {it: at[0] for it, at in found.items()})
    for folder, destination in _FOLDERS.items():
        for file in sorted((ADDON / folder).glob("*.ts*")):
            path = checkout / destination / file.name
            if path.exists() and path not in plan:
                misfits.append(f"{destination}/{file.name}: a file that is not ours is in the way")
            plan[path] = _HEADER + file.read_bytes()
    if misfits:
        heading = f"this Claw3D does not fit, so nothing was changed; version {FITS} does"
        raise InputError("\n  ".join([heading, *misfits]))
    return _carry_out(plan)


def remove(checkout: Path) -> list[Path]:
    """Gives the files that changed."""
    return _carry_out(_without_ours(checkout))


def _without_ours(checkout: Path) -> Plan:
    plan: Plan = {}
    for name in PLACES:
        if not (path := checkout / name).is_file():
            raise InputError(f"{checkout} is not a checkout of Claw3D {FITS}: it has no {name}")
        plan[path] = source = _ADDITIONS.sub(b"", path.read_bytes())
        if marker := re.search(b"%s|%s" % (re.escape(_OPEN), re.escape(_CLOSE)), source):
            line = source.count(b"\n", 0, marker.start()) + 1
            raise InputError(
                f"{name}:{line}: what we added here has been edited or reformatted, so nothing"
                " was changed; restore that file from git, and try again"
            )
    for destination in _FOLDERS.values():
        for path in sorted((checkout / destination).glob("*.ts*")):
            if _HEADER.strip() in path.read_bytes():
                plan[path] = None
    return plan


def _pattern(place: Place) -> re.Pattern[bytes]:
    return re.compile(rb"\s+".join(map(re.escape, place.anchor.encode().split())))


def _misfit(name: str, place: Place, count: int) -> str:
    found = f"is there {count} times" if count else "is not there"
    return f"{name}: no place for {place.purpose}: `{place.anchor}` {found}"


def _joined(source: bytes, found: dict[Place, re.Match[bytes]]) -> bytes:
    for place, match in sorted(found.items(), key=lambda item: -item[1].start()):
        joined = _marked(place.before, place) + match[0] + _marked(place.after, place)
        source = source[: match.start()] + joined + source[match.end() :]
    return source


def _marked(code: str, place: Place) -> bytes:
    form = b"{%s}%s{%s}" if place.is_jsx else b"%s%s%s"
    return form % (_OPEN, code.encode(), _CLOSE) if code else b""


def _carry_out(plan: Plan) -> list[Path]:
    """A write that fails undoes those before it."""
    before = {path: path.read_bytes() if path.exists() else None for path in plan}
    changed = [path for path in plan if plan[path] != before[path]]
    try:
        for path in changed:
            _put(path, plan[path])
    except OSError:
        for path in changed:
            with suppress(OSError):
                _put(path, before[path])
        raise
    return changed


def _put(path: Path, content: bytes | None) -> None:
    if content is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return
    path.unlink(missing_ok=True)
    if not any(path.parent.iterdir()):
        path.parent.rmdir()
