"""Deciding what stays visible when the sandbox hides the user's home folder.

A project's tools need toolchains, package caches and settings from there. They are found from the lists in
home.toml, from environment variables, from the programs on PATH, from git's settings, and from the project.
Such paths are called exceptions, and to "open" a path means to make it readable for commands.
"""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH117, PTH119, PTH207

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from otto.execution.sandbox.home_exceptions import HomeExceptions
from otto.execution.sandbox.lists import home_lists
from otto.execution.sandbox.paths import cache_home, is_within
from otto.execution.sandbox.program_needs import ProgramNeeds
from otto.execution.sandbox.project_links import ProjectLinks, find_project_links, virtual_environments
from otto.files.git_settings import expand_home, read_small_text, user_settings
from otto.files.path_text import home_folder, real_path

# Each of these folders in the home folder can be moved by a variable.
_XDG_VARIABLES = {
    ".config/": "XDG_CONFIG_HOME",
    ".local/share/": "XDG_DATA_HOME",
    ".local/state/": "XDG_STATE_HOME",
}
_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/etc", "/dev")
# A variable with one of these endings may name a toolchain that home.toml doesn't know.
_TOOLCHAIN_VARIABLE_ENDINGS = ("_HOME", "ROOT", "_DIR", "_PREFIX")
# Git's settings start with comments or a [section]. An included file that starts in any other way stays
# hidden.
_LOOKS_LIKE_GIT_SETTINGS = re.compile(r"\ufeff?(?:\s|[#;].*+)*+(?:\[|\Z)")
_PATH_IN_GIT_SETTINGS = re.compile(
    r'(?mi)^\s*(?:excludesfile|attributesfile|template(?:dir)?)\s*=\s*"?([~/][^"#;\r\n]*)'
)


