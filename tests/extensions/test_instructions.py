"""Finding and reading instruction files, such as AGENTS.md, in the home and the workspace."""

import errno
import os
from pathlib import Path

import pytest

from otto.extensions.instructions import MAX_FILE_BYTES, Instructions, load_instructions

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content=b"rule"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write_file


@pytest.fixture
def load(tmp_path):
    def load(workspace):
        return load_instructions(tmp_path / "home", tmp_path / workspace if workspace else None)

    return load


@pytest.mark.parametrize("marker", ["repo/.git", "repo/.git/HEAD"])
def test_files_come_from_home_then_from_the_root_down(write_file, load, marker):
    for name in (marker, "AGENTS.md", "repo/CLAUDE.md", "repo/other/AGENTS.md", "repo/a/b/c/AGENTS.md"):
        write_file(name, b"unwanted")
    files = tuple(
        map(write_file, ("home/AGENTS.md", "repo/agents.md", "repo/a/Claude.MD", "repo/a/b/AGENTS.md"))
    )
    text = "\n\n".join(f"Instructions from {file}:\n\nrule" for file in files)
    assert load("repo/a/b") == Instructions(text, files)


def test_outside_a_repository_only_the_workspace_counts(write_file, load):
    write_file("a/AGENTS.md")
    file = write_file("a/b/AGENTS.md")
    assert load("a/b").files == (file,)


@pytest.mark.parametrize("workspace", [None, "missing", "home"])
def test_the_home_file_is_read_once_with_any_workspace(write_file, load, workspace):
    file = write_file("home/AGENTS.md")
    assert load(workspace).files == (file,)


def test_an_empty_file_adds_nothing(write_file, load):
    write_file("w/AGENTS.md", b"\xef\xbb\xbf\r\n")
    assert load("w") == Instructions("")


def test_a_bom_and_crlf_make_no_difference(write_file, load):
    write_file("w/AGENTS.md", "é\nb\n".encode())
    clean = load("w")
    write_file("w/AGENTS.md", "\ufeffé\r\nb\r\n".encode())
    assert load("w") == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a".encode("utf-16"), "UTF-8"),
        (b"a\0", "UTF-8"),
        (b"\xf1", "UTF-8"),
        (b"a" * (MAX_FILE_BYTES + 1), "64 KB"),
    ],
    ids=["utf-16", "utf-16 without a bom", "latin-1", "oversized"],
)
def test_an_unusable_file_warns_and_the_others_still_load(write_file, load, content, cause):
    good, bad = write_file("home/AGENTS.md"), write_file("w/AGENTS.md", content)
    found = load("w")
    (warning,) = found.warnings
    assert found.files == (good,)
    assert warning.startswith(str(bad))
    assert cause in warning


def test_an_unreadable_file_warns(write_file, load, monkeypatch):
    def denied(*_):
        raise OSError(errno.EACCES, "Permission denied")

    write_file("w/AGENTS.md")
    monkeypatch.setattr(Path, "open", denied)
    assert "Permission denied" in load("w").warnings[0]


@posix_only
@pytest.mark.parametrize(
    ("create_bad_file", "cause"),
    [
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to(path), "broken link"),
        (lambda path: path.symlink_to("../private"), "outside"),
    ],
)
def test_a_pipe_a_loop_or_a_link_out_of_the_repository_is_skipped(write_file, load, create_bad_file, cause):
    write_file("private")
    create_bad_file(write_file("w/.git").with_name("AGENTS.md"))
    found = load("w")
    assert found.text == ""
    assert cause in found.warnings[0]


@posix_only
def test_links_work_from_home_and_within_the_repository(write_file, load):
    write_file("home/x").with_name("AGENTS.md").symlink_to(write_file("dotfiles/mine", b"mine"))
    write_file("w/.git").with_name("AGENTS.md").symlink_to(write_file("w/docs/rules", b"ours"))
    write_file("w/a/x").with_name("AGENTS.md").symlink_to("../AGENTS.md")
    found = load("w/a")
    assert (found.text.count("\nmine"), found.text.count("\nours"), found.warnings) == (1, 1, ())
