import errno
import os
from pathlib import Path

import pytest

from otto.extensions.instructions import MAX_FILE_BYTES, Instructions, load_instructions

posix = pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")


@pytest.fixture
def put(tmp_path):
    def put(name, content=b"rule"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return put


@pytest.fixture
def load(tmp_path):
    return lambda workspace: load_instructions(tmp_path / "home", workspace and tmp_path / workspace)


@pytest.mark.parametrize("marker", ["repo/.git", "repo/.git/HEAD"])
def test_files_come_from_home_then_from_the_root_down(put, load, marker):
    for name in (marker, "AGENTS.md", "repo/CLAUDE.md", "repo/other/AGENTS.md", "repo/a/b/c/AGENTS.md"):
        put(name, b"unwanted")
    files = tuple(map(put, ("home/AGENTS.md", "repo/agents.md", "repo/a/Claude.MD", "repo/a/b/AGENTS.md")))
    text = "\n\n".join(f"Instructions from {file}:\n\nrule" for file in files)
    assert load("repo/a/b") == Instructions(text, files)


def test_outside_a_repository_only_the_workspace_counts(put, load):
    put("a/AGENTS.md")
    file = put("a/b/AGENTS.md")
    assert load("a/b").files == (file,)


@pytest.mark.parametrize("workspace", [None, "missing", "home"])
def test_the_home_file_is_read_once_with_any_workspace(put, load, workspace):
    file = put("home/AGENTS.md")
    assert load(workspace).files == (file,)


def test_an_empty_file_adds_nothing(put, load):
    put("w/AGENTS.md", b"\xef\xbb\xbf\r\n")
    assert load("w") == Instructions("")


def test_a_bom_and_crlf_make_no_difference(put, load):
    put("w/AGENTS.md", "é\nb\n".encode())
    clean = load("w")
    put("w/AGENTS.md", "\ufeffé\r\nb\r\n".encode())
    assert load("w") == clean


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a".encode("utf-16"), "UTF-8"),
        (b"a\0", "UTF-8"),
        (b"\xf1", "UTF-8"),
        (b"a" * (MAX_FILE_BYTES + 1), "64 KB"),
    ],
    ids=["utf-16", "utf-16 without a bom", "latin-1", "oversized"],
)
def test_an_unusable_file_warns_and_the_others_still_load(put, load, content, says):
    good, bad = put("home/AGENTS.md"), put("w/AGENTS.md", content)
    found = load("w")
    (warning,) = found.warnings
    assert found.files == (good,)
    assert warning.startswith(str(bad))
    assert says in warning


def test_an_unreadable_file_warns(put, load, monkeypatch):
    def denied(*_):
        raise OSError(errno.EACCES, "Permission denied")

    put("w/AGENTS.md")
    monkeypatch.setattr(Path, "open", denied)
    assert "Permission denied" in load("w").warnings[0]


@posix
@pytest.mark.parametrize(
    ("make", "says"),
    [
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to(path), "broken link"),
        (lambda path: path.symlink_to("../private"), "outside"),
    ],
)
def test_a_pipe_a_loop_or_a_link_out_of_the_repository_is_skipped(put, load, make, says):
    put("private")
    make(put("w/.git").with_name("AGENTS.md"))
    found = load("w")
    assert found.text == ""
    assert says in found.warnings[0]


@posix
def test_links_work_from_home_and_within_the_repository(put, load):
    put("home/x").with_name("AGENTS.md").symlink_to(put("dotfiles/mine", b"mine"))
    put("w/.git").with_name("AGENTS.md").symlink_to(put("w/docs/rules", b"ours"))
    put("w/a/x").with_name("AGENTS.md").symlink_to("../AGENTS.md")
    found = load("w/a")
    assert (found.text.count("\nmine"), found.text.count("\nours"), found.warnings) == (1, 1, ())
