"""`otto doctor`'s check of API keys: which are set, and whether the environment overrides a saved one."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress

from otto.config.endpoints import VENDORS, variable_name
from otto.config.env import read_env
from otto.config.home import Home
from otto.config.normalize import trim
from otto.config.routes import load_routes
from otto.core.errors import ConfigError
from otto.setup.connect import key_ending
from otto.setup.doctor.finding import DoctorCheck, Finding


async def check_keys(home: Home, environ: Mapping[str, str]) -> list[Finding]:
    findings = await asyncio.to_thread(lambda: list(_key_findings(home, environ)))
    return findings or [DoctorCheck("keys", "all").ok("No key is set. A local model needs none.")]


def _key_findings(home: Home, environ: Mapping[str, str]) -> Iterator[Finding]:
    saved: Mapping[str, str] = {}
    # `check_files` reports a broken .env.
    with suppress(ConfigError):
        saved = read_env(home, {})
    for name in _variables_to_check(home, saved):
        check = DoctorCheck("keys", name)
        process_value = trim(environ.get(name, ""))
        saved_value = trim(saved.get(name, ""))
        if process_value and saved_value and process_value != saved_value:
            yield check.warn(
                f"The process environment{_hint(name, process_value)} "
                f"overrides {home.env_file}{_hint(name, saved_value)}.",
                f"To use the saved one, unset {name} in your shell and its profile.",
            )
        elif (process_value or saved_value) and not _is_url_variable(name):
            origin = home.env_file if saved_value else "the process environment"
            yield check.ok(f"Set in {origin}{_hint(name, process_value or saved_value)}.")


def _variables_to_check(home: Home, saved: Mapping[str, str]) -> list[str]:
    """The key variable of every known endpoint, and the keys and URLs that are saved in .env."""
    names = [name for vendor in VENDORS.values() for name in vendor.key_variables]
    # `check_files` reports a broken routes.json.
    with suppress(ConfigError):
        routes = load_routes(home)
        names += [variable_name(name, "API_KEY") for name in (*routes.endpoints, *routes.pinned_endpoints)]
    names += [name for name in saved if name.endswith(("_KEY", "_TOKEN", "_SECRET", "_BASE_URL"))]
    return list(dict.fromkeys(names))


def _is_url_variable(name: str) -> bool:
    return name.endswith("_BASE_URL")


def _hint(name: str, value: str) -> str:
    """A key's last characters in brackets, by which the user can tell two keys apart."""
    ending = key_ending(value)
    return f" (…{ending})" if ending and not _is_url_variable(name) else ""
