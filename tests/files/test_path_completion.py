"""Completing the path after an @."""

import os
import random

import pytest

from otto.commands.session_info import new_path_index
from otto.execution.host import HostExecutor
from otto.files.mentions import find_mentions
from otto.files.path_completion import PathIndex, format_mention
from otto.files.workspace import Workspace


def index_of(tmp_path, files):
    index = PathIndex(Workspace(tmp_path), HostExecutor(os.environ))
    index.set_files(files)
    return index


def test_a_name_comes_before_a_folder_and_a_folder_lists_itself(tmp_path):
    files = ["p/a/r/s/e.c", "parse/x.c", "lib/PurgeAllRowsSafe.c", "src/deep/Parser.py", "reparse.c", ".env"]
    index = index_of(tmp_path, files)
    best = ["parse/", files[3], files[4], files[1], files[2], files[0]]
    assert index.match("PARSE", 10) == best and index.match("parse", 2) == best[:2]
    assert index.match("", 10) == ["lib/", "p/", "parse/", "reparse.c", "src/", ".env"]
    assert index.match("./src/", 10) == ["src/deep/"]
    assert index.match("c\np", 10) == index.match("\ud800", 10) == index.match("zz", 10) == []


@pytest.mark.parametrize("seed", range(3))
def test_completion_finds_exactly_the_paths_that_have_the_letters_in_order(tmp_path, seed):
    chance = random.Random(seed)

    def word(letters):
        return "".join(chance.choices(letters, k=chance.randint(1, 6)))

    files = sorted({f"{word('abc')}/{word('abcdé.')}" for _ in range(3000)})
    paths = {*files, *(file.partition("/")[0] + "/" for file in files)}
    index = index_of(tmp_path, files)
    for typed in (word("abcd/") + word("abé")[0] for _ in range(25)):
        wanted = [path for path in paths if (rest := iter(path)) and all(letter in rest for letter in typed)]
        assert sorted(index.match(typed, 10_000)) == sorted(wanted), typed


@pytest.mark.parametrize("path", ["a/b.py", "a b/", "it's.md", 'say "hi", it\'s', "end.", "(x).txt", "漢 字"])
def test_a_mention_reads_back_as_its_path(path):
    assert next(find_mentions(f"see {format_mention(path)} now")).candidates[0][0] == path


async def test_a_session_offers_new_files_but_not_ignored_or_private_ones(world):
    root = world.home.parent
    (root / ".gitignore").write_text("*.log\n")
    for file in (root / "note.txt", root / "note.log", world.home / "note.key"):
        file.touch()
    async with world.session(workspace=root) as session:
        index = new_path_index(session)
        assert index.match("note", 9) == []
        await index.refresh()
        assert index.match("note", 9) == ["note.txt"]
        (root / "notes.md").touch()
        # A loaded machine would make it rest.
        index._rests_until = 0
        await index.refresh()
        assert index.match("note", 9) == ["note.txt", "notes.md"]
    async with world.session(workspace=None) as session:
        assert new_path_index(session) is None
