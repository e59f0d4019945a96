"""Each recorded board and hook log, with its whole timeline."""

from itertools import groupby

import pytest

from tests.integrations.hermes.boards import RECORDED, FakeBoard

CLAIMED = "dispatched in_progress"
BOARDS = {
    ("board-manual", "delegation"): {
        "t_c521109c": f"{CLAIMED} blocked {CLAIMED} accepted",
        "t_fe5755cd": "dispatched waiting dispatched",
        # Its no_go was edited to "maybe" before the board was recorded.
        "t_9cbadff8": "dispatched needs_handoff",
        "t_7e1d71a8": "dispatched waiting dispatched flag",
        "t_89d7818e": f"{CLAIMED} blocked {CLAIMED} blocked",
        "t_c59e0ed6": f"{CLAIMED} stalled {CLAIMED} {CLAIMED} needs_handoff",
        "t_27a36628": "dispatched" + " waiting dispatched" * 3 + " flag waiting dispatched",
        "t_8bc0c5bb": "dispatched cancelled",
        "t_7c3d8b4f": "dispatched",
    },
    ("board-manual", "office"): {
        "vulcan": "idle working blocked idle working idle",
        "arjuna": "idle",
        "nobody": "idle" + " working idle" * 3,
    },
    ("board-workers", "delegation"): {
        "t_ff5398ed": f"{CLAIMED} accepted",
        "t_b18b5855": f"{CLAIMED} {CLAIMED} dispatched blocked",
        "t_4316cdea": f"{CLAIMED} dispatched blocked",
    },
    ("board-workers", "office"): {"vulcan": "idle" + " working idle" * 3 + " blocked"},
}
# The office's timeline, and then each task's.
HOOKS = {
    "chat-approval": ["idle working waiting working idle"],
    "chat-delegate": ["idle working idle", f"{CLAIMED} lost", f"{CLAIMED} lost"],
    "chat-quiet": ["idle working idle"],
    "chat-quiet-401": ["idle working error"],
    "chat-resume": ["idle working idle"],
    "kanban-python-api": [
        "idle working blocked working blocked idle",
        f"{CLAIMED} blocked {CLAIMED} blocked dispatched needs_handoff",
    ],
    "kanban-worker": ["idle working idle", "dispatched accepted"],
    "kanban-worker-silent": ["idle working idle"],
    "long-lived-clarify": ["idle working waiting working"],
    "long-lived-early-return": ["idle working idle", "idle working error"],
    "oneshot-401": ["idle working error"],
    "oneshot-delegate": [
        "idle working degraded working idle",
        f"{CLAIMED} accepted",
        f"{CLAIMED} needs_handoff",
    ],
    "oneshot-tool": ["idle working idle"],
}


def timelines(ran):
    assert ran.status == 0, ran.err
    words = {}
    for line in ran.json:
        if line.get("output", "").startswith("person_"):
            continue
        words.setdefault(line["agent"], []).append(line.get("state") or line["output"])
    return {
        agent: " ".join(word for word, _ in groupby(said) if word != "new")
        for agent, said in words.items()
    }


@pytest.mark.parametrize(("recording", "machine"), BOARDS)
def test_a_board(cli, tmp_path, recording, machine):
    path = FakeBoard(tmp_path / "board #1?.db", recording).path
    before = path.read_bytes()
    ran = cli("run", machine, path, "--from", "kanban", "--json")
    assert timelines(ran) == BOARDS[recording, machine]
    assert path.read_bytes() == before


@pytest.mark.parametrize("recording", ["board-manual", "board-workers"])
def test_with_its_events_gone_a_board_ends_in_the_same_states(cli, tmp_path, recording):
    board = FakeBoard(tmp_path / "board.db", recording)
    board.sql("DELETE FROM task_events WHERE task_id != 't_89d7818e'")
    ran = cli("run", "delegation", board.path, "--from", "kanban", "--json")

    def ends(found):
        return {task: words.replace("flag", "").split()[-1] for task, words in found.items()}

    assert ends(timelines(ran)) == ends(BOARDS[recording, "delegation"])


@pytest.mark.parametrize("path", sorted(RECORDED.glob("hooks-*")), ids=lambda path: path.stem)
def test_a_hook_log(cli, path):
    found = [
        timeline
        for machine in ("office", "delegation")
        for timeline in timelines(
            cli("run", machine, path, "--from", "hermes-hooks", "--json")
        ).values()
    ]
    assert found == HOOKS[path.stem.removeprefix("hooks-")]


@pytest.mark.parametrize("name", ["kanban-show.json", "delegate-result.json"])
def test_hermes_json_that_was_pasted_with_its_fence_gives_the_same_brief(cli, name):
    written = (RECORDED / name).read_bytes()
    fenced = cli("brief", "-", stdin=b"```json\r\n%s\r\n```\r\n" % written)
    assert fenced.out.startswith("# Brief")
    assert fenced.out == cli("brief", "-", stdin=written).out
