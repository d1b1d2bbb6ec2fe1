"""Saving, pruning and sharing blobs."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from otto.snapshots.blob_database import FILE_NAME, BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of


@pytest.fixture
def blob_store(tmp_path):
    with closing(BlobStore(tmp_path / "history", cap_bytes=300_000)) as made:
        yield made


def put(blob_store, data):
    blob_store.put({digest_of(data): data})
    return digest_of(data)


def test_only_the_owner_can_read_the_store(blob_store):
    put(blob_store, b"private")
    assert not any(path.stat().st_mode & 0o077 for path in (blob_store.folder, *blob_store.folder.iterdir()))


def test_pruning_drops_the_least_recently_needed_and_frees_the_disk(blob_store):
    digests = [put(blob_store, os.urandom(100_000)) for _ in range(4)]
    blob_store.mark_needed(digests[:1])
    epoch = blob_store.epoch()
    blob_store.prune()
    assert blob_store.mark_needed(digests) == set(digests[1:3])
    assert blob_store.epoch() != epoch
    blob_store.close()
    assert sum(path.stat().st_size for path in blob_store.folder.iterdir()) <= blob_store.cap_bytes


def test_damaged_content_reads_as_none_and_can_be_put_again(blob_store):
    digest = put(blob_store, b"sound")
    with closing(sqlite3.connect(blob_store.folder / FILE_NAME)) as db, db:
        db.execute("UPDATE contents SET data = x'00'")
    assert blob_store.read(digest) is None
    assert blob_store.read(put(blob_store, b"sound")) == b"sound"


def test_a_damaged_database_is_replaced_by_a_new_one(blob_store):
    blob_store.folder.mkdir()
    (blob_store.folder / FILE_NAME).write_bytes(b"not a database" * 100)
    with suppress(BlobStoreError):
        put(blob_store, b"first")
    assert blob_store.read(put(blob_store, b"second")) == b"second"


def test_several_processes_can_write_to_the_store_at_once(blob_store):
    script = """
import pathlib, sys
from otto.snapshots.blob_store import BlobStore, digest_of
store = BlobStore(pathlib.Path(sys.argv[1]))
print(flush=True), input()
for n in range(20):
    store.put({digest_of(data): data for data in (b"%d" % n, f"{sys.argv[2]} {n}".encode())})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, blob_store.folder, name], **pipes) for name in "abc"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert not blob_store.mark_needed(digest_of(f"{name} {n}".encode()) for name in "abc" for n in range(20))
