"""Finding the shell that runs commands on this platform, and building its command lines."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

# Linux refuses a single argument of 128 KB or more.
_MAX_INLINE_BYTES = 100_000
# Where Git for Windows is installed, below the folder in each variable.
_USUAL_GIT_INSTALLS = {"PROGRAMFILES": "Git", "PROGRAMFILES(X86)": "Git", "LOCALAPPDATA": "Programs/Git"}

_POWERSHELL_START = (
    "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); "
    "$ProgressPreference = 'SilentlyContinue'\n"
)
# Without this ending, a script exits with 0, even when its last command failed.
_POWERSHELL_END = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }\n"


class CommandShell(NamedTuple):
    """A shell. `name` is "bash", "sh", "Git Bash" or "PowerShell", and `program` is its path."""

    name: str
    program: str

    @property
    def script_suffix(self) -> str:
        return ".ps1" if self.name == "PowerShell" else ".sh"

    def inline_argv(self, command: str) -> list[str] | None:
        """The command line for `command`, or None if it has to go through a script."""
        # Windows programs each split their command line in their own way, but a file arrives intact.
        if self.name in ("Git Bash", "PowerShell") or len(command.encode()) > _MAX_INLINE_BYTES:
            return None
        return [self.program, "-c", "--", command]

    def script_content(self, command: str) -> bytes:
        """The content of a script file that runs `command`."""
        if self.name == "PowerShell":
            # Windows PowerShell reads a script without a BOM in the ANSI code page.
            return (_POWERSHELL_START + command + _POWERSHELL_END).encode("utf-8-sig")
        return command.encode()

    def script_argv(self, path: str) -> list[str]:
        """The command line that runs the script at `path`."""
        if self.name == "PowerShell":
            options = ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
            return [self.program, *options, "-File", path]
        return [self.program, PureWindowsPath(path).as_posix() if self.name == "Git Bash" else path]


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    """The path of a program on PATH. Relative entries are skipped, as workspace files aren't trusted."""
    for folder in os.get_exec_path(environ):
        candidate = os.path.join(folder, name + (".exe" if os.name == "nt" else ""))  # noqa: PTH118
        if os.path.isabs(folder) and shutil.which(candidate):  # noqa: PTH117
            return candidate
    return None


def posix_shell(environ: Mapping[str, str]) -> CommandShell:
    """bash if there is one, and otherwise sh."""
    bash = find_program("bash", environ) or shutil.which("/bin/bash")
    return CommandShell("bash", bash) if bash else CommandShell("sh", "/bin/sh")


def windows_shell(environ: Mapping[str, str], exists: Callable[[str], bool] = os.path.isfile) -> CommandShell:
    """Git Bash if it is installed, and otherwise PowerShell.

    Git Bash is found through Git's own folder, because the bash.exe on PATH is usually WSL's.
    """
    environ = {name.upper(): value for name, value in environ.items()}
    entries = (PureWindowsPath(entry.strip('"')) for entry in environ.get("PATH", "").split(";"))
    path_folders = [folder for folder in entries if folder.is_absolute()]
    git_installs: list[PureWindowsPath] = []
    for folder in path_folders:
        if exists(str(folder / "git.exe")):
            # git.exe is one or two levels down, in cmd, bin or mingw64\bin.
            git_installs += folder.parents[:2]
    for variable, git_folder in _USUAL_GIT_INSTALLS.items():
        if variable in environ:
            git_installs.append(PureWindowsPath(environ[variable], git_folder))
    for install in git_installs:
        bash = str(install / "bin" / "bash.exe")
        if exists(bash):
            return CommandShell("Git Bash", bash)
    for folder in path_folders:
        pwsh = str(folder / "pwsh.exe")
        if exists(pwsh):
            return CommandShell("PowerShell", pwsh)
    system = PureWindowsPath(environ.get("SYSTEMROOT", "C:/Windows"))
    return CommandShell("PowerShell", str(system / "System32/WindowsPowerShell/v1.0/powershell.exe"))
