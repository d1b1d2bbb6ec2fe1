"""Reading and writing a configuration file, and the errors when that fails."""

import errno
import os

import pytest

from otto.config.files import MAX_CONFIG_BYTES, read_text, write_private
from otto.core.errors import ConfigError

posix = pytest.mark.skipif(os.name == "nt", reason="needs modes, links and pipes")


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("cp1252", 2)])
def test_another_encoding_is_named_with_its_line(tmp_path, encoding, line):
    (tmp_path / "f").write_bytes(("a=1\n# señor\n" if line == 2 else "a=1\n").encode(encoding))
    with pytest.raises(ConfigError, match=rf"f, line {line}: .*UTF-16.*Save the file as UTF-8"):
        read_text(tmp_path / "f")


def test_an_oversized_file_is_refused_with_the_limit(tmp_path):
    (tmp_path / "f").write_bytes(b"#" * (MAX_CONFIG_BYTES + 1))
    with pytest.raises(ConfigError, match="limit of 1 MB"):
        read_text(tmp_path / "f")


def test_a_folder_in_place_of_a_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match="can't be read"):
        read_text(tmp_path)


@posix
def test_writing_keeps_a_link_and_makes_the_file_private(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    write_private(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@posix
def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConfigError, match="not a regular file"):
        write_private(tmp_path / "pipe", "x")
    assert (tmp_path / "pipe").is_fifo()


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    (tmp_path / "f").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ConfigError, match="No space left"):
        write_private(tmp_path / "f", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
