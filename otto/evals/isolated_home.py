"""A separate Otto home for a benchmark, so that a run never writes to the user's own.

The user's home is only read, for its endpoints, prices, settings and API keys.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from otto.config.config import Config
from otto.config.endpoints import VENDORS
from otto.config.env import read_env
from otto.config.files import read_text, write_private
from otto.config.home import Home
from otto.config.settings import Settings
from otto.evals.options import Split

# The user's values for these settings are not copied. A benchmark sets them, or they can't affect a score.
IGNORED_SETTINGS = (
    "permissions",
    "explore",
    "lessons",
    "outcomes",
    "output_dir",
    "theme",
    "notify",
    "notify_seconds",
    "terminal_title",
)
# The value of the `lessons` and `outcomes` settings, which control what Otto learns, for each value of
# --split. Otto learns from the "dev" tasks, and only uses what it has learned on the "holdout" tasks.
_LEARNING_BY_SPLIT = {None: "off", "dev": "on", "holdout": "read-only"}


@dataclass(frozen=True)
class PortableConfig:
    """The user's configuration without their API keys, so that it can be sent to a cluster."""

    # The text of the routes file and of the prices file.
    routes: str
    prices: str
    # The settings that differ from their defaults, as environment variables.
    settings: Mapping[str, str]
    # The endpoints that the user has agreed to use.
    accepted: tuple[str, ...] = ()

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        """Read the configuration from the user's home and from `environ`."""
        home = Home.locate(environ)
        config = Config.load(home, environ)
        defaults = asdict(Settings())
        settings = {
            f"OTTO_{name.upper()}": _as_variable_value(value)
            for name, value in asdict(config.settings).items()
            if value != defaults[name] and name not in IGNORED_SETTINGS
        }
        return cls(
            routes=read_text(home.routes_file),
            prices=read_text(home.prices_file),
            settings=settings,
            accepted=tuple(sorted(config.accepted)),
        )

    def create_home(
        self, folder: Path, split: Split | None, environ: Mapping[str, str], models: Path | None = None
    ) -> dict[str, str]:
        """Set `folder` up as an Otto home, and return the environment variables for a runtime that uses it.

        `models` is a folder for downloaded models, which the temporary homes of one run share.
        """
        user_home = Home.locate(environ)
        home = Home(folder, folder / ".env")
        home.ensure()
        for file, text in ((home.routes_file, self.routes), (home.prices_file, self.prices)):
            if read_text(file) != text:
                write_private(file, text)
        # With --split, the home is kept after the run, so it must not link to the run's temporary folder.
        with suppress(OSError):
            if models and models.is_dir() and not split:
                home.models.symlink_to(models)
        # Link to each model file that the user already has, so that it isn't downloaded again.
        with suppress(OSError):
            shutil.copytree(user_home.models, home.models, copy_function=os.symlink, dirs_exist_ok=True)
        inherited = {
            name: value
            for name, value in read_env(user_home, environ).items()
            if not name.startswith(("OTTO_", "LANGFUSE_"))
        }
        return {
            **inherited,
            **self.settings,
            "OTTO_LESSONS": _LEARNING_BY_SPLIT[split],
            "OTTO_OUTCOMES": _LEARNING_BY_SPLIT[split],
            "OTTO_EXPLORE": "false",
            "OTTO_HOME": str(folder),
        }

    def accepted_keys(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The API keys in `variables` of the vendors that the user has accepted.

        An `AgentRuntime` that is given these keys as `host_environ` may use the same vendors.
        """
        vendors = [VENDORS[name] for name in self.accepted if name in VENDORS]
        names = [name for vendor in vendors for name in vendor.key_variables]
        return {name: variables[name] for name in names if name in variables}


def _as_variable_value(setting: object) -> str:
    return ",".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)
