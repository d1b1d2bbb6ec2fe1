"""File names that look alike, hard links, and repositories above the project."""

import errno
import os
import subprocess
import unicodedata

import pytest

from otto.core.errors import ToolError
from otto.files import hard_links
from tests.execution.processes import posix_only
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call, Say
from tests.tools.test_list_and_search import environ as environ

NOTES = "자료/회의록.md"
ALIKE = [
    (unicodedata.normalize("NFD", NOTES), NOTES),
    (NOTES, unicodedata.normalize("NFD", NOTES)),
    ("Shot at 9.41\u202fAM.txt", "Shot at 9.41 AM.txt"),
    ("Ann\u2019s\u00a0plan \u2013 2.txt", "Ann's plan - 2.txt"),
    ("\u200enote.txt", "note.txt"),
]
with_ripgrep = pytest.mark.parametrize("environ", ["rg"], indirect=True)


def files_in(root):
    return [path for path in root.rglob("*") if path.is_file()]


@with_ripgrep
@pytest.mark.parametrize(("stored", "typed"), ALIKE)
async def test_a_name_that_looks_the_same_finds_the_file_and_creates_no_duplicate(tool_rig, stored, typed):
    tool_rig.put({stored: "one\n"})
    with pytest.raises(ToolError, match="haven't read"):
        await tool_rig.run("write_file", path=typed, content="x")
    assert (await tool_rig.run("read_file", path=typed)).text == "1\tone"
    assert (await tool_rig.run("search_files", path=typed, pattern="one")).summary == "1 line in 1 file"
    await tool_rig.run("edit_file", path=typed, old="one", new="two")
    await tool_rig.run("write_file", path=typed, content="three\n")
    assert tool_rig.get(stored) == b"three\n" and len(files_in(tool_rig.root)) == 1


@with_ripgrep
@pytest.mark.parametrize(("stored", "typed"), ALIKE)
async def test_a_glob_that_looks_the_same_finds_the_file(tool_rig, stored, typed):
    tool_rig.put({stored: "one\n", "other.txt": "one\n"})
    glob = f"{typed[:-2]}*"
    assert (await tool_rig.run("list_files", glob=glob)).text == stored
    assert (await tool_rig.run("search_files", glob=glob, pattern="one")).text == f"{stored}:1:one"
    assert (await tool_rig.run("list_files", glob=f"!{glob}")).text == "other.txt"


@with_ripgrep
async def test_an_exact_name_wins_and_several_look_alikes_are_an_error(tool_rig):
    tool_rig.put({"a\u00a0b": "no-break", "a\u202fb": "narrow"})
    assert (await tool_rig.run("read_file", path="a\u202fb")).text == "1\tnarrow"
    with pytest.raises(ToolError, match="Several names"):
        await tool_rig.run("write_file", path="a b", content="x")


@pytest.mark.parametrize(("stored", "typed"), ALIKE)
async def test_a_name_that_looks_the_same_is_attached(world, stored, typed):
    (world.workspace / stored).parent.mkdir(exist_ok=True)
    (world.workspace / stored).write_text("the agenda")
    world.connect().vendor.script(Say("Done."))
    await world.turn(f'see @"{typed}"', permissions="auto")
    assert "the agenda" in world.vendor.requests[0].all_text


async def test_hard_links_in_the_workspace_stay_one_file(world):
    a, b = world.workspace / "a", world.workspace / "sub/b"
    a.write_text("one long line\n")
    b.parent.mkdir()
    os.link(a, b)
    inode = a.stat().st_ino
    edit = Call("edit_file", {"path": "a", "old": "one long line", "new": "two"})
    assert outcomes(await attended(world, [edit], permissions="auto")) == ["ok"]
    assert b.read_text() == "two\n" and a.stat().st_ino == b.stat().st_ino == inode
    assert "sub/b" in world.vendor.requests[-1].results[-1]


@with_ripgrep
async def test_a_file_with_a_link_outside_gets_its_own_copy_and_the_model_is_told(tool_rig):
    tool_rig.put({"../store": "one\n"})
    for name in ("a", "b"):
        os.link(tool_rig.root / "../store", tool_rig.root / name)
    output = await tool_rig.run("edit_file", path="a", old="one", new="two")
    assert (tool_rig.get("../store"), tool_rig.get("b")) == (b"one\n", b"two\n")
    assert (tool_rig.root / "a").samefile(tool_rig.root / "b") and "outside the workspace" in output.text


@with_ripgrep
async def test_a_failed_write_in_place_leaves_the_old_content(tool_rig, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    tool_rig.put({"a": "one\n"})
    os.link(tool_rig.root / "a", tool_rig.root / "b")
    monkeypatch.setattr(hard_links.os, "fsync", full)
    with pytest.raises(ToolError, match="No space"):
        await tool_rig.run("edit_file", path="a", old="one", new="a longer line")
    assert tool_rig.get("b") == b"one\n"


@posix_only
@pytest.mark.parametrize("rules", ["*\n", "*\n!*/\n!.bashrc\n", "/*\n!/.bashrc\n"])
@pytest.mark.parametrize("place", [".gitignore", ".git/info/exclude", "no repository"])
async def test_a_dotfiles_repository_above_the_project_hides_nothing(tool_rig, rules, place):
    if place != "no repository":
        subprocess.run(["git", "init", "-q", "--template=", tool_rig.root.parent], check=True)
    tool_rig.put({"../" + place.replace("no repository", ".gitignore"): rules})
    tool_rig.put({".gitignore": "*.log\n", "src/a.py": "hit", "src/b.log": "hit"})
    assert (await tool_rig.run("list_files")).text == ".gitignore\nsrc/a.py"
    assert (await tool_rig.run("list_files", path="src")).text == "src/a.py"
    assert (await tool_rig.run("search_files", pattern="hit")).text == "src/a.py:1:hit"
    assert (await tool_rig.run("search_files", pattern="hit", path="src")).text == "src/a.py:1:hit"


async def test_the_code_tools_see_a_project_below_a_dotfiles_repository(world):
    (world.workspace.parent / ".git").mkdir()
    (world.workspace.parent / ".gitignore").write_text("*\n!*/\n")
    (world.workspace / "a.py").write_text("def total(): ...\n")
    await attended(world, [Call("code_map", {"action": "define", "name": "total"})], permissions="auto")
    assert "a.py:1" in world.vendor.requests[-1].results[-1]
