"""Which keys are set, and where each comes from."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress

from otto.config.endpoints import VENDORS, variable_name
from otto.config.env import read_env
from otto.config.home import Home
from otto.config.normalize import trim
from otto.config.routes import load_routes
from otto.core.errors import ConfigError
from otto.setup.doctor.finding import DoctorCheck, Finding

# Four characters would give away too much of a shorter key.
_SHORTEST_SHOWN = 12


async def check_keys(home: Home, environ: Mapping[str, str]) -> list[Finding]:
    found = await asyncio.to_thread(lambda: list(_keys(home, environ)))
    return found or [DoctorCheck("keys", "all").ok("None is set. A local model needs none.")]


def _keys(home: Home, environ: Mapping[str, str]) -> Iterator[Finding]:
    saved: Mapping[str, str] = {}
    names = [name for vendor in VENDORS.values() for name in vendor.key_variables]
    # The check of files reports either one if it is broken.
    with suppress(ConfigError):
        saved = read_env(home, {})
    with suppress(ConfigError):
        routes = load_routes(home)
        pinned = routes.pinned_endpoints
        names += [variable_name(name, "API_KEY") for name in (*routes.endpoints, *pinned)]
    names += [name for name in saved if name.endswith(("_KEY", "_TOKEN", "_SECRET", "_BASE_URL"))]
    for name in dict.fromkeys(names):
        check, here, in_file = (
            DoctorCheck("keys", name),
            trim(environ.get(name, "")),
            trim(saved.get(name, "")),
        )
        is_url = name.endswith("_BASE_URL")
        if here and in_file and here != in_file:
            used, ignored = ("", "") if is_url else (_ending(here), _ending(in_file))
            yield check.warn(
                f"The process environment{used} overrides {home.env_file}{ignored}.",
                f"To use the saved one, unset {name} in your shell and its profile.",
            )
        elif (here or in_file) and not is_url:
            where = home.env_file if in_file else "the process environment"
            yield check.ok(f"Set in {where}{_ending(here or in_file)}.")


def _ending(key: str) -> str:
    return f" (…{key[-4:]})" if len(key) >= _SHORTEST_SHOWN else ""
