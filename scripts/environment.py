"""Creates and enters the checkout's virtual environment. It uses only syntax that any Python 3 accepts."""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def prepare(extra=""):
    """Install Otto from this checkout, unless that was done since pyproject.toml last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Otto needs Python 3.11 or newer, and this is " + sys.version.split()[0] + ".")
    fingerprint = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / ("installed-" + extra if extra else "installed")
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == fingerprint:
        return
    print("Setting up " + str(VENV) + ". This happens once.", file=sys.stderr)
    if not PYTHON.exists() or not any(PROGRAMS.glob("pip*")):
        advice = "On Debian or Ubuntu, install python3-venv first."
        _run([sys.executable, "-m", "venv", "--clear", str(VENV)], "Couldn't make the environment. " + advice)
    project = ".[" + extra + "]" if extra else "."
    install = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", project]
    _run(install, "Couldn't install Otto's dependencies. Check the network, and run this again.")
    stamp.write_text(fingerprint)


def exec_python(arguments):
    """Replace this process with the environment's Python, run with these arguments."""
    command = [str(PYTHON), *arguments]
    if os.name != "nt":
        os.execv(command[0], command)
    # On Windows, exec would return to the shell at once. So wait for a child, and let it handle Ctrl+C.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def _run(command, failure):
    if subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        sys.exit(failure)
