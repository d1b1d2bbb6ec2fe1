"""Which changes a scan, or a snapshot of named paths, records."""

import json
import os
import sys

import pytest

from otto.files import stamps
from otto.snapshots import limits
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.scan import listing
from tests.support.needs import program

CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55"
START = "mkdir d empty; echo one > a; echo two > d/b; ln -s a link"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat a > /dev/null; touch a; echo two > d/b", {}),
        ("echo ONE > a", {"a": "file>file"}),
        ("cp -p a ../was; echo ONE > a; touch -r ../was a", {"a": "file>file"}),
        ("chmod +x a; chmod 700 d", {"a": "file>file", "d": "folder>folder"}),
        ("mv d e", {"d": "folder>", "d/b": "file>", "e": ">folder", "e/b": ">file"}),
        ("rm link; ln -s d link", {"link": "link>link"}),
        ("rm a; mkdir a; touch a/c", {"a": "file>folder", "a/c": ">file"}),
        ("rm -r d; ln -s .. d", {"d": "folder>link", "d/b": "file>"}),
        ("rmdir empty; mkdir -p x/y", {"empty": "folder>", "x": ">folder", "x/y": ">folder"}),
        ("mkfifo pipe .gitignore", {}),
        ("mkdir -p d/__pycache__ node_modules/x; touch d/__pycache__/b node_modules/x/i", {}),
        ("mkdir -p v/bin; touch v/pyvenv.cfg v/bin/python", {}),
        ("mkdir build; touch build/x", {"build": ">folder", "build/x": ">file"}),
    ],
)
async def test_each_kind_of_change_by_a_command_is_recorded(project, script, expected):
    project.sh(START)
    assert await project.changed(script) == expected


async def test_an_edit_within_one_tick_of_a_coarse_clock_is_seen(project, monkeypatch):
    project.sh(START)
    monkeypatch.setattr(listing, "stamp_of", lambda s: (s.st_mode, s.st_size, 2**62, 2**62, s.st_ino))
    assert await project.changed("echo ONE > a") == {"a": "file>file"}


async def test_an_old_file_is_read_again_when_its_stamp_changes(project, monkeypatch):
    project.sh(START)
    monkeypatch.setattr(stamps, "TICK_NS", 0)
    await project.call(":")
    assert await project.changed("echo longer > d/b; touch c") == {"c": ">file", "d/b": "file>file"}


async def test_what_the_user_saves_between_calls_is_not_recorded(project):
    await project.call("echo 1 > a")
    project.sh("echo 2 > a; echo 2 > b")
    assert await project.changed("touch c") == {"c": ">file"}


async def test_overlapping_calls_each_record_the_changes_made_during_them(project):
    async with project.tracker.comparing() as outer:
        project.sh("touch a")
        assert await project.changed("touch b") == {"b": ">file"}
    assert [item["path"] for item in outer.files] == ["a", "b"]


async def unignored_files(project, script):
    files = (await project.call(script)).files
    return [item["path"] for item in files if item["after"]["kind"] == "file" and not item.get("ignored")]


async def test_what_nested_ignore_rules_match_is_recorded_and_marked(project):
    project.sh(r"mkdir d; printf '*.log\r\nout/\n' > .gitignore; printf '!keep.log\n/x\n' > d/.gitignore")
    script = "mkdir -p out d/e; echo $$ | tee a.log d/b.log d/keep.log d/x d/e/x out/y d/out > /dev/null"
    assert await unignored_files(project, script) == ["d/e/x", "d/keep.log", "d/out"]
    assert len(await project.changed(script)) == 7


@pytest.mark.parametrize(("rules", "expected"), [("*.log", ["b"]), ("*", ["a.log", "b"])])
async def test_an_outer_repositorys_ignore_rules_apply_unless_they_ignore_the_workspace(
    project, rules, expected
):
    project.sh(f"mkdir ../.git; echo '{rules}' > ../.gitignore")
    assert await unignored_files(project, "touch a.log b") == expected


async def test_making_or_removing_a_marker_neither_creates_nor_deletes_other_files(project):
    project.sh("mkdir -p old/bin new/bin; touch old/pyvenv.cfg old/bin/a new/bin/a")
    assert await project.changed("rm old/pyvenv.cfg; touch new/pyvenv.cfg") == {}


@pytest.mark.parametrize(
    "setup",
    [
        "mkdir d; touch d/pyvenv.cfg",
        "mkdir d; touch d/CACHEDIR.TAG",
        f"mkdir d; touch -t 202001010000 d/data; echo '{CACHE_TAG}' > d/CACHEDIR.TAG",
    ],
)
async def test_a_marker_among_other_files_does_not_make_them_rebuilt(project, setup):
    project.sh(f"{setup}; test -e d/data || touch d/data")
    assert await project.changed("rm d/data") == {"d/data": "file>"}


async def test_a_large_file_is_kept_as_a_file(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 4)
    project.sh("echo 12345 > big; echo 12345 > other")
    (item,) = (await project.call("echo 54321 > big")).files
    assert project.blob_store.read(item["before"]["digest"]) == b"12345\n"
    (item,) = (await project.call("echo again > big", ["big"])).files
    assert project.blob_store.read(item["before"]["digest"]) == b"54321\n"


async def test_named_paths_are_all_that_is_compared(project):
    project.sh("echo '*.log' > .gitignore; touch real; ln -s real link")
    script = "mkdir -p x/y; touch x/y/a.log other; echo 1 > link"
    expected = {"real": "file>file", "x": ">folder", "x/y": ">folder", "x/y/a.log": ">file"}
    assert await project.changed(script, ["x/y/a.log", "link", "never"]) == expected


async def test_extra_folders_are_absolute_and_hidden_ones_unread(project):
    project.sh("mkdir ../more private inner")
    more = project.folder / "more"
    project.reopen(extra=[more, project.root / "inner"], hidden=[project.root / "private"])
    assert list(await project.changed("touch ../more/a private/key inner/b")) == [f"{more}/a", "inner/b"]
    changes = await project.call("echo 1 > private/key", ["private/key"])
    assert (changes.files, len(changes.gaps)) == ([], 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
async def test_names_that_are_not_utf8_survive_json(project):
    names = [os.fsdecode(b"caf\xe9"), "caf\ufffddce9", "line\nbreak"]
    async with project.tracker.comparing() as changes:
        for name in names:
            (project.root / name).touch()
    files = json.loads(json.dumps(changes.files, ensure_ascii=False).encode())
    assert {unescape_name(item["path"]) for item in files} == set(names)
    project.restore(files)
    assert project.tree_state() == {}


async def test_recording_and_restoring_leave_the_git_folder_untouched(project):
    project.sh(f"{program('git')} init -q --template= . 2> /dev/null; touch a; git add a")
    before = project.tree_state(project.root / ".git")
    project.restore((await project.call("echo 1 > a")).files)
    assert project.tree_state(project.root / ".git") == before


async def test_net_changes_drop_a_path_that_ended_as_it_began(project):
    project.sh("echo 1 > a; echo 1 > b")
    first = await project.call("echo 2 > a; echo 2 > b; touch c")
    second = await project.call("echo 1 > a; echo 3 > b; rm c")
    expected = {"path": "b", "before": first.files[1]["before"], "after": second.files[1]["after"]}
    assert net_changes(first.files + second.files) == [expected]
