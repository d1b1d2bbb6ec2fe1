"""`otto doctor`'s check of the sandbox: which back end confines commands, and what it doesn't protect.

A back end is the mechanism that provides the sandbox, such as bubblewrap or Landlock.
"""

import asyncio
from collections.abc import Mapping

from otto.config.env import read_env
from otto.config.home import Home
from otto.config.settings import Settings, load_settings
from otto.core.errors import ConfigError
from otto.execution.sandbox.backends import find_backend
from otto.setup.doctor.finding import DoctorCheck, Finding

_GAP_FIX = "For work that you don't trust, use `--permissions ask` or `--container`."


async def check_sandbox(environ: Mapping[str, str]) -> list[Finding]:
    return await asyncio.to_thread(_sandbox_findings, environ)


def _sandbox_findings(environ: Mapping[str, str]) -> list[Finding]:
    """One finding about the back end, and a warning for each gap in its protection."""
    home = Home.locate(environ)
    try:
        setting = load_settings(home, read_env(home, environ)).sandbox
    except ConfigError:
        # `check_files` reports a broken configuration.
        setting = Settings().sandbox
    backend = find_backend(environ, setting)
    check = DoctorCheck("sandbox", "back end")
    if backend.name == "none":
        return [check.warn("There is no sandbox, so `auto` asks before commands.", " ".join(backend.gaps))]
    if backend.name == "landlock":
        summary = check.warn(
            "landlock confines commands, with more gaps than bubblewrap.", _how_to_get_bubblewrap(environ)
        )
        gap_fix = "Use bubblewrap."
    else:
        summary = check.ok(f"{backend.name} confines commands.")
        gap_fix = _GAP_FIX
    return [summary, *(DoctorCheck("sandbox", "gap").warn(gap, gap_fix) for gap in backend.gaps)]


def _how_to_get_bubblewrap(environ: Mapping[str, str]) -> str:
    bubblewrap = find_backend(environ, "bubblewrap")
    if bubblewrap.name == "none":
        # When there is no sandbox, `gaps` holds sentences that say why. The first is the cause, and the last
        # says what to do.
        return f"{bubblewrap.gaps[0]} {bubblewrap.gaps[-1]}"
    return 'Set `sandbox` to "auto".'
