"""Otto's home: the folder that holds its configuration, sessions and caches."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from otto.core.errors import ConfigError


@dataclass(frozen=True)
class Home:
    """The path of Otto's home, and of each thing in it. Only `env_file` can be somewhere else."""

    path: Path
    env_file: Path

    @classmethod
    def locate(cls, environ: Mapping[str, str]) -> Self:
        """The home that OTTO_HOME names, or ~/.otto. The folder may not exist yet."""
        path = _path_from_variable("OTTO_HOME", "~/.otto", environ)
        return cls(path, _path_from_variable("OTTO_ENV_FILE", str(path / ".env"), environ))

    def ensure(self) -> None:
        """Create the folder, and close it to other users."""
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
            raise ConfigError(
                f"{self.path}: can't create Otto's home ({cause}). "
                "Set OTTO_HOME to a folder that you can write to."
            ) from None
        # Some file systems have no modes, and a sticky folder such as /tmp is meant to be shared.
        with suppress(OSError):
            mode = self.path.stat().st_mode
            if mode & 0o077 and not mode & stat.S_ISVTX:
                self.path.chmod(0o700)

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def routes_file(self) -> Path:
        return self.path / "routes.json"

    @property
    def database(self) -> Path:
        return self.path / "otto.db"

    @property
    def prices_file(self) -> Path:
        return self.path / "prices.json"

    @property
    def routing_database(self) -> Path:
        return self.path / "routing.db"

    @property
    def lessons(self) -> Path:
        return self.path / "lessons.json"

    @property
    def workspaces_file(self) -> Path:
        return self.path / "workspaces.json"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def outputs(self) -> Path:
        return self.path / "outputs"

    def session_temp(self, session: str) -> Path:
        """The temp folder of a session's sandbox. Its name is short, as the path of a Unix socket must be."""
        return self.path / "temp" / session[-12:]

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    @property
    def logs(self) -> Path:
        return self.path / "logs"


def _path_from_variable(variable: str, default: str, environ: Mapping[str, str]) -> Path:
    """The absolute path that a variable names. `~` means the home folder in `environ`, if it names one."""
    path = Path(environ.get(variable, "").strip() or default)
    user_home = environ.get("USERPROFILE" if os.name == "nt" else "HOME")
    if user_home and path.parts[:1] == ("~",):
        path = Path(user_home, *path.parts[1:])
    try:
        return path.expanduser().absolute()
    except (RuntimeError, OSError):
        raise ConfigError(f"Can't tell where {path} is. Set {variable} to an absolute path.") from None
