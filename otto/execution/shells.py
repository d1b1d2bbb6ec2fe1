"""Which shell runs commands, and how it is called."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath

# Linux refuses one argument of 128 KB.
_MAX_INLINE_BYTES = 100_000

_POWERSHELL_START = (
    "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); "
    "$ProgressPreference = 'SilentlyContinue'\n"
)
# A script that just ends exits with 0, even when its last command failed.
_POWERSHELL_END = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }\n"


@dataclass(frozen=True)
class CommandShell:
    name: str
    program: str

    @property
    def script_suffix(self) -> str:
        return ".ps1" if self.name == "PowerShell" else ".sh"

    def inline_argv(self, command: str) -> list[str] | None:
        """The command line for `command`, or None if it has to go through a script."""
        # Windows programs each split their command line in their own way; a file arrives intact.
        if self.name in ("Git Bash", "PowerShell") or len(command.encode()) > _MAX_INLINE_BYTES:
            return None
        return [self.program, "-c", "--", command]

    def script_content(self, command: str) -> bytes:
        if self.name == "PowerShell":
            # Windows PowerShell reads a script without a BOM in the ANSI code page.
            return (_POWERSHELL_START + command + _POWERSHELL_END).encode("utf-8-sig")
        return command.encode()

    def script_argv(self, path: str) -> list[str]:
        if self.name == "PowerShell":
            options = ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
            return [self.program, *options, "-File", path]
        return [self.program, PureWindowsPath(path).as_posix() if self.name == "Git Bash" else path]


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    """Search PATH, but never the current folder, whose files nobody has vouched for."""
    for folder in os.get_exec_path(environ):
        candidate = os.path.join(folder, name + (".exe" if os.name == "nt" else ""))  # noqa: PTH118
        if os.path.isabs(folder) and shutil.which(candidate):  # noqa: PTH117
            return candidate
    return None


def posix_shell(environ: Mapping[str, str]) -> CommandShell:
    bash = find_program("bash", environ) or shutil.which("/bin/bash")
    return CommandShell("bash", bash) if bash else CommandShell("sh", "/bin/sh")


def windows_shell(environ: Mapping[str, str], exists: Callable[[str], bool] = os.path.isfile) -> CommandShell:
    """Git Bash is found through Git itself, as the bash.exe on PATH is usually WSL's."""
    environ = {name.upper(): value for name, value in environ.items()}
    entries = (PureWindowsPath(entry.strip('"')) for entry in environ.get("PATH", "").split(";"))
    path = [folder for folder in entries if folder.is_absolute()]
    # git.exe is in cmd, bin or mingw64\bin.
    installs = [up for folder in path if exists(str(folder / "git.exe")) for up in folder.parents[:2]]
    for variable, below in (
        ("PROGRAMFILES", "Git"),
        ("PROGRAMFILES(X86)", "Git"),
        ("LOCALAPPDATA", "Programs/Git"),
    ):
        if variable in environ:
            installs.append(PureWindowsPath(environ[variable], below))
    for install in installs:
        if exists(bash := str(install / "bin" / "bash.exe")):
            return CommandShell("Git Bash", bash)
    for folder in path:
        if exists(pwsh := str(folder / "pwsh.exe")):
            return CommandShell("PowerShell", pwsh)
    system = PureWindowsPath(environ.get("SYSTEMROOT", "C:/Windows"))
    return CommandShell("PowerShell", str(system / "System32/WindowsPowerShell/v1.0/powershell.exe"))
