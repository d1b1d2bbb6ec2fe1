"""A command that exports to a file overwrites only an earlier export of the same kind."""

import json
import subprocess
import sys

import pytest

from otto.core.errors import ConfigError
from otto.storage.exports import save_export
from tests.sessions.helpers import open_store, save_session

COMMANDS = ("sessions", "lessons", "route")


@pytest.fixture
def export(world):
    with open_store(world.home) as store:
        session = save_session(store, "Which port?")

    def export(command, name):
        flags = [session, "--to", name] if command == "sessions" else [name]
        return world.run(command, "--export", *flags)

    return export


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_an_export_does_not_overwrite_the_users_own_file(world, export, command):
    notes = world.workspace / "notes.md"
    notes.write_text("My notes\n")
    done = export(command, "notes.md")
    assert done.returncode == 2 and "notes.md exists and is not" in done.stderr
    assert notes.read_text() == "My notes\n" and list(world.workspace.iterdir()) == [notes]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_an_export_is_replaced_only_by_one_of_its_own_kind(world, export, command):
    file = world.workspace / "out.json"
    assert export(command, file.name).returncode == 0
    first = file.read_bytes()
    other = COMMANDS[COMMANDS.index(command) - 1]
    assert export(other, file.name).returncode == 2 and file.read_bytes() == first
    as_an_editor_saves_it = json.dumps(json.loads(first), indent=4).replace("\n", "\r\n")
    file.write_bytes(as_an_editor_saves_it.encode("utf-8-sig"))
    assert export(command, file.name).returncode == 0 and file.read_bytes() == first


@pytest.mark.parametrize(
    "text",
    [
        "\n",
        '{"lessons": ["mine"]}',
        '{"format": "otto-lessons-2"}',
        'An export opens with {"format": "otto-lessons"',
        '{"example": {"format": "otto-lessons"}}',
    ],
)
def test_a_file_that_only_resembles_an_export_is_kept(tmp_path, text):
    (file := tmp_path / "file").write_text(text)
    with pytest.raises(ConfigError, match="is not an export"):
        save_export(file, "otto-lessons", "an export", ["new"])
    assert file.read_text() == text


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_to_another_file_is_refused(tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    (link := tmp_path / "out.json").symlink_to(notes)
    with pytest.raises(ConfigError, match="is not an export"):
        save_export(link, "otto-lessons", "an export", ["new"])
    assert link.read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_during_an_export_leaves_no_partial_file(tmp_path):
    script = """
import os, pathlib
from otto.storage.exports import save_export

def pieces():
    yield "private " * 100_000
    os.kill(os.getpid(), 9)

save_export(pathlib.Path("out.json"), "otto-session", "an export", pieces())
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert list(tmp_path.iterdir()) == []
