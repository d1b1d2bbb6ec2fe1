"""`list_files` and `search_files`. Each test runs with and without ripgrep, and expects the same text."""

import asyncio
import os
import sys

import psutil
import pytest

from otto.core.errors import ToolError
from otto.files import search as finder
from tests.execution.processes import eventually, is_running, posix_only
from tests.support import needs

fallback_only = pytest.mark.parametrize("environ", ["fallback"], indirect=True)


@pytest.fixture(params=["rg", "fallback"])
def environ(request, tmp_path):
    (tmp_path / "rgrc").write_text("--invert-match\n--no-ignore\n")
    if request.param == "rg":
        needs.program("rg")
        return {**os.environ, "RIPGREP_CONFIG_PATH": str(tmp_path / "rgrc")}
    return {**os.environ, "PATH": str(tmp_path)}


async def lines(tool_rig, tool, **arguments):
    return (await tool_rig.run(tool, **arguments)).text.split("\n")


@pytest.mark.parametrize("repository", [{}, {".git/HEAD": "x"}], ids=["plain", "repository"])
async def test_ignored_and_hidden_files_are_skipped(tool_rig, repository):
    kept = [".env", "a/build", "a/keep.log", "a/top", "a.txt", "gen/keep", "home/out/1"]
    skipped = ["x.log", "build/x", "top", "a/b.tmp", "a/deep/no", "gen/x", "home/.env", "a/deep/c.log"]
    rules = {
        ".gitignore": "*.log\r\nbuild/\n/top\na/deep/no\ngen/**\n!gen/keep\n",
        "a/.gitignore": "!keep.log\n*.tmp",
    }
    tool_rig.put(dict.fromkeys(kept + skipped, "x\n") | rules | repository | {"../.gitignore": "*"})
    (tool_rig.root.parent / ".gitignore").write_text("a.txt")
    assert await lines(tool_rig, "list_files", glob="!.gitignore") == kept
    assert await lines(tool_rig, "search_files", pattern="^x$") == [f"{name}:1:x" for name in kept]
    assert await lines(tool_rig, "list_files", path="a") == [
        "a/.gitignore",
        "a/build",
        "a/keep.log",
        "a/top",
    ]


async def test_an_ignored_folder_can_be_asked_for_by_name(tool_rig):
    tool_rig.put({".gitignore": "vendor/\nlib\n", "vendor/lib/a/b.js": "x"})
    assert await lines(tool_rig, "list_files", path="vendor/lib") == ["vendor/lib/a/b.js"]


async def test_a_repository_uses_only_its_own_ignore_rules(tool_rig):
    tool_rig.put(
        {".git/info/exclude": "mine", ".gitignore": "*.c", "mine": "", "sub/.git/HEAD": "", "sub/a.c": ""}
    )
    assert await lines(tool_rig, "list_files") == [".gitignore", "sub/a.c"]


@pytest.mark.parametrize(
    ("glob", "names"), [("*.{py,js}", ["a.py", "src/b.js", "src/c/d.py"]), ("src/**/*.py", ["src/c/d.py"])]
)
async def test_a_glob_narrows_but_never_brings_back_ignored_files(tool_rig, glob, names):
    tool_rig.put(
        {".gitignore": "no.py"} | dict.fromkeys(["a.py", "no.py", "src/b.js", "src/c/d.py", "e.c"], "")
    )
    assert await lines(tool_rig, "list_files", glob=glob) == names


async def test_a_large_tree_is_listed_by_folder(tool_rig):
    tool_rig.put({"README": "", "src/a.py": ""} | {f"src/data/{n}": "" for n in range(450)})
    *rows, note = await lines(tool_rig, "list_files")
    assert rows == ["README", "src/a.py", "src/data/ (450 files)"]
    assert "452 files in all" in note
    assert "50 more left out" in (await lines(tool_rig, "list_files", path="src/data"))[-1]


async def test_a_search_is_bounded_and_counts_the_rest(tool_rig):
    tool_rig.put({f"{n:02}": "hit\n" * 30 for n in range(20)})
    *rows, note = await lines(tool_rig, "search_files", pattern="hit")
    assert (len(rows), rows[0], rows[-1]) == (200, "00:1:hit", "06:20:hit")
    assert "200 of 600 lines in 20 files" in note
    tool_rig.limit = 1000
    assert len((await tool_rig.run("search_files", pattern="hit")).text) <= 1000


async def test_awkward_content_is_searched(tool_rig):
    tool_rig.put(
        {"bin": b"hit\0", "bom": b"\xef\xbb\xbfhit\r\n", "latin": b"HIT \xf1", "long": "hit" + "é" * 9000}
    )
    assert await lines(tool_rig, "search_files", pattern="^hit", ignore_case=True) == [
        "bom:1:hit",
        "latin:1:HIT ñ",
        "long:1:hit" + "é" * 297 + "…",
    ]
    assert await lines(tool_rig, "search_files", pattern="t$", path="bom") == ["bom:1:hit"]


async def test_a_leading_dash_is_not_taken_for_an_option(tool_rig):
    tool_rig.put({"-": "a\n--files\n", "--help/f": "--files"})
    assert await lines(tool_rig, "search_files", pattern="--files", path="-") == ["-:2:--files"]
    assert await lines(tool_rig, "search_files", pattern="--files", path="--help") == ["--help/f:1:--files"]


@posix_only
async def test_symlinks_and_pipes_are_not_followed(tool_rig):
    tool_rig.put({"../outside/f": "hit", "a:1\nb": "hit"})
    (tool_rig.root / "folder").symlink_to("../outside")
    (tool_rig.root / "file").symlink_to("../outside/f")
    os.mkfifo(tool_rig.root / "pipe")
    assert (await tool_rig.run("search_files", pattern="hit")).text == "a:1\nb:1:hit"


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that aren't UTF-8")
async def test_an_undecodable_name_is_searched(tool_rig):
    tool_rig.put({os.fsdecode(b"se\xf1or"): "hit"})
    assert await lines(tool_rig, "search_files", pattern="hit") == ["se\ufffdor:1:hit"]


async def test_finding_nothing_says_so(tool_rig):
    assert (await tool_rig.run("list_files")).text.startswith("No files")
    assert (await tool_rig.run("search_files", pattern="x")).text.startswith("No matches")


@pytest.mark.parametrize(("pattern", "message"), [("f(", "regex parse"), ("a\nb", "one line"), ("\0", "NUL")])
async def test_a_bad_pattern_is_explained(tool_rig, pattern, message):
    with pytest.raises(ToolError, match=message):
        await tool_rig.run("search_files", pattern=pattern)


@fallback_only
async def test_a_runaway_pattern_can_be_cancelled(tool_rig):
    def scanners():
        children = psutil.Process().children()
        return [
            c.pid for c in children if is_running(c.pid) and "search_fallback.py" in " ".join(c.cmdline())
        ]

    tool_rig.put({"f": "a" * 100 + "!"})
    search = asyncio.create_task(tool_rig.run("search_files", pattern="(a+)+$"))
    await eventually(scanners)
    (pid,) = scanners()
    search.cancel()
    assert await eventually(lambda: search.cancelled() and not is_running(pid))


@fallback_only
async def test_a_runaway_pattern_times_out(tool_rig, monkeypatch):
    monkeypatch.setattr(finder, "MAX_SEARCH_SECONDS", 0.1)
    tool_rig.put({"f": "a" * 100 + "!"})
    with pytest.raises(ToolError, match="too long"):
        await tool_rig.run("search_files", pattern="(a+)+$")