class HiddenHome:
    """The user's home folder, as one session's commands see it. `path` is its real path."""

    def __init__(
        self,
        environ: Mapping[str, str],
        folders: Sequence[Path],
        caches: Sequence[Path] = (),
        also_named: Sequence[Path] = (),
    ) -> None:
        """`folders` are the workspace's folders. Commands can write them, and the `caches` too.

        `also_named` are other paths that commands are told of. The symlinks on the way to them are kept.
        """
        self._environ = environ
        self._folders = folders
        self._caches = caches
        self._also_named = also_named
        self._unresolved_path = home_folder(environ)
        self.path = real_path(self._unresolved_path)
        self._exceptions: HomeExceptions | None = None

    @cached_property
    def can_be_hidden(self) -> bool:
        """False for an account whose home folder is /, or holds the system's programs."""
        system_folders = map(real_path, _SYSTEM_FOLDERS)
        return self.path.is_dir() and not any(folder.is_relative_to(self.path) for folder in system_folders)

    def exceptions(self) -> HomeExceptions:
        """What stays visible, as things stand now. It blocks, and is slow only after a change."""
        if not self._exceptions or not self._exceptions.is_current():
            self._exceptions = self._collect_exceptions()
        return self._exceptions

    def git_settings_files(self) -> list[Path]:
        """The user's own git settings files, in the order that git reads them, without their includes."""
        if override := self._environ.get("GIT_CONFIG_GLOBAL"):
            return [Path(override).absolute()]
        config_folder = Path(self._environ.get("XDG_CONFIG_HOME") or self._unresolved_path / ".config")
        return [config_folder.absolute() / "git/config", self._unresolved_path / ".gitconfig"]

    def git_settings_with_includes(self) -> list[str]:
        """The real paths of the user's git settings files, and of every file that they include."""
        included = user_settings(self._unresolved_path, self._environ).included
        return [str(real_path(file)) for file in (*self.git_settings_files(), *included)]

    @cached_property
    def _project_links(self) -> list[ProjectLinks]:
        """What each workspace folder links to.

        This is read once, before the first command, so no command can open a folder by linking to it.
        """
        return [find_project_links(folder, self.path) for folder in self._folders]

    def _collect_exceptions(self) -> HomeExceptions:
        writable = [str(real_path(path)) for path in (*self._folders, *self._caches)]
        exceptions = HomeExceptions(str(self.path), writable)
        programs = ProgramNeeds(exceptions)
        self._add_listed_paths(exceptions)
        self._add_paths_from_variables(exceptions, programs)
        self._add_installed_programs(programs)
        self._add_git_settings(exceptions)
        for folder, links in zip(self._folders, self._project_links, strict=True):
            self._add_project(exceptions, programs, folder, links)
        self._keep_symlinks_to_open_folders(exceptions)
        return exceptions

    def _add_listed_paths(self, exceptions: HomeExceptions) -> None:
        for name in home_lists()["folders"]:
            for path in self._locations_of(name):
                exceptions.open(path)
        for name in home_lists()["settings"]:
            for path in self._locations_of(name):
                exceptions.open_settings(path)

    def _add_paths_from_variables(self, exceptions: HomeExceptions, programs: ProgramNeeds) -> None:
        listed = home_lists()["variables"]
        for path in self._paths_in(*listed["folders"]):
            exceptions.open(path)
        for path in self._paths_in(*listed["settings"]):
            exceptions.open_settings(path)
        for path in self._paths_in(*listed["prefixes"]):
            programs.add_prefix(path)
        for path in self._paths_in(*listed["programs"]):
            programs.add_program(path)
        for variable, parts in listed["parts"].items():
            for path in self._paths_in(variable):
                for part in parts:
                    exceptions.open(f"{path}/{part}")
        for variable in self._environ:
            if variable.endswith(_TOOLCHAIN_VARIABLE_ENDINGS):
                for path in self._paths_in(variable):
                    programs.add_if_toolchain(path)

    def _add_installed_programs(self, programs: ProgramNeeds) -> None:
        for folder in self._paths_in("PATH"):
            programs.add_path_folder(folder)
        for folder in self._paths_in("PYTHONPATH"):
            programs.add_python_source(folder)
        # Some tools run Otto's own Python in the sandbox.
        programs.add_program(sys.executable)
        pyenv = self._environ.get("PYENV_ROOT") or f"{self.path}/.pyenv"
        for prefix in (f"{self.path}/.local", *glob.glob(f"{glob.escape(pyenv)}/versions/*")):
            programs.add_editable_installs(prefix)

    def _add_git_settings(self, exceptions: HomeExceptions) -> None:
        """Open git's settings files, and the ignore files, templates and hooks that they name.

        Names are taken only from the user's own settings, and never from a project's.
        """
        settings = user_settings(self._unresolved_path, self._environ)
        files = [*self.git_settings_files(), self._unresolved_path / ".gitconfig", *settings.included]
        files += [Path(path) for links in self._project_links for path in links.git_settings]
        texts = {str(file.absolute()): read_small_text(file) for file in files}
        for path, text in texts.items():
            exceptions.watch(exceptions.follow(path).path)
            if _LOOKS_LIKE_GIT_SETTINGS.match(text):
                exceptions.open_settings(path)
        for file in (*self.git_settings_files(), *settings.included):
            if exceptions.is_writable_by_commands(str(real_path(file))):
                continue
            text = texts[str(file.absolute())]
            hooks_paths = [path for path in settings.hooks_paths if os.path.basename(path) in text]
            for name in (*_PATH_IN_GIT_SETTINGS.findall(text), *hooks_paths):
                path = expand_home(name.strip(), self._unresolved_path)
                if os.path.isabs(path):
                    exceptions.open(path)

    def _add_project(
        self, exceptions: HomeExceptions, programs: ProgramNeeds, folder: Path, links: ProjectLinks
    ) -> None:
        """Open what the workspace `folder` links to, and the settings that its tools look for above it."""
        project_top = links.work_tree or folder
        if links.work_tree:
            exceptions.open_whole(str(links.work_tree))
        for path in links.git_folders:
            exceptions.open_whole(path)
        for path in links.python_sources:
            programs.add_python_source(path)
        for path in links.node_packages:
            exceptions.open(path)
        for top in {folder, project_top}:
            exceptions.watch(str(top))
            for environment in virtual_environments(top):
                programs.add_prefix(environment, trusted=False)
        folders_above = [parent for parent in project_top.parents if parent.is_relative_to(self.path)]
        for parent in (*folders_above, self.path):
            exceptions.open(f"{parent}/node_modules")
            for name in home_lists()["inherited"]:
                exceptions.open_settings(f"{parent}/{name}")

    def _keep_symlinks_to_open_folders(self, exceptions: HomeExceptions) -> None:
        """Keep the symlinks through which the user, and their tools, name the folders that are open."""
        named = [self._unresolved_path, cache_home(self._environ), *self._caches, *self._also_named]
        for path in (*named, *map(Path, self._paths_in("PWD"))):
            exceptions.follow(str(path.absolute()))
        for name in exceptions.list_and_watch(str(self.path)):
            link = self.path / name
            if link.is_symlink():
                target = str(real_path(link))
                if any(is_within(str(folder), target) for folder in self._folders):
                    exceptions.follow(str(link))

    def _locations_of(self, name: str) -> Iterator[str]:
        """Where a path from home.toml may be: in the home folder, or where an XDG variable has moved it."""
        yield f"{self.path}/{name}"
        if name.startswith(".cache/"):
            yield f"{cache_home(self._environ)}/{name.removeprefix('.cache/')}"
        for prefix, variable in _XDG_VARIABLES.items():
            if name.startswith(prefix):
                for folder in self._paths_in(variable):
                    yield f"{folder}/{name.removeprefix(prefix)}"

    def _paths_in(self, *variables: str) -> list[str]:
        """The absolute paths in these variables, each of which may hold several with colons between."""
        entries = (entry for variable in variables for entry in self._environ.get(variable, "").split(":"))
        paths = (expand_home(entry, self._unresolved_path) for entry in entries)
        return [path for path in paths if path.startswith("/")]
