"""Changing a command and its variables, so that tools build in the copy and leave the real project alone."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from otto.files.git_settings import read_small_text
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.without_mounts.plan import CopyLayout

_CARGO_FOLDER_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_CARGO_FOLDER_IN_COMMAND = re.compile(r"""((?:CARGO_TARGET_DIR=|--target-dir[= ])["']?)([/~$][^\s"';&|]*)""")


def variables_for_copy(variables: Mapping[str, str], layout: CopyLayout, tree: FileTree) -> dict[str, str]:
    """The variables with their paths redirected, and with those that keep tools in the copy. It blocks."""
    changed = {name: layout.paths.redirect_value(value) for name, value in variables.items()}
    # Otherwise git could find a repository above the copy, such as one that holds the home folder.
    changed["GIT_CEILING_DIRECTORIES"] = str(layout.folder)
    if _has_python_environment(changed, layout, tree):
        # `uv run` would install the project again, which needs the network and changes the environment.
        changed["UV_NO_SYNC"] = "1"
    # Cargo judges by file times, so two versions of a project must never share a build folder.
    named = {**dict(_cargo_folder_settings(changed, layout, tree)), **changed}
    for name in _CARGO_FOLDER_VARIABLES:
        if name in named and _leaves_copy(named[name], layout):
            changed[name] = str(_cargo_folder(layout))
    return changed


def command_for_copy(command: str, layout: CopyLayout) -> str:
    """The command with its paths redirected, including a build folder that it gives to Cargo."""
    command = layout.paths.redirect_command(command, layout.home)
    for _, folder in _CARGO_FOLDER_IN_COMMAND.findall(command):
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


def _cargo_folder_settings(
    variables: Mapping[str, str], layout: CopyLayout, tree: FileTree
) -> Iterator[tuple[str, str]]:
    """Each build folder that Cargo's settings files name, with the variable that overrides it."""
    inside = [path for path in tree.states if path.endswith((".cargo/config.toml", ".cargo/config"))]
    cargo_home = Path(variables.get("CARGO_HOME") or layout.home / ".cargo")
    folders = [cargo_home, *(parent / ".cargo" for parent in reversed(tree.root.parents))]
    files = [folder / name for folder in folders for name in ("config.toml", "config")]
    for file in [*files, *(layout.root / path for path in inside)]:
        with suppress(tomllib.TOMLDecodeError, AttributeError, RecursionError):
            build = tomllib.loads(read_small_text(file).removeprefix("\ufeff")).get("build", {})
            for key, name in (("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
                if isinstance(build.get(key), str):
                    yield name, str(file.parent.parent / build[key])
