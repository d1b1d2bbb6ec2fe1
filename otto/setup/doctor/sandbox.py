"""What confines commands here, and what it can't promise."""

import asyncio
from collections.abc import Mapping

from otto.config.env import read_env
from otto.config.home import Home
from otto.config.settings import Settings, load_settings
from otto.core.errors import ConfigError
from otto.execution.sandbox.backends import find_backend
from otto.setup.doctor.finding import DoctorCheck, Finding

_CAREFUL = "For work that you don't trust, use `--permissions ask` or `--container`."


async def check_sandbox(environ: Mapping[str, str]) -> list[Finding]:
    return await asyncio.to_thread(_findings, environ)


def _findings(environ: Mapping[str, str]) -> list[Finding]:
    home = Home.locate(environ)
    try:
        wanted = load_settings(home, read_env(home, environ)).sandbox
    except ConfigError:
        # The check of the files reports it.
        wanted = Settings().sandbox
    found, check = find_backend(environ, wanted), DoctorCheck("sandbox", "back end")
    if found.name == "none":
        return [check.warn("There is no sandbox, so `auto` asks before commands.", " ".join(found.gaps))]
    first, fix = check.ok(f"{found.name} confines commands."), _CAREFUL
    if found.name == "landlock":
        other, fix = find_backend(environ, "bubblewrap"), "Use bubblewrap."
        advice = f"{other.gaps[0]} {other.gaps[-1]}" if other.name == "none" else 'Set `sandbox` to "auto".'
        first = check.warn("landlock confines commands, with more gaps than bubblewrap.", advice)
    return [first, *(DoctorCheck("sandbox", "gap").warn(gap, fix) for gap in found.gaps)]
