"""Draws the project's `diagrams/` folder from the shipped machines. `make diagrams` runs it."""

import shutil
import sys
from pathlib import Path

from statemachine import Definition, Engine, ManualClock, Snapshot, load, render_svg
from statemachine.definition.yaml.locations import SHIPPED, shipped_names
from statemachine.diagram.card_drawing import card_dot
from statemachine.diagram.cards import cards_of
from statemachine.diagram.dot import to_dot
from statemachine.diagram.files import render_all
from statemachine.diagram.focus import focus_dot
from statemachine.diagram.page import card_path, code, moves_page, pictured, prose, table
from statemachine.errors import StateMachineError
from statemachine.runtime.replay import Replay, read_events


def sources(definition: Definition) -> dict[str, str]:
    """The text files, by path. Tests compare only these, since the pictures depend on fonts."""
    files = {"overview.dot": to_dot(definition)}
    for card in cards_of(definition).values():
        files[f"{card_path(card)}.dot"] = card_dot(definition, card)
    for state in pictured(definition):
        files[f"states/{definition.label(state.path)}.dot"] = focus_dot(definition, state)
    rows = (
        (
            f"[{snapshot.seq}]({frame_path(snapshot)})",
            snapshot.updated_at.time().isoformat("seconds"),
            code(snapshot.event or "start"),
            prose(snapshot.state + (f", over {snapshot.beneath}" if snapshot.beneath else "")),
            code(snapshot.reason),
            prose(snapshot.note or ""),
        )
        for snapshot in worked_timeline(definition)
    )
    timeline = table(
        "A worked timeline", ("Diagram", "Time", "Event", "Shows", "Reason", "Note"), rows
    )
    return files | {"README.md": "\n".join([*moves_page(definition), *timeline])}


def worked_timeline(definition: Definition) -> list[Snapshot]:
    """The snapshots of the first agent in the machine's sample."""
    clock, snapshots = ManualClock(), list[Snapshot]()
    with (
        Engine(definition, clock=clock) as engine,
        (SHIPPED / "samples" / f"{definition.name}.jsonl").open("rb") as file,
    ):
        engine.subscribe(snapshots.append)
        for outcome in Replay(engine, clock, None).run(read_events(file)):
            if isinstance(outcome.result, StateMachineError):
                raise outcome.result
    return [snapshot for snapshot in snapshots if snapshot.agent == snapshots[0].agent]


def frame_path(snapshot: Snapshot) -> str:
    return f"timeline/{snapshot.seq:02d}-{snapshot.state}.svg"


def write(definition: Definition, folder: Path) -> None:
    files = {path: text.encode() for path, text in sources(definition).items()}
    dots = [path for path in files if path.endswith(".dot")]
    drawings = render_all([files[path].decode() for path in dots], "svg")
    files |= {
        path.removesuffix("dot") + "svg": svg for path, svg in zip(dots, drawings, strict=True)
    }
    for snapshot in worked_timeline(definition):
        files[frame_path(snapshot)] = render_svg(definition, snapshot).encode()
    shutil.rmtree(folder, ignore_errors=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


if __name__ == "__main__":
    for name in shipped_names():
        write(load(name), Path(sys.argv[1], name))
