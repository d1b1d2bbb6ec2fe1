"""Finding the folders that Cargo is told to build in.

Cargo trusts a product that is newer than its sources. So a view must never build in a folder that the real
project uses, or the next real build would keep the view's products.
"""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from otto.files.git_settings import read_small_text
from otto.files.path_text import home_folder

CARGO_FOLDER_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
# The names that a settings file can have in a `.cargo` folder.
CARGO_SETTINGS_NAMES = ("config.toml", "config")

_VARIABLE_BY_SETTING = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def cargo_home(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("CARGO_HOME") or home_folder(variables) / ".cargo")


def cargo_folder_settings(
    folders: Iterable[Path], variables: Mapping[str, str]
) -> Iterator[tuple[str, Path]]:
    """Each build folder that the settings of Cargo's home and of `folders` name, in that order. It blocks.

    Each comes with the variable that overrides it. A path may hold a template, such as `{workspace-root}`.
    """
    home = cargo_home(variables)
    for folder in (home, *(folder / ".cargo" for folder in folders)):
        for name in CARGO_SETTINGS_NAMES:
            with suppress(tomllib.TOMLDecodeError, AttributeError, RecursionError):
                build = tomllib.loads(read_small_text(folder / name).removeprefix("\ufeff")).get("build", {})
                for setting, variable in _VARIABLE_BY_SETTING.items():
                    if isinstance(build.get(setting), str):
                        yield variable, folder.parent / build[setting]
