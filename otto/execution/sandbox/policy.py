"""What a command may touch."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from otto.execution.sandbox.lists import lists
from otto.files.paths import real_paths

if TYPE_CHECKING:
    from otto.execution.sandbox.denied_search import DeniedFileSearch
    from otto.execution.sandbox.home import HiddenHome


@dataclass(frozen=True)
class SandboxPolicy:
    """Paths are real. Where two overlap, the deeper one decides.

    `home` hides the home folder, in which the person has `granted` some folders for reading. Unlike
    `readable`, those open nothing that is `hidden`. `denied` finds the files that deny rules cover.
    Commands don't get the `withheld` variables, of which `own_keys` are those that no setting passes on.
    """

    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    caches: tuple[Path, ...] = ()
    host_ports: tuple[int, ...] = ()
    hidden_home: "HiddenHome | None" = None
    granted: tuple[Path, ...] = ()
    denied_search: "DeniedFileSearch | None" = None
    withheld_variables: frozenset[str] = frozenset()
    otto_key_variables: frozenset[str] = frozenset()


def credential_paths(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """The usual places, whether or not they exist, and wherever a variable has moved one."""
    listed = lists()["credentials"]
    places = [home_folder(environ) / name for name in listed["home"]]
    for variable, names in listed["moved"].items():
        if (folder := Path(environ.get(variable, ""))).is_absolute():
            places += [folder / name for name in names]
    return tuple(dict.fromkeys(real_paths(places)))


def default_caches(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """Only places whose content nothing outside the sandbox runs."""
    return own_cache(environ), real_path(home_folder(environ) / ".npm" / "_logs")


def own_cache(environ: Mapping[str, str]) -> Path:
    return real_path(cache_home(environ) / "otto-sandbox")


def cache_variables(policy: SandboxPolicy, environ: Mapping[str, str]) -> dict[str, str]:
    """Sends tools that need a writable cache to the sandbox's own, unless theirs is writable."""
    own = own_cache(environ)
    if own not in policy.caches:
        return {}
    variables = {}
    for variable, name in lists()["caches"].items():
        usual = Path(environ.get(variable) or cache_home(environ) / name)
        if usual.is_absolute() and not any(map(real_path(usual).is_relative_to, policy.caches)):
            variables[variable] = str(own / name)
    return variables


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies in it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def change_stamp(path: str | Path) -> tuple[int, ...]:
    """Facts that change when a file's content or a folder's names do. A missing path has none."""
    try:
        facts = os.stat(path)  # noqa: PTH116 (it runs for many paths before each command)
    except (OSError, ValueError):
        return ()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("USERPROFILE" if sys.platform == "win32" else "HOME") or Path.home())


def cache_home(environ: Mapping[str, str]) -> Path:
    if (folder := Path(environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return folder
    return home_folder(environ) / ("Library/Caches" if sys.platform == "darwin" else ".cache")
