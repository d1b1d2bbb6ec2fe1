"""What a command may touch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.paths import cache_home
from otto.files.path_text import home_folder, real_path, real_paths

if TYPE_CHECKING:
    from otto.execution.sandbox.denied_search import DeniedFileSearch
    from otto.execution.sandbox.hidden_home import HiddenHome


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
