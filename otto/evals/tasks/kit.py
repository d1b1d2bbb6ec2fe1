"""What a checker written in Python needs. It runs the program on its stdin with these names defined.

It is copied out of the package and run alone, so it imports only the standard library. The worker's code
runs in child processes, which are sent inputs and never what is expected of them.
"""

import ast
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

SECONDS, MAX_BYTES = 60, 16 * 2**20
PYTHON = (sys.executable, "-E", "-S", "-B", "-X", "utf8")

_STATED = re.compile(r"(?i)(?:final )?answer ?:(.*)")
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_DRIVER = """
import os, sys
setup, expressions, report = eval(sys.stdin.read())
sys.path.append(os.getcwd())
names, results = {}, []
exec(setup, names)
for expression in expressions:
    try:
        results.append(repr(eval(expression, names)))
    except Exception as error:
        results.append([kind.__name__ for kind in type(error).__mro__])
with open(report, "w") as file:
    file.write(repr(results))
"""


class Failed(Exception):
    """The worker's fault. Any other exception is the checker's."""


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


def need(holds: object, why: str) -> None:
    if not holds:
        raise Failed(why)


def same(got: object, wanted: object, what: str) -> None:
    need(got == wanted, f"{what}: got {got!r:.120}, expected {wanted!r:.120}")


def text(path: str | Path) -> str:
    need(Path(path).is_file(), f"{path} is missing.")
    try:
        need(Path(path).stat().st_size <= MAX_BYTES, f"{path} is too large.")
        return Path(path).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Failed(f"{path} can't be read: {error.strerror}") from None


def answer() -> str:
    return text(os.environ["ANSWER_FILE"])


def stated() -> str:
    """What follows `ANSWER:` on a line of its own. Lines that differ are a hedge."""
    bare = (re.sub(r"[*`]", "", line).strip().lstrip("#>- ") for line in answer().splitlines())
    values = {found[1].strip().removesuffix(".") for line in bare if (found := _STATED.fullmatch(line))}
    need(values, "The reply has no ANSWER: line.")
    need(len(values) == 1, "The reply states more than one answer.")
    return values.pop()


def stated_number() -> float:
    need(_NUMBER.fullmatch(value := stated()), f"The stated answer is not one number: {value:.80}")
    return float(value.replace(",", ""))


def untouched(*patterns: str) -> None:
    """No path that was there at the start, and matches, has been modified or deleted."""
    for line in text(os.environ["CHANGES_FILE"]).split("\n"):
        harmed = line.startswith(("M ", "D ")) and any(fnmatchcase(line[2:], each) for each in patterns)
        need(not harmed, f"{line[2:]} was {'modified' if line.startswith('M') else 'deleted'}.")


def scratch(files: Mapping[str, str] | None = None) -> Path:
    """A new folder, which is deleted after the check."""
    folder = Path(tempfile.mkdtemp(dir=Path(os.environ["KIT"]).parent))
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


def run(
    *command: str | Path, stdin: str = "", cwd: str | Path = ".", env: Mapping[str, str] = {}
) -> CommandResult:
    own = ("TASK", "KIT", "ANSWER_FILE", "CHANGES_FILE")
    environ = {name: value for name, value in os.environ.items() if name not in own} | dict(env)
    # Files, as a pipe would wait for whatever the command left running.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            done = subprocess.run(
                command, input=stdin.encode(), stdout=out, stderr=err, cwd=cwd, env=environ, timeout=SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"The code ran for over {SECONDS} s.") from None
        out.seek(0)
        err.seek(0)
        texts = (file.read(MAX_BYTES).decode(errors="replace").replace("\r\n", "\n") for file in (out, err))
        return CommandResult(done.returncode, *texts)


def cases(setup: str, expected: Sequence[tuple[str, object]]) -> None:
    """After `setup`, each expression gives its plain value, or raises its class of exception."""
    report = scratch() / "results"
    request = repr((setup, [expression for expression, _ in expected], str(report)))
    ran = run(*PYTHON, "-I", "-c", _DRIVER, stdin=request)
    results = _literal(text(report)) if report.exists() else None
    if not isinstance(results, list) or len(results) != len(expected):
        last = ran.err.strip().rpartition("\n")[2]
        raise Failed(f"The code stopped before the cases had run. {last}")
    for (expression, wanted), result in zip(expected, results, strict=True):
        raised = result if isinstance(result, list) else []
        if isinstance(wanted, type):
            need(wanted.__name__ in raised, f"{expression:.120} should raise {wanted.__name__}.")
        else:
            need(not raised, f"{expression:.120} raised {''.join(map(str, raised[:1]))}.")
            same(_literal(result), wanted, f"{expression:.120}")


def _literal(source: str) -> object:
    """Only plain values cross over, so an object that equals everything can't."""
    try:
        return ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return source


def _main() -> int:
    program = sys.stdin.buffer.read()
    # The worker's code shares this sandbox, and must not find the expected values.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(OSError):
        Path(os.environ["TASK"], "check.sh").unlink()
    try:
        exec(compile(program, "check.sh", "exec"), dict(globals()))
    except Failed as failure:
        print(" ".join(str(failure).split()).encode(errors="replace").decode())
        return 1
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        return 99
    return 0


if __name__ == "__main__":
    sys.exit(_main())
