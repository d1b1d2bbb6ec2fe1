"""What a command really runs: the files behind it, their SHA-256, and their commit."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.compare.launch import launch
from otto.evals.run_folder import RESULTS_ROOT

PROBE_SECONDS = 120.0
MAX_FILES = 100_000

_PYTHON = re.compile(r"(?i)(python|pypy)[\d.]*(\.exe)?")
_SKIPPED = (".git", "__pycache__", ".DS_Store", RESULTS_ROOT)


@dataclass(frozen=True)
class CodeFingerprint:
    """`places` end with the most particular. The first `words` of the command only say what to run.

    `versions` are of all that is installed beside a Python `package`.
    """

    places: tuple[Path, ...]
    words: int = 1
    package: str = ""
    versions: tuple[str, ...] = ()


async def find_code(argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> CodeFingerprint:
    program = Path(argv[0])
    real = program.resolve()
    interpreter = _interpreter(real, environ)
    if _PYTHON.fullmatch(program.name):
        # After a script or -c, a -m is the program's own.
        ends = (at for at, word in enumerate(argv[:-1]) if word in ("-m", "-c") or Path(word).is_absolute())
        if argv[at := next(filter(None, ends), 0)] == "-m":
            found = await _located([*argv[:at]], "module", argv[at + 1], cwd, environ)
            if not found["places"]:
                raise ConfigError(f"{program} has no module {argv[at + 1]}. Install it, or set PYTHONPATH.")
            return _python_code(found, at + 2)
    elif python := _python_of(real, interpreter):
        found = await _located([str(python)], "script", real.name.removesuffix(".exe"), cwd, environ)
        if found["places"] and f"from {found['package']}".encode() in real.read_bytes():
            return _python_code(found, 1)
    packages = (place for place in real.parents if (place / "package.json").is_file())
    behind = next(packages, real) if "node_modules" in real.parts else real
    return CodeFingerprint((*filter(None, [interpreter]), behind))


def sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def content_sha256(place: Path) -> str:
    """A file's is what `sha256sum` gives. A folder's covers each file's relative path and bytes."""
    try:
        if not place.is_dir():
            with place.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return sha256({file.relative_to(place).as_posix(): content_sha256(file) for file in _files(place)})
    except OSError as error:
        raise ConfigError(f"{error.filename} can't be read ({error.strerror}), so can't be hashed.") from None


def revision(place: Path) -> Json:
    """An install that merely lies inside some repository has no commit."""
    folder = place if place.is_dir() else place.parent

    def git(*words: str) -> str | None:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *words]
        environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            done = subprocess.run(command, env=environ, capture_output=True, timeout=PROBE_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if done.returncode else done.stdout.decode(errors="replace").strip()

    if not git("ls-files", "--", str(place)) or not (commit := git("rev-parse", "HEAD")):
        return {"commit": None, "dirty": None}
    return {"commit": commit, "dirty": git("status", "--porcelain", "-unormal", "--", str(place)) != ""}


def _files(folder: Path) -> Iterator[Path]:
    count = 0
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _SKIPPED]
        if (count := count + len(names)) > MAX_FILES:
            raise ConfigError(f"{folder} holds over {MAX_FILES:,} files. Name only the arm's own code.")
        yield from filter(Path.is_file, (Path(place, name) for name in names if name not in _SKIPPED))


def _interpreter(program: Path, environ: Mapping[str, str]) -> Path | None:
    try:
        with program.open("rb") as file:
            line = file.readline(1024)
    except OSError:
        return None
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    name = next((word for word in words if Path(word).name != "env" and not word.startswith("-")), "")
    found = shutil.which(name, path=environ.get("PATH"))
    return Path(found) if found else None


def _python_of(script: Path, interpreter: Path | None) -> Path | None:
    """On Windows, or where its path is long, a console script doesn't name its Python."""
    if interpreter and _PYTHON.fullmatch(interpreter.name):
        return interpreter
    beside = (script.with_name(name) for name in ("python", "python.exe"))
    return next(filter(Path.is_file, beside), None) if interpreter or script.suffix == ".exe" else None


async def _located(python: list[str], kind: str, name: str, cwd: Path, environ: Mapping[str, str]) -> Json:
    source = Path(__file__).with_name("locate_script.py").read_text("utf-8")
    ended = await launch([*python, "-", kind, name], cwd, environ, PROBE_SECONDS, source)
    try:
        found: Json = json.loads(ended.out.strip().rpartition("\n")[2])
    except ValueError:
        raise ConfigError(f"{python[0]} can't say where {name} is. {ended.complaint}") from None
    return found


def _python_code(found: Json, words: int) -> CodeFingerprint:
    places = tuple(Path(place).resolve() for place in (found["python"], *found["places"]))
    return CodeFingerprint(places, words, found["package"], tuple(found["versions"]))
