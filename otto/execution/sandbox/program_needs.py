"""Finding what installed programs and Python environments need from the hidden home folder.

The sandbox hides the user's home folder. A path in it that stays visible is an exception, and to "open" a
path means to make it one (see `home_exceptions.py`).
"""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH113, PTH114, PTH115, PTH118, PTH119, PTH120, PTH123, PTH207

import glob
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from otto.execution.home_expansion import expand_home_prefix
from otto.execution.sandbox.home_exceptions import HomeExceptions
from otto.execution.sandbox.lists import home_lists
from otto.execution.sandbox.paths import change_stamp, is_within, parents
from otto.files.git_settings import read_small_text

_MAX_SCRIPT_BYTES = 2048
_PROGRAM_FOLDER_NAMES = ("bin", "sbin", "libexec", "condabin")
# The first bytes of a script, a Linux program, and the two kinds of macOS program.
_PROGRAM_SIGNATURES = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# The rest of a line that names another program: a script's `#!` line, or a wrapper's `exec`.
_LAUNCH_LINE = re.compile(r"""(?m)(?:\A#!|\bexec\b)(.*)""")
_ABSOLUTE_PATH = re.compile(
    r""""((?:/|\$HOME/|\$\{HOME\}/)[^"]+)"|'(/[^']+)'|(?<!\S)((?:/|~/|\$HOME/)[^\s"';]+)"""
)


class ProgramNeeds:
    """Follows programs to the files that they need, and adds those to the home folder's exceptions.

    `trusted` is False if a path was reached through a file or symlink that a command could have written. From
    there on, only what is clearly a toolchain (an installed language) or a virtual environment is opened.
    """

    def __init__(self, exceptions: HomeExceptions) -> None:
        self._exceptions = exceptions
        self._visited: set[tuple[str, str, bool]] = set()

    def add_path_folder(self, path: str) -> None:
        """Add a folder that is on PATH, and the programs in it."""
        exceptions = self._exceptions
        folder, trusted = exceptions.follow(path)
        if not self._is_first_visit("path folder", folder, trusted):
            return
        # A folder that holds the workspace probably holds other projects, so only its programs are opened.
        if trusted and not exceptions.contains_writable_folder(folder):
            exceptions.open(folder)
        self._add_installation(folder, trusted)
        exceptions.watch(folder)
        trusted = trusted and not exceptions.is_writable_by_commands(folder)
        for program in _programs_to_follow(folder, exceptions.home, change_stamp(folder)):
            self.add_program(program, trusted)

    def add_program(self, path: str, trusted: bool = True) -> None:
        """Add a program, its installation, and whatever it links to or starts."""
        exceptions = self._exceptions
        folder, folder_is_trusted = exceptions.follow(os.path.dirname(path))
        file = os.path.join(folder, os.path.basename(path))
        trusted = trusted and folder_is_trusted
        if not self._is_first_visit("program", file, trusted) or not os.path.isfile(file):
            return
        self._add_installation(folder, trusted)
        trusted = trusted and not exceptions.is_writable_by_commands(file)
        if os.path.islink(file):
            # Links are followed one at a time, because a virtual environment's `python` is itself a link.
            exceptions.follow(file)
            with suppress(OSError):
                self.add_program(os.path.join(folder, os.readlink(file)), trusted)
        elif is_within(file, exceptions.home):
            if trusted:
                exceptions.open(file)
            for program in _programs_started_by(file, exceptions.home):
                self.add_program(program, trusted)

    def add_prefix(self, path: str, trusted: bool = True) -> None:
        """Add a folder that has a `bin` in it, such as a virtual environment."""
        prefix = self._exceptions.follow(path)
        self._add_installation(f"{prefix.path}/bin", trusted and prefix.trusted)

    def add_if_toolchain(self, path: str) -> None:
        folder = self._exceptions.follow(path).path
        if self._exceptions.is_toolchain(folder):
            self._exceptions.open(folder)

    def add_editable_installs(self, prefix: str) -> None:
        """Add the source folders of the packages that `pip install -e` has put in a Python prefix."""
        for site_packages in site_packages_folders(prefix):
            self._exceptions.watch(site_packages)
            for source in editable_sources(site_packages):
                self.add_python_source(source)

    def add_python_source(self, path: str) -> None:
        """Add a Python package, or the importable parts of a folder. The rest of the folder stays hidden."""
        exceptions = self._exceptions
        folder, trusted = exceptions.follow(path)
        if (
            not trusted
            or not is_within(folder, exceptions.home)
            or exceptions.is_writable_by_commands(folder)
        ):
            return
        if os.path.basename(folder) in ("src", "site-packages") or _is_importable(folder):
            exceptions.open(folder)
            return
        exceptions.listable_folders.add(folder)
        for name in exceptions.list_and_watch(folder):
            child = f"{folder}/{name}"
            if name.startswith(".") or os.path.islink(child):
                continue
            if _is_importable(child) or (not exceptions.is_shared_folder(folder) and _is_namespace(child)):
                exceptions.open(child)

    def _add_installation(self, folder: str, trusted: bool) -> None:
        """Add what a program in `folder` needs from the folders around it, such as `lib` beside `bin`."""
        exceptions = self._exceptions
        if not self._is_first_visit("installation", folder, trusted):
            return
        prefix, name = os.path.split(folder)
        is_virtual_environment = name == "bin" and os.path.isfile(f"{prefix}/pyvenv.cfg")
        toolchain = next(filter(exceptions.is_toolchain, (folder, *parents(folder))), None)
        if toolchain:
            exceptions.open(toolchain)
        elif trusted and "/node_modules/" in f"{folder}/":
            exceptions.open(f"{folder}/".partition("/node_modules/")[0] + "/node_modules")
        elif is_virtual_environment or (trusted and name in _PROGRAM_FOLDER_NAMES):
            for part in home_lists()["beside_programs"]:
                exceptions.open(f"{prefix}/{part}")
        trusted = trusted and not exceptions.is_writable_by_commands(prefix)
        if is_virtual_environment:
            self._add_base_python(prefix, trusted)
        if trusted and name == "bin":
            self.add_editable_installs(prefix)

    def _add_base_python(self, environment: str, trusted: bool) -> None:
        """Add the Python that a virtual environment was made from."""
        settings_file = f"{environment}/pyvenv.cfg"
        self._exceptions.watch(settings_file)
        self.add_program(os.path.join(environment, "bin/python"), trusted)
        if home_line := re.search(r"(?m)^home\s*=\s*(/.*?)\s*$", read_small_text(Path(settings_file))):
            base = self._exceptions.follow(home_line[1])
            self._add_installation(base.path, trusted and base.trusted)

    def _is_first_visit(self, kind: str, path: str, trusted: bool) -> bool:
        visit = (kind, path, trusted)
        is_first = visit not in self._visited
        self._visited.add(visit)
        return is_first


