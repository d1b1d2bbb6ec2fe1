"""Replacing a file atomically."""

import pytest

from otto.storage.atomic_files import write_atomically


@pytest.mark.parametrize("temporary_name", [None, "named.tmp"])
def test_a_write_that_fails_halfway_leaves_the_old_file_and_no_other(tmp_path, temporary_name):
    target = tmp_path / "file"
    temporary = tmp_path / temporary_name if temporary_name else None
    write_atomically(target, [b"old"], temporary=temporary)

    def failing_pieces():
        yield b"new"
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="the disk is full"):
        write_atomically(target, failing_pieces(), temporary=temporary)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}
