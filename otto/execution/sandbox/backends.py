"""Choosing the sandbox back end that works on this machine: bubblewrap, Landlock, Seatbelt or none."""

import sys
from collections.abc import Mapping
from typing import Literal, NamedTuple

from otto.execution.shells import find_program

BackendName = Literal["bubblewrap", "landlock", "seatbelt", "none"]

# The best one comes first.
_BACKENDS_BY_PLATFORM: dict[str, tuple[BackendName, ...]] = {
    "linux": ("bubblewrap", "landlock"),
    "darwin": ("seatbelt",),
}
_INSTALL_BUBBLEWRAP = "Install the bubblewrap package, and let it make user namespaces."


class SandboxBackend(NamedTuple):
    """A back end that has been tried on this machine, and what it can do here."""

    name: BackendName
    # A sentence for each guarantee that it can't give. For "none", these say why there is no sandbox.
    gaps: tuple[str, ...] = ()
    # Whether Otto can see each system call that changes a file before it happens, as undo needs to.
    reports_writes: bool = False


def find_backend(environ: Mapping[str, str], wanted: str = "auto") -> SandboxBackend:
    """The best back end that can run a command here. It blocks for about a tenth of a second.

    `wanted` is the `sandbox` setting: "auto", "off", or the name of one back end.
    """
    if wanted == "off":
        return _no_backend('The `sandbox` setting is "off". Set it to "auto" to confine commands.')
    candidates = _BACKENDS_BY_PLATFORM.get(sys.platform)
    if not candidates:
        return _no_backend("This system has no sandbox. Run Otto on Linux, in WSL 2, or on macOS.")
    if wanted not in ("auto", *candidates):
        return _no_backend(f'This system has no {wanted}. Set `sandbox` to "auto".')
    reasons: list[str] = []
    for name in candidates:
        if sys.platform != "win32" and wanted in ("auto", name):
            from otto.execution.sandbox.probe import probe_backend

            try:
                result = probe_backend(name, backend_program(name, environ))
                return SandboxBackend(name, result.gaps, result.reports_writes)
            except OSError as error:
                reasons.append(f"{name} can't be used: {getattr(error, 'reason', error)}.")
    if wanted != "auto" and len(candidates) > 1:
        reasons.append('Set `sandbox` to "auto" to try another back end.')
    if wanted != "landlock" and "bubblewrap" in candidates:
        reasons.append(_INSTALL_BUBBLEWRAP)
    return _no_backend(*reasons)


def backend_program(name: BackendName, environ: Mapping[str, str]) -> str:
    """The path of `bwrap` for bubblewrap, and "" for other back ends. Raises `OSError` if it's missing."""
    if name != "bubblewrap":
        return ""
    program = find_program("bwrap", environ)
    if not program:
        raise OSError("bwrap is not on PATH")
    return program


def _no_backend(*reasons: str) -> SandboxBackend:
    return SandboxBackend("none", reasons)
