"""The settings that a host program gives to a `Runtime`: its home, environment variables and profile."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, get_args

from otto.core.errors import ConfigError
from otto.core.options import Profile

PathLike = str | os.PathLike[str]


def check_profile(profile: str | None) -> None:
    if profile not in (None, *get_args(Profile)):
        raise ConfigError(
            f"There is no profile named {profile!r}. Use one of: {', '.join(get_args(Profile))}."
        )


@dataclass(frozen=True)
class HostConfig:
    """The settings of one runtime. The constructor checks them. None means that the host didn't choose."""

    home: PathLike | None = None
    environ: Mapping[str, str] | None = field(default=None, repr=False)
    profile: Profile | None = None

    def __post_init__(self) -> None:
        check_profile(self.profile)
        # The path is made absolute and the variables are copied now, so that nothing changes if the host
        # later changes its working directory or its own mapping.
        if self.home is not None:
            object.__setattr__(self, "home", os.path.abspath(os.path.expanduser(self.home)))  # noqa: PTH100, PTH111
        if self.environ is not None:
            if not all(isinstance(text, str) for pair in self.environ.items() for text in pair):
                raise ConfigError('The names and values in `environ` must be text, such as {"A": "1"}.')
            object.__setattr__(self, "environ", dict(self.environ))

    @property
    def default_profile(self) -> Profile:
        if self.profile:
            return self.profile
        return "full" if self.environ is None else "files"

    def build_environment(self) -> dict[str, str]:
        """The environment variables that the runtime runs with.

        If the host gave `environ`, API keys come only from there. The keys in the process's environment and
        in .env are left out.
        """
        from otto.config.env import load_secrets
        from otto.config.home import Home

        process_env = dict(os.environ)
        locations = {"OTTO_HOME": str(self.home)} if self.home else {}
        if self.environ is None:
            return process_env | locations
        home = Home.locate({**process_env, **self.environ, **locations}).path
        # This file doesn't exist, so no saved key is read.
        locations["OTTO_ENV_FILE"] = str(home / ".keys-are-in-memory")
        key_names = load_secrets(Home.locate(locations), process_env, ()).names
        env_without_keys = {
            name: value
            for name, value in process_env.items()
            if name not in key_names and not name.upper().endswith("_API_KEY")
        }
        return {**env_without_keys, **self.environ, **locations}


class _ProcessDefaults:
    """The library's only process-wide state: the defaults from `configure`, and the open runtimes."""

    config: ClassVar[HostConfig] = HostConfig()
    open_runtimes: ClassVar[set[object]] = set()


def configure(
    home: PathLike | None = None,
    *,
    environ: Mapping[str, str] | None = None,
    profile: Profile | None = None,
    strict: bool = False,
) -> None:
    """Set the defaults of every `Runtime` opened from now on, in place of any earlier ones.

    A runtime that is already open keeps the settings that it has. With `strict`, changing the defaults while
    one is open raises `ConfigError`.
    """
    config = HostConfig(home, environ, profile)
    if strict and _ProcessDefaults.open_runtimes and config != _ProcessDefaults.config:
        raise ConfigError(
            "configure() came too late for a runtime that is open. Call it first, or close that runtime."
        )
    _ProcessDefaults.config = config


def resolve_host_config(
    home: PathLike | None, environ: Mapping[str, str] | None, profile: Profile | None
) -> HostConfig:
    """The given settings, with the defaults from `configure` in place of those that are None."""
    defaults = _ProcessDefaults.config
    return HostConfig(
        home=home or defaults.home,
        environ=defaults.environ if environ is None else environ,
        profile=profile or defaults.profile,
    )


def register_open_runtime(runtime: object) -> None:
    _ProcessDefaults.open_runtimes.add(runtime)


def unregister_open_runtime(runtime: object) -> None:
    _ProcessDefaults.open_runtimes.discard(runtime)
