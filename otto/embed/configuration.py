"""What a host chooses for the runtimes that it opens."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from otto.core.errors import ConfigError
from otto.core.options import Profile

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class HostConfig:
    home: PathLike | None = None
    environ: Mapping[str, str] | None = field(default=None, repr=False)
    profile: Profile | None = None

    def __post_init__(self) -> None:
        check_profile(self.profile)
        if self.home is not None:
            object.__setattr__(self, "home", os.path.abspath(os.path.expanduser(self.home)))  # noqa: PTH100, PTH111
        if self.environ is not None:
            if not all(isinstance(text, str) for pair in self.environ.items() for text in pair):
                raise ConfigError('The names and values in `environ` must be text, such as {"A": "1"}.')
            object.__setattr__(self, "environ", dict(self.environ))

    @property
    def tools(self) -> Profile:
        return self.profile or ("full" if self.environ is None else "files")

    def variables(self) -> dict[str, str]:
        """With `environ`, no key comes from the process or from a file."""
        from otto.config.env import load_secrets
        from otto.config.home import Home

        variables = dict(os.environ)
        chosen = {"OTTO_HOME": str(self.home)} if self.home else {}
        if self.environ is None:
            return variables | chosen
        home = Home.locate({**variables, **self.environ, **chosen}).path
        chosen["OTTO_ENV_FILE"] = str(home / ".keys-are-in-memory")
        keys = load_secrets(Home.locate(chosen), variables, ()).names
        kept = {n: v for n, v in variables.items() if n not in keys and not n.upper().endswith("_API_KEY")}
        return {**kept, **self.environ, **chosen}


class _ProcessDefaults:
    """The one piece of state that the library shares: what `configure` last said, and who didn't hear it."""

    choices: HostConfig | None = None
    open_runtimes: "set[object]" = set()  # noqa: RUF012


def configure(
    home: PathLike | None = None,
    *,
    environ: Mapping[str, str] | None = None,
    profile: Profile | None = None,
    strict: bool = False,
) -> None:
    """Set the defaults of every `Runtime` opened from now on, in place of any earlier ones.

    A runtime that is already open keeps its own. With `strict`, that is an error.
    """
    choices = HostConfig(home, environ, profile)
    if strict and _ProcessDefaults.open_runtimes and choices != (_ProcessDefaults.choices or HostConfig()):
        raise ConfigError(
            "configure() came too late for a runtime that is open. Call it first, or close that runtime."
        )
    _ProcessDefaults.choices = choices


def resolve_host_config(
    home: PathLike | None, environ: Mapping[str, str] | None, profile: Profile | None
) -> HostConfig:
    usual = _ProcessDefaults.choices or HostConfig()
    return HostConfig(
        home or usual.home, usual.environ if environ is None else environ, profile or usual.profile
    )


def opened(runtime: object, *, is_open: bool) -> None:
    (_ProcessDefaults.open_runtimes.add if is_open else _ProcessDefaults.open_runtimes.discard)(runtime)


def check_profile(profile: str | None) -> None:
    if profile not in (None, *get_args(Profile)):
        raise ConfigError(
            f"There is no profile named {profile!r}. Use one of: {', '.join(get_args(Profile))}."
        )