def site_packages_folders(prefix: str) -> list[str]:
    return glob.glob(f"{glob.escape(prefix)}/lib/py*/*-packages")


def editable_sources(site_packages: str) -> list[str]:
    """The folders and modules that a site-packages folder imports from elsewhere."""
    sources = []
    for name in glob.glob("*.pth", root_dir=site_packages) + glob.glob("*.egg-link", root_dir=site_packages):
        lines = map(str.strip, read_small_text(Path(site_packages, name)).splitlines())
        sources += [os.path.join(site_packages, line) for line in lines if line.startswith(("/", "../"))]
    # Some build tools write an import hook instead, which has the paths in it as strings.
    for name in glob.glob("_*editable*.py", root_dir=site_packages):
        for path in re.findall(r"""['"](/[^'"\n]+)['"]""", read_small_text(Path(site_packages, name))):
            sources += [path.removesuffix("/__init__.py"), f"{path}.py"]
    return [source for source in sources if os.path.exists(source)]


def _is_importable(path: str) -> bool:
    return path.endswith((".py", ".so", ".egg-info", ".dist-info")) or os.path.isfile(f"{path}/__init__.py")


def _is_namespace(folder: str) -> bool:
    """Whether it could be a namespace package, because it holds a package."""
    return bool(glob.glob("*/__init__.py", root_dir=folder))


@lru_cache(maxsize=256)
def _programs_to_follow(folder: str, home: str, folder_stamp: tuple[int, ...]) -> tuple[str, ...]:
    """The programs in `folder` that may need files from the home folder.

    If `folder` is in the home folder, these are all of its programs. Otherwise they are its symlinks into the
    home folder.

    `folder_stamp` is there only so that the cache misses when the folder has changed.
    """
    programs = []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            if is_within(folder, home):
                if not entry.name.startswith(".") and _is_program(entry.path):
                    programs.append(entry.path)
            elif entry.is_symlink() and is_within(os.path.realpath(entry.path), home):
                programs.append(entry.path)
    return tuple(programs)


def _is_program(path: str) -> bool:
    """Whether the file is an executable program.

    Some file systems mark every document as executable, so the file's first bytes are checked too.
    """
    with suppress(OSError):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as file:
                return file.read(4).startswith(_PROGRAM_SIGNATURES)
    return False


def _programs_started_by(script: str, home: str) -> list[str]:
    """The interpreter that a script names, and the programs that it runs with `exec`."""
    try:
        with open(script, "rb") as file:
            text = os.fsdecode(file.read(_MAX_SCRIPT_BYTES).replace(b"\0", b""))
    except OSError:
        return []
    if not text.startswith("#!"):
        return []
    names = (
        "".join(groups) for line in _LAUNCH_LINE.findall(text) for groups in _ABSOLUTE_PATH.findall(line)
    )
    paths = (expand_home_prefix(name, home) for name in names)
    return [path for path in paths if path.endswith((".js", ".py", ".jar")) or _is_program(path)]
