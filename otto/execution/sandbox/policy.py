"""The sandbox policy, which says what commands may touch, and the default paths that go into it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from otto.execution.sandbox.lists import sandbox_lists
from otto.execution.sandbox.paths import cache_home
from otto.files.path_text import home_folder, real_path, real_paths

if TYPE_CHECKING:
    from otto.execution.sandbox.denied_search import DeniedFileSearch
    from otto.execution.sandbox.hidden_home import HiddenHome


@dataclass(frozen=True)
class SandboxPolicy:
    """What commands may read, write and reach. A path that no field mentions can be read but not written.

    All paths have their symlinks resolved. Where one path lies inside another, the inner one decides.
    """

    # The workspace's folders. A read-only command can only read them.
    writable: tuple[Path, ...] = ()
    # Credentials, and Otto's own files.
    hidden: tuple[Path, ...] = ()
    # Folders that can be read even though they lie in a hidden one.
    readable: tuple[Path, ...] = ()
    # Folders that even a read-only command can write.
    caches: tuple[Path, ...] = ()
    # The ports of this machine's loopback that commands can connect to.
    host_ports: tuple[int, ...] = ()
    # Whether commands may use localhost where it is the host's own, as it is with Seatbelt.
    has_localhost: bool = True
    # If this is set, the home folder is hidden, except for what tools need there.
    hidden_home: "HiddenHome | None" = None
    # Folders in the hidden home that the user has let commands read. Paths in `hidden` stay hidden inside
    # them.
    granted: tuple[Path, ...] = ()
    # Finds the files that the user's deny rules cover. None if there are no such rules.
    denied_search: "DeniedFileSearch | None" = None
    # The environment variables that commands don't get.
    withheld_variables: frozenset[str] = frozenset()
    # Those of the withheld variables that hold Otto's own keys. No setting passes them on.
    otto_key_variables: frozenset[str] = frozenset()


def credential_paths(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """The usual places for credentials, whether or not they exist, and wherever a variable has moved one."""
    listed = sandbox_lists()["credentials"]
    home = home_folder(environ)
    paths = [home / name for name in listed["home"]]
    for variable, names in listed["moved"].items():
        folder = Path(environ.get(variable, ""))
        if folder.is_absolute():
            paths += [folder / name for name in names]
    return tuple(dict.fromkeys(real_paths(paths)))


def default_caches(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """The caches that commands can always write. Nothing outside the sandbox runs what is in them."""
    return sandbox_cache_folder(environ), real_path(home_folder(environ) / ".npm" / "_logs")


def sandbox_cache_folder(environ: Mapping[str, str]) -> Path:
    """The folder in which tools keep their caches when they run in the sandbox."""
    return real_path(cache_home(environ) / "otto-sandbox")


def cache_variables(policy: SandboxPolicy, environ: Mapping[str, str]) -> dict[str, str]:
    """Variables that send each tool's cache to the sandbox's cache folder.

    A tool whose usual cache is writable in the sandbox gets no variable.
    """
    sandbox_cache = sandbox_cache_folder(environ)
    if sandbox_cache not in policy.caches:
        return {}
    variables = {}
    for variable, name in sandbox_lists()["caches"].items():
        usual_cache = Path(environ.get(variable) or cache_home(environ) / name)
        if usual_cache.is_absolute() and not any(map(real_path(usual_cache).is_relative_to, policy.caches)):
            variables[variable] = str(sandbox_cache / name)
    return variables
