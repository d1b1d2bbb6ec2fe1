"""The sandbox's view of the home folder: hidden, but for what a project's tools need."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH117, PTH119, PTH207

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from otto.execution.sandbox.home_exceptions import Openings
from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.paths import cache_home, is_within
from otto.execution.sandbox.program_needs import Programs
from otto.execution.sandbox.project_links import ProjectLinks, environments, project_links
from otto.files.git_settings import expand_home, read_small_text, user_settings
from otto.files.path_text import home_folder, real_path

_MOVED = {".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME", ".local/state/": "XDG_STATE_HOME"}
# An include opens nothing but a file of settings.
_GIT_SETTINGS_START = re.compile(r"\ufeff?(?:\s|[#;].*+)*+(?:\[|\Z)")
_GIT_FILES = re.compile(
    r'(?mi)^\s*(?:excludesfile|attributesfile|template(?:dir)?)\s*=\s*"?([~/][^"#;\r\n]*)'
)


class HiddenHome:
    """Finds the exceptions for a session whose commands may write `folders` and `caches`.

    The symlinks on the way to `also_named` paths are kept, as commands are given those names.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        folders: Sequence[Path],
        caches: Sequence[Path] = (),
        also_named: Sequence[Path] = (),
    ) -> None:
        self._also_named = also_named
        self._environ, self._folders, self._caches = environ, folders, caches
        self._named = home_folder(environ)
        self.path = real_path(self._named)
        self._openings: Openings | None = None

    @cached_property
    def can_be_hidden(self) -> bool:
        """Some accounts have / or a folder of the system's programs as their home."""
        system = (real_path(path) for path in ("/usr/bin", "/usr/sbin", "/bin", "/etc", "/dev"))
        return self.path.is_dir() and not any(place.is_relative_to(self.path) for place in system)

    def openings(self) -> Openings:
        """As things stand now. It blocks, for long only when something has changed."""
        if not self._openings or not self._openings.is_current():
            self._openings = self._collect()
        return self._openings

    def git_settings_files(self) -> list[Path]:
        """The person's own, without what they include, in the order that git reads them."""
        if named := self._environ.get("GIT_CONFIG_GLOBAL"):
            return [Path(named).absolute()]
        folder = Path(self._environ.get("XDG_CONFIG_HOME") or self._named / ".config")
        return [folder.absolute() / "git/config", self._named / ".gitconfig"]

    def git_files(self) -> list[str]:
        """The real paths of those, and of all that they include."""
        included = user_settings(self._named, self._environ).included
        return [str(real_path(file)) for file in (*self.git_settings_files(), *included)]

    @cached_property
    def _links(self) -> list[ProjectLinks]:
        """Read once, before the first command, so that no command opens a folder by pointing to it."""
        return [project_links(folder, self.path) for folder in self._folders]

    def _collect(self) -> Openings:
        openings = Openings(
            str(self.path), [str(real_path(path)) for path in (*self._folders, *self._caches)]
        )
        programs = Programs(openings)
        self._add_listed(openings)
        self._add_variables(openings, programs)
        self._add_programs(programs)
        self._add_git_settings(openings)
        for folder, links in zip(self._folders, self._links, strict=True):
            self._add_project(openings, programs, folder, links)
        self._add_other_names(openings)
        return openings

    def _add_listed(self, openings: Openings) -> None:
        for name in lists("home")["folders"]:
            for path in self._places(name):
                openings.open(path)
        for name in lists("home")["settings"]:
            for path in self._places(name):
                openings.open_settings(path)

    def _add_variables(self, openings: Openings, programs: Programs) -> None:
        listed = lists("home")["variables"]
        adders = {
            "folders": openings.open,
            "settings": openings.open_settings,
            "prefixes": programs.add_prefix,
            "programs": programs.add_program,
        }
        for kind, add in adders.items():
            for variable in listed[kind]:
                for path in self._paths_in(variable):
                    add(path)
        for variable, parts in listed["parts"].items():
            for path in self._paths_in(variable):
                for part in parts:
                    openings.open(f"{path}/{part}")
        for variable in self._environ:
            if variable.endswith(("_HOME", "ROOT", "_DIR", "_PREFIX")):
                for path in self._paths_in(variable):
                    programs.add_toolchain(path)

    def _add_programs(self, programs: Programs) -> None:
        for folder in self._paths_in("PATH"):
            programs.add_path_folder(folder)
        for folder in self._paths_in("PYTHONPATH"):
            programs.add_python_source(folder)
        # Some tools run Otto's own Python inside.
        programs.add_program(sys.executable)
        pyenv = self._environ.get("PYENV_ROOT") or f"{self.path}/.pyenv"
        for prefix in (f"{self.path}/.local", *glob.glob(f"{glob.escape(pyenv)}/versions/*")):
            programs.add_editable_installs(prefix)

    def _add_git_settings(self, openings: Openings) -> None:
        settings = user_settings(self._named, self._environ)
        included = [*settings.included, *(Path(path) for links in self._links for path in links.git_settings)]
        files = [*self.git_settings_files(), self._named / ".gitconfig", *included]
        texts = {str(file.absolute()): read_small_text(file) for file in files}
        for name, text in texts.items():
            openings.watch(openings.resolve(name)[0])
            if _GIT_SETTINGS_START.match(text):
                openings.open_settings(name)
        for file in (*self.git_settings_files(), *settings.included):
            if not openings.can_be_forged(str(real_path(file))):
                text = texts[str(file.absolute())]
                hooks = [path for path in settings.hooks_paths if os.path.basename(path) in text]
                for path in (*_GIT_FILES.findall(text), *hooks):
                    if os.path.isabs(path := expand_home(path.strip(), self._named)):
                        openings.open(path)

    def _add_project(self, openings: Openings, programs: Programs, folder: Path, links: ProjectLinks) -> None:
        for path in links.repository:
            openings.open_whole(path)
        for path in links.python_sources:
            programs.add_python_source(path)
        for path in links.node_packages:
            openings.open(path)
        for top in {folder, *map(Path, links.repository[:1])}:
            openings.watch(str(top))
            for environment in environments(top):
                programs.add_prefix(environment, trusted=False)
        above = Path(links.repository[0]) if links.repository else folder
        for parent in (*(p for p in above.parents if p.is_relative_to(self.path)), self.path):
            openings.open(f"{parent}/node_modules")
            for name in lists("home")["inherited"]:
                openings.open_settings(f"{parent}/{name}")

    def _add_other_names(self, openings: Openings) -> None:
        """Keeps the symlinks through which the person, and their tools, name the open folders."""
        named = [self._named, cache_home(self._environ), *self._caches, *self._also_named]
        for path in (*named, *map(Path, self._paths_in("PWD"))):
            openings.resolve(str(path.absolute()))
        for name in openings.names_in(str(self.path)):
            link = self.path / name
            if link.is_symlink() and any(
                is_within(str(folder), str(real_path(link))) for folder in self._folders
            ):
                openings.resolve(str(link))

    def _places(self, name: str) -> Iterator[str]:
        yield f"{self.path}/{name}"
        if name.startswith(".cache/"):
            yield f"{cache_home(self._environ)}/{name.removeprefix('.cache/')}"
        for start, variable in _MOVED.items():
            if name.startswith(start):
                yield from (f"{folder}/{name.removeprefix(start)}" for folder in self._paths_in(variable))

    def _paths_in(self, variable: str) -> list[str]:
        paths = (expand_home(path, self._named) for path in self._environ.get(variable, "").split(":"))
        return [path for path in paths if path.startswith("/")]
