"""Which back end works on this machine, and what it can't promise."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from otto.execution.shells import find_program

Name = Literal["bubblewrap", "landlock", "seatbelt", "none"]

_OFFERED: dict[str, tuple[Name, ...]] = {"linux": ("bubblewrap", "landlock"), "darwin": ("seatbelt",)}
_GET_BUBBLEWRAP = "Install the bubblewrap package, and let it make user namespaces."


@dataclass(frozen=True)
class SandboxBackend:
    """`gaps` has a sentence for each guarantee that it can't give here.

    With `reports_writes`, a listener can see each call that changes a file before it happens.
    """

    name: Name
    gaps: tuple[str, ...] = ()
    reports_writes: bool = False


def find_backend(environ: Mapping[str, str], wanted: str = "auto") -> SandboxBackend:
    """The best back end that runs a command here. It blocks for about a tenth of a second."""
    if wanted == "off":
        return SandboxBackend(
            "none", ('The `sandbox` setting is "off". Set it to "auto" to confine commands.',)
        )
    if not (offered := _OFFERED.get(sys.platform)):
        return SandboxBackend(
            "none", ("This system has no sandbox. Run Otto on Linux, in WSL 2, or on macOS.",)
        )
    if wanted not in ("auto", *offered):
        return SandboxBackend("none", (f'This system has no {wanted}. Set `sandbox` to "auto".',))
    reasons: list[str] = []
    for name in offered:
        if sys.platform != "win32" and wanted in ("auto", name):
            from otto.execution.sandbox.probe import probe

            try:
                return SandboxBackend(name, *probe(name, program_of(name, environ)))
            except OSError as error:
                reasons.append(f"{name} can't be used: {getattr(error, 'reason', error)}.")
    if wanted != "auto" and len(offered) > 1:
        reasons.append('Set `sandbox` to "auto" to try another back end.')
    if wanted != "landlock" and "bubblewrap" in offered:
        reasons.append(_GET_BUBBLEWRAP)
    return SandboxBackend("none", tuple(reasons))


def program_of(name: Name, environ: Mapping[str, str]) -> str:
    if name != "bubblewrap":
        return ""
    if not (program := find_program("bwrap", environ)):
        raise OSError("bwrap is not on PATH")
    return program
