"""An evaluation's own home. The person's is only read: for endpoints, prices, settings and keys."""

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
from otto.evals.plan import Split

# A benchmark decides these, or they can't change a score.
_NOT_CARRIED = ("permissions", "explore", "lessons", "outcomes", "theme", "notifications", "output_dir")
_MEMORY = {None: "off", "dev": "on", "holdout": "read-only"}


@dataclass(frozen=True)
class PortableConfig:
    """The person's configuration without their keys, so that it can go to a cluster."""

    routes: str
    prices: str
    settings: Mapping[str, str]
    accepted: tuple[str, ...] = ()

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        home = Home.locate(environ)
        config, usual = Config.load(home, environ), asdict(Settings())
        changed = {
            f"OTTO_{name.upper()}": ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for name, value in asdict(config.settings).items()
            if value != usual[name] and name not in _NOT_CARRIED
        }
        accepted = tuple(sorted(config.accepted))
        return cls(read_text(home.routes_file), read_text(home.prices_file), changed, accepted)

    def create_home(
        self, folder: Path, split: Split | None, environ: Mapping[str, str], models: Path | None = None
    ) -> dict[str, str]:
        """Make `folder` a home, and return the variables of a runtime that uses it."""
        own, home = Home.locate(environ), Home(folder, folder / ".env")
        home.ensure()
        for file, text in ((home.routes_file, self.routes), (home.prices_file, self.prices)):
            if read_text(file) != text:
                write_private(file, text)
        with suppress(OSError):
            if models and models.is_dir() and not split:
                home.models.symlink_to(models)
        # Models that are already here are lent, a link to each file.
        with suppress(OSError):
            shutil.copytree(own.models, home.models, copy_function=os.symlink, dirs_exist_ok=True)
        kept = {n: v for n, v in read_env(own, environ).items() if not n.startswith(("OTTO_", "LANGFUSE_"))}
        memory = dict.fromkeys(("OTTO_LESSONS", "OTTO_OUTCOMES"), _MEMORY[split])
        return {**kept, **self.settings, **memory, "OTTO_EXPLORE": "false", "OTTO_HOME": str(folder)}

    def accepted_keys(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The keys of the vendors that the person accepted, which then count as accepted here too."""
        names = (key for name in self.accepted if name in VENDORS for key in VENDORS[name].key_variables)
        return {name: variables[name] for name in names if name in variables}
