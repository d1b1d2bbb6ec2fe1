"""What the programs on PATH, and Python's environments, need from the home folder."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH113, PTH114, PTH115, PTH118, PTH119, PTH120, PTH123, PTH207

import glob
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from otto.execution.sandbox.home_exceptions import Openings
from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.paths import change_stamp, is_within, parents
from otto.files.git_settings import read_small_text

_SCRIPT_BYTES = 2048
_PROGRAM_FOLDERS = ("bin", "sbin", "libexec", "condabin")
# The interpreter of a script, and the program that a wrapper hands over to.
_STARTS = re.compile(r"""(?m)(?:\A#!|\bexec\b)(.*)""")
_PATH = re.compile(r""""((?:/|\$HOME/|\$\{HOME\}/)[^"]+)"|'(/[^']+)'|(?<!\S)((?:/|~/|\$HOME/)[^\s"';]+)""")


class Programs:
    """Adds to `openings`. What a command could have written opens only what is plainly a toolchain."""

    def __init__(self, openings: Openings) -> None:
        self._openings = openings
        self._seen: set[tuple[str, str, bool]] = set()

    def add_path_folder(self, path: str) -> None:
        openings = self._openings
        folder, trusted = openings.resolve(path)
        if not self._is_new("path", folder, trusted):
            return
        # Of a folder that holds the project among others, only the programs are opened.
        if trusted and not openings.leads_to_writable(folder):
            openings.open(folder)
        self._add_installation(folder, trusted)
        openings.watch(folder)
        trusted = trusted and not openings.can_be_forged(folder)
        for program in _programs_to_follow(folder, openings.home, change_stamp(folder)):
            self.add_program(program, trusted)

    def add_program(self, path: str, trusted: bool = True) -> None:
        openings = self._openings
        folder, trusted_folder = openings.resolve(os.path.dirname(path))
        file, trusted = os.path.join(folder, os.path.basename(path)), trusted and trusted_folder
        if not self._is_new("program", file, trusted) or not os.path.isfile(file):
            return
        self._add_installation(folder, trusted)
        trusted = trusted and not openings.can_be_forged(file)
        if os.path.islink(file):
            # Each step counts: an environment's `python` is itself a symlink.
            openings.resolve(file)
            with suppress(OSError):
                self.add_program(os.path.join(folder, os.readlink(file)), trusted)
        elif is_within(file, openings.home):
            if trusted:
                openings.open(file)
            for started in _started_by(file, openings.home):
                self.add_program(started, trusted)

    def add_prefix(self, path: str, trusted: bool = True) -> None:
        """A folder with a `bin` in it, such as a virtual environment."""
        prefix, trusted_path = self._openings.resolve(path)
        self._add_installation(f"{prefix}/bin", trusted and trusted_path)

    def add_toolchain(self, path: str) -> None:
        """Any folder, which is opened only if it is a toolchain."""
        if self._openings.is_toolchain(folder := self._openings.resolve(path)[0]):
            self._openings.open(folder)

    def add_editable_installs(self, prefix: str) -> None:
        for packages in package_folders(prefix):
            self._openings.watch(packages)
            for source in editable_sources(packages):
                self.add_python_source(source)

    def add_python_source(self, path: str) -> None:
        """What can be imported from a folder, or the package that it is. The rest stays hidden."""
        openings = self._openings
        folder, trusted = openings.resolve(path)
        if not trusted or not is_within(folder, openings.home) or openings.can_be_forged(folder):
            return
        if os.path.basename(folder) in ("src", "site-packages") or _is_importable(folder):
            openings.open(folder)
            return
        openings.listed.add(folder)
        for name in openings.names_in(folder):
            child = f"{folder}/{name}"
            namespace = not openings.is_shared(folder) and glob.glob("*/__init__.py", root_dir=child)
            if (
                not name.startswith(".")
                and not os.path.islink(child)
                and (_is_importable(child) or namespace)
            ):
                openings.open(child)

    def _add_installation(self, folder: str, trusted: bool) -> None:
        """What a program in `folder` needs from around it."""
        openings = self._openings
        if not self._is_new("installation", folder, trusted):
            return
        prefix, name = os.path.split(folder)
        is_environment = name == "bin" and os.path.isfile(f"{prefix}/pyvenv.cfg")
        toolchain = next(filter(openings.is_toolchain, (folder, *parents(folder))), None)
        if toolchain:
            openings.open(toolchain)
        elif trusted and "/node_modules/" in f"{folder}/":
            openings.open(f"{folder}/".partition("/node_modules/")[0] + "/node_modules")
        elif is_environment or (trusted and name in _PROGRAM_FOLDERS):
            for part in lists("home")["beside_programs"]:
                openings.open(f"{prefix}/{part}")
        if is_environment:
            trusted = trusted and not openings.can_be_forged(prefix)
            openings.watch(f"{prefix}/pyvenv.cfg")
            self.add_program(f"{folder}/python", trusted)
            if base := re.search(r"(?m)^home\s*=\s*(/.*?)\s*$", read_small_text(Path(prefix, "pyvenv.cfg"))):
                base_folder, trusted_base = openings.resolve(base[1])
                self._add_installation(base_folder, trusted and trusted_base)
        if trusted and name == "bin" and not openings.can_be_forged(prefix):
            self.add_editable_installs(prefix)

    def _is_new(self, kind: str, path: str, trusted: bool) -> bool:
        is_new = (kind, path, trusted) not in self._seen
        self._seen.add((kind, path, trusted))
        return is_new


def package_folders(prefix: str) -> list[str]:
    return glob.glob(f"{glob.escape(prefix)}/lib/py*/*-packages")


def editable_sources(packages: str) -> list[str]:
    """The folders and modules that a site-packages folder takes from elsewhere."""
    sources = []
    for name in glob.glob("*.pth", root_dir=packages) + glob.glob("*.egg-link", root_dir=packages):
        lines = map(str.strip, read_small_text(Path(packages, name)).splitlines())
        sources += [os.path.join(packages, line) for line in lines if line.startswith(("/", "../"))]
    for name in glob.glob("_*editable*.py", root_dir=packages):
        for path in re.findall(r"""['"](/[^'"\n]+)['"]""", read_small_text(Path(packages, name))):
            sources += [path.removesuffix("/__init__.py"), f"{path}.py"]
    return [source for source in sources if os.path.exists(source)]


def _is_importable(path: str) -> bool:
    suffixes = (".py", ".so", ".egg-info", ".dist-info")
    return path.endswith(suffixes) or os.path.isfile(f"{path}/__init__.py")


@lru_cache(maxsize=256)
def _programs_to_follow(folder: str, home: str, version: tuple[int, ...]) -> tuple[str, ...]:
    """Outside the home folder, only the symlinks that lead into it. `version` keeps the cache fresh."""
    found = []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            if is_within(folder, home):
                if not entry.name.startswith(".") and _is_program(entry.path):
                    found.append(entry.path)
            elif entry.is_symlink() and is_within(os.path.realpath(entry.path), home):
                found.append(entry.path)
    return tuple(found)


def _is_program(path: str) -> bool:
    """Documents from some file systems are marked executable too, so the content decides."""
    with suppress(OSError):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as file:
                return file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"))
    return False


def _started_by(script: str, home: str) -> list[str]:
    try:
        with open(script, "rb") as file:
            text = os.fsdecode(file.read(_SCRIPT_BYTES).replace(b"\0", b""))
    except OSError:
        return []
    if not text.startswith("#!"):
        return []
    named = ("".join(groups) for line in _STARTS.findall(text) for groups in _PATH.findall(line))
    paths = (re.sub(r"^(~|\$HOME|\$\{HOME\})", lambda _: home, path) for path in named)
    return [path for path in paths if path.endswith((".js", ".py", ".jar")) or _is_program(path)]
