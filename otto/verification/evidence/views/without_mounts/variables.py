"""Changing a command and its variables, so that tools build in the copy and leave the real project alone."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.cargo_folders import (
    CARGO_FOLDER_VARIABLES,
    CARGO_SETTINGS_NAMES,
    cargo_folder_settings,
)
from otto.verification.evidence.views.without_mounts.layout import CopyLayout

# The group is an absolute path, or one that starts with `~` or a variable.
_CARGO_FOLDER_IN_COMMAND = re.compile(r"""(?:CARGO_TARGET_DIR=|--target-dir[= ])["']?([/~$][^\s"';&|]*)""")


def variables_for_copy(variables: Mapping[str, str], layout: CopyLayout, tree: FileTree) -> dict[str, str]:
    """The variables with their paths redirected, and with those that keep tools in the copy. It blocks."""
    changed = {name: layout.paths.redirect_value(value) for name, value in variables.items()}
    # Otherwise git could find a repository above the copy, such as one that holds the home folder.
    changed["GIT_CEILING_DIRECTORIES"] = str(layout.folder)
    if _has_python_environment(changed, layout, tree):
        # `uv run` would install the project again, which needs the network and changes the environment.
        changed["UV_NO_SYNC"] = "1"
    # Cargo judges by file times, so two versions of a project must never share a build folder.
    settings = cargo_folder_settings(_folders_with_cargo_settings(layout, tree), changed)
    named = {name: str(path) for name, path in settings} | changed
    for name in CARGO_FOLDER_VARIABLES:
        if name in named and _leaves_copy(named[name], layout):
            changed[name] = str(_cargo_folder(layout))
    return changed


def command_for_copy(command: str, layout: CopyLayout) -> str:
    """The command with its paths redirected, including a build folder that it gives to Cargo."""
    command = layout.paths.redirect_command(command, layout.home)
    for folder in _CARGO_FOLDER_IN_COMMAND.findall(command):
        if not folder.startswith((str(layout.folder), "$PWD", "$(pwd)")):
            own_folder = _cargo_folder(layout).as_posix()
            command = re.sub(rf"(?<![\w/.-]){re.escape(folder)}(?![\w.-])", own_folder, command)
    return command


def _has_python_environment(variables: Mapping[str, str], layout: CopyLayout, tree: FileTree) -> bool:
    name = variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    projects = [layout.root / path for path in tree.states if path.endswith("/pyproject.toml")]
    folders = [layout.root, *(project.parent for project in projects)]
    folders += map(layout.mirror_of, layout.folders_above[:-1])
    return any(os.path.lexists(folder / name / "pyvenv.cfg") for folder in folders)


def _cargo_folder(layout: CopyLayout) -> Path:
    return layout.folder / ".cargo-target"


def _leaves_copy(folder: str, layout: CopyLayout) -> bool:
    is_template = "{" in folder
    return is_template or not Path(os.path.normpath(layout.root / folder)).is_relative_to(layout.root)


def _folders_with_cargo_settings(layout: CopyLayout, tree: FileTree) -> list[Path]:
    """The folders whose `.cargo` may hold settings: those above the workspace, and then those in the copy."""
    endings = tuple(f".cargo/{name}" for name in CARGO_SETTINGS_NAMES)
    inside = [(layout.root / path).parents[1] for path in tree.states if path.endswith(endings)]
    return [*reversed(tree.root.parents), *inside]
