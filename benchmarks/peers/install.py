"""Installs pinned versions of the other agents into a cache folder outside the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "otto-peers"
PINNED = {
    "pi": ("@mariozechner/pi-coding-agent", "0.73.1"),
    "codex": ("@openai/codex", "0.177.3"),
    "vibe": ("mistral-vibe", "2.18.4"),
}


def program_path(name, cache):
    folder = cache / f"{name}-{PINNED[name][1]}"
    return str(folder / ("bin" if name == "vibe" else "node_modules/.bin") / name)


def install(cache):
    for name, (package, version) in PINNED.items():
        folder = cache / f"{name}-{version}"
        if (folder / "installed").exists():
            continue
        print(f"Installing {package} {version} into {folder}", file=sys.stderr)
        if name == "vibe":
            python = os.environ.get("UV_PYTHON", "3.12")
            _run("uv", "venv", "--clear", "--python", python, folder)
            _run("uv", "pip", "install", "--python", folder, "--compile-bytecode", f"{package}=={version}")
        else:
            _run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", f"{package}@{version}")
        (folder / "installed").touch()


def _run(*command):
    if not shutil.which(command[0]):
        sys.exit(f"Installing the peers needs `{command[0]}` on PATH. Or pass --without-peers.")
    if subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed. Vibe needs Python 3.12; UV_PYTHON can name one.")
