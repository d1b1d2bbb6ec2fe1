"""Locating and creating Otto's home."""

import os
from pathlib import Path

import pytest

from otto.config.home import Home
from otto.core.errors import ConfigError


@pytest.mark.parametrize(("given", "folder"), [("", ".otto"), ("~/elsewhere", "elsewhere")])
def test_home_is_under_the_given_user_folder(tmp_path, given, folder):
    home = Home.locate({"HOME": str(tmp_path), "USERPROFILE": str(tmp_path), "OTTO_HOME": given})
    assert home == Home(tmp_path / folder, tmp_path / folder / ".env")


def test_relative_paths_become_absolute():
    home = Home.locate({"OTTO_HOME": "h", "OTTO_ENV_FILE": "keys"})
    assert (home.database, home.env_file) == (Path.cwd() / "h" / "otto.db", Path.cwd() / "keys")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o755, 0o700), (0o1777, 0o1777)])
def test_home_is_private_unless_it_is_a_shared_folder(tmp_path, before, after):
    home = Home.locate({"OTTO_HOME": str(tmp_path / "a" / "b")})
    if before:
        home.path.mkdir(parents=True)
        home.path.chmod(before)
    home.ensure()
    assert home.path.stat().st_mode & 0o7777 == after


def test_a_file_in_place_of_the_home_names_the_fix(tmp_path):
    (tmp_path / "f").touch()
    with pytest.raises(ConfigError, match=r"a file has that name.*OTTO_HOME"):
        Home.locate({"OTTO_HOME": str(tmp_path / "f")}).ensure()
