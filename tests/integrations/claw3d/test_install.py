"""Installing and removing, on a stand-in tree that holds little but the places themselves."""

import re
from pathlib import Path

import pytest

from statemachine.integrations.claw3d.install import ADDON
from statemachine.integrations.claw3d.places import PLACES

OFFICE, AVATAR = PLACES
EVERY_PLACE = [(name, place) for name, places in PLACES.items() for place in places]


@pytest.fixture
def checkout(tmp_path):
    for name, places in PLACES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        lines = ["// naïve", *(place.anchor for place in places), ""]
        (tmp_path / name).write_bytes("\n".join(lines).encode())
    (tmp_path / "src/app/api/office/presence").mkdir(parents=True)
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text.rstrip(),
        lambda text: text.replace(b" ", b"\n\t"),
    ],
    ids=["as released", "CRLF", "BOM", "reformatted"],
)
def test_installing_twice_is_installing_once_and_removing_restores_each_byte(cli, checkout, saved):
    for name in PLACES:
        (checkout / name).write_bytes(saved((checkout / name).read_bytes()))
    before = contents(checkout)
    assert cli("claw3d", "install", checkout).status == 0
    installed = contents(checkout)
    for name, place in EVERY_PLACE:
        assert (place.before or place.after).encode() in installed[checkout / name]
    added = {path.name for path in installed.keys() - before.keys() if path.is_file()}
    assert added == {path.name for path in ADDON.glob("*/*")}
    assert "already installed" in cli("claw3d", "install", checkout).out
    assert contents(checkout) == installed
    assert cli("claw3d", "install", checkout, "--remove").status == 0
    assert contents(checkout) == before
    assert "not installed" in cli("claw3d", "install", checkout, "--remove").out


def test_each_place_that_is_missing_or_doubled_is_named_and_nothing_is_written(cli, checkout):
    edit(checkout / OFFICE, "agent.walkSpeed ?? WALK_SPEED", "speed")
    edit(checkout / AVATAR, "const groupRef =", "const groupRef = 1; const groupRef =")
    before = contents(checkout)
    ran = cli("claw3d", "install", checkout)
    assert (ran.status, contents(checkout)) == (1, before)
    assert f"{OFFICE}: no place for the walking pace" in ran.err
    assert "the avatar's hooks: `const groupRef =` is there 2 times" in ran.err


def test_another_folder_is_refused(cli, tmp_path):
    ran = cli("claw3d", "install", tmp_path)
    assert (ran.status, "is not a checkout of Claw3D" in ran.err) == (1, True)
    assert contents(tmp_path) == {}


def test_the_users_own_edits_and_files_outlive_removal(cli, checkout):
    expected = (checkout / OFFICE).read_bytes().replace(b"// na", b"// mine, na")
    cli("claw3d", "install", checkout)
    edit(checkout / OFFICE, "// na", "// mine, na")
    (mine := checkout / "src/features/agent-states/mine.ts").write_text("export {};")
    cli("claw3d", "install", checkout, "--remove")
    assert (checkout / OFFICE).read_bytes() == expected
    assert list(mine.parent.iterdir()) == [mine]


def test_a_file_of_the_users_is_never_overwritten(cli, checkout):
    (checkout / "src/features/agent-states").mkdir()
    (checkout / "src/features/agent-states/store.ts").write_text("export {};")
    before = contents(checkout)
    assert "store.ts: a file that is not ours" in cli("claw3d", "install", checkout).err
    assert contents(checkout) == before


def test_an_addition_that_was_reformatted_is_named_by_its_line(cli, checkout):
    cli("claw3d", "install", checkout)
    edit(checkout / AVATAR, "const trueState =", "const trueState =\n")
    before = contents(checkout)
    assert f"{AVATAR}:3: " in cli("claw3d", "install", checkout, "--remove").err
    assert contents(checkout) == before


def test_installing_replaces_an_earlier_version(cli, checkout):
    cli("claw3d", "install", checkout)
    current, folder = contents(checkout), checkout / "src/features/agent-states"
    (folder / "store.ts").rename(folder / "old.ts")
    edit(checkout / OFFICE, "states.paceOf", "states.speedOf")
    cli("claw3d", "install", checkout)
    assert contents(checkout) == current


def test_a_write_that_fails_undoes_the_others(cli, checkout, monkeypatch):
    before, write = contents(checkout), Path.write_bytes

    def write_until_full(path, content):
        if path.name == "route.ts":
            raise OSError(28, "No space left on device", str(path))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    assert "No space left" in cli("claw3d", "install", checkout).err
    assert contents(checkout) == before


def test_the_places_use_just_what_the_addon_exports():
    used = " ".join(place.before + place.after for _, place in EVERY_PLACE)
    exports = " ".join(re.findall(r"\{(.*)\}", (ADDON / "components/index.ts").read_text()))
    assert set(re.findall(r"\bstates\.(\w+)", used)) == set(re.findall(r"\w+", exports))
