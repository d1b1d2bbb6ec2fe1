import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from otto.snapshots import Shelf
from otto.snapshots.blob_store import digest_of
from otto.snapshots.database import FILE_NAME, ShelfError


@pytest.fixture
def shelf(tmp_path):
    with closing(Shelf(tmp_path / "history", cap_bytes=300_000)) as made:
        yield made


def put(shelf, data):
    shelf.put({digest_of(data): data})
    return digest_of(data)


def test_only_the_owner_can_read_it(shelf):
    put(shelf, b"private")
    assert not any(path.stat().st_mode & 0o077 for path in (shelf.folder, *shelf.folder.iterdir()))


def test_pruning_drops_the_least_recently_needed_and_frees_the_disk(shelf):
    digests = [put(shelf, os.urandom(100_000)) for _ in range(4)]
    shelf.need(digests[:1])
    epoch = shelf.epoch()
    shelf.prune()
    assert shelf.need(digests) == set(digests[1:3])
    assert shelf.epoch() != epoch
    shelf.close()
    assert sum(path.stat().st_size for path in shelf.folder.iterdir()) <= shelf.cap_bytes


def test_damaged_content_reads_as_none_and_can_be_put_again(shelf):
    digest = put(shelf, b"sound")
    with closing(sqlite3.connect(shelf.folder / FILE_NAME)) as db, db:
        db.execute("UPDATE contents SET data = x'00'")
    assert shelf.read(digest) is None
    assert shelf.read(put(shelf, b"sound")) == b"sound"


def test_a_ruined_file_is_set_aside(shelf):
    shelf.folder.mkdir()
    (shelf.folder / FILE_NAME).write_bytes(b"not a database" * 100)
    with suppress(ShelfError):
        put(shelf, b"first")
    assert shelf.read(put(shelf, b"second")) == b"second"


def test_processes_share_it(shelf):
    script = """
import pathlib, sys
from otto.snapshots.blob_store import Shelf, digest_of
shelf = Shelf(pathlib.Path(sys.argv[1]))
print(flush=True), input()
for n in range(20):
    shelf.put({digest_of(data): data for data in (b"%d" % n, f"{sys.argv[2]} {n}".encode())})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, shelf.folder, name], **pipes) for name in "abc"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert not shelf.need(digest_of(f"{name} {n}".encode()) for name in "abc" for n in range(20))
