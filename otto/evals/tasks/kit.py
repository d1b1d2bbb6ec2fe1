"""The checker kit: helper functions for a task's checker that is written in Python.

Run as a script, it reads the checker's program from stdin, and runs it with this module's names defined.
Task authors use those names, so don't rename them. The script is copied out of the package before it runs,
so it may import only the standard library.

The agent's code always runs in a child process, which is sent the inputs and never the expected results.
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
from typing import IO, NamedTuple

# The time limit for one command, and the most that is read of a file or of a command's output.
SECONDS = 60
MAX_BYTES = 16 * 2**20
# The command for a Python that ignores `PYTHON*` variables and installed packages.
PYTHON = (sys.executable, "-E", "-S", "-B", "-X", "utf8")

_FAILED_EXIT_CODE = 1
_BROKEN_EXIT_CODE = 99
_CHECKER_VARIABLES = ("TASK", "KIT", "ANSWER_FILE", "CHANGES_FILE")
_ANSWER_LINE = re.compile(r"(?i)(?:final )?answer ?:(.*)")
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
# The program that `cases` runs. For each expression it reports the value's `repr`, or, if the expression
# raises, a list with the names of the exception's class and its base classes.
_CASES_PROGRAM = """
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
    """The agent failed the task. Any other exception means that the checker is broken."""


class CommandResult(NamedTuple):
    """A command's exit code, stdout and stderr."""

    code: int
    out: str
    err: str


def need(holds: object, why: str) -> None:
    """Fail the task with the reason `why`, unless `holds` is true."""
    if not holds:
        raise Failed(why)


def same(got: object, wanted: object, what: str) -> None:
    """Fail the task unless the two values are equal. `what` names the value in the reason."""
    need(got == wanted, f"{what}: got {got!r:.120}, expected {wanted!r:.120}")


def text(path: str | Path) -> str:
    """Return a file's text. Fail the task if the file is missing, unreadable or too large."""
    need(Path(path).is_file(), f"{path} is missing.")
    try:
        need(Path(path).stat().st_size <= MAX_BYTES, f"{path} is too large.")
        return Path(path).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Failed(f"{path} can't be read: {error.strerror}") from None


def answer() -> str:
    """Return the agent's whole reply."""
    return text(os.environ["ANSWER_FILE"])


def stated() -> str:
    """Return the value on the reply's `ANSWER:` line. Fail the task if it has none, or two that differ."""
    values = set()
    for line in answer().splitlines():
        without_markdown = re.sub(r"[*`]", "", line).strip().lstrip("#>- ")
        if match := _ANSWER_LINE.fullmatch(without_markdown):
            values.add(match[1].strip().removesuffix("."))
    need(values, "The reply has no ANSWER: line.")
    need(len(values) == 1, "The reply states more than one answer.")
    return values.pop()


def stated_number() -> float:
    """Return the number on the reply's `ANSWER:` line. Fail the task if it holds anything else."""
    value = stated()
    need(_NUMBER.fullmatch(value), f"The stated answer is not one number: {value:.80}")
    return float(value.replace(",", ""))


def untouched(*patterns: str) -> None:
    """Fail the task if the agent modified or deleted a path that matches one of the glob `patterns`."""
    verbs = {"M": "modified", "D": "deleted"}
    for line in text(os.environ["CHANGES_FILE"]).split("\n"):
        letter, _, path = line.partition(" ")
        if letter in verbs and any(fnmatchcase(path, pattern) for pattern in patterns):
            raise Failed(f"{path} was {verbs[letter]}.")


def scratch(files: Mapping[str, str] | None = None) -> Path:
    """Make a new folder with these files, by name and text. It is deleted after the check."""
    folder = Path(tempfile.mkdtemp(dir=Path(os.environ["KIT"]).parent))
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


def run(
    *command: str | Path, stdin: str = "", cwd: str | Path = ".", env: Mapping[str, str] = {}
) -> CommandResult:
    """Run a command without the checker's own variables. Fail the task if it takes too long."""
    environ = {name: value for name, value in os.environ.items() if name not in _CHECKER_VARIABLES}
    environ.update(env)
    # Output goes to files, because reading a pipe would wait for any process that the command left running.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.run(
                command, input=stdin.encode(), stdout=out, stderr=err, cwd=cwd, env=environ, timeout=SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"The code ran for over {SECONDS} s.") from None
        return CommandResult(process.returncode, _read_output(out), _read_output(err))


def cases(setup: str, expected: Sequence[tuple[str, object]]) -> None:
    """Run the code `setup` in a child process, then evaluate each expression there and check its result.

    Each item of `expected` is an expression with either its value or the class of exception that it raises.
    """
    report = scratch() / "results"
    request = repr((setup, [expression for expression, _ in expected], str(report)))
    process = run(*PYTHON, "-I", "-c", _CASES_PROGRAM, stdin=request)
    results = _parse_literal(text(report)) if report.exists() else None
    if not isinstance(results, list) or len(results) != len(expected):
        last_error_line = process.err.strip().rpartition("\n")[2]
        raise Failed(f"The code stopped before the cases had run. {last_error_line}")
    for (expression, wanted), result in zip(expected, results, strict=True):
        exception_names = result if isinstance(result, list) else []
        if isinstance(wanted, type):
            need(wanted.__name__ in exception_names, f"{expression:.120} should raise {wanted.__name__}.")
        elif exception_names:
            raise Failed(f"{expression:.120} raised {exception_names[0]}.")
        else:
            same(_parse_literal(result), wanted, f"{expression:.120}")


def _read_output(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_BYTES).decode(errors="replace").replace("\r\n", "\n")


def _parse_literal(source: str) -> object:
    """Parse a Python literal, or return the text as it is.

    Results cross between processes only as literals, so an object that equals everything can't pass a case.
    """
    try:
        return ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return source


def _main() -> int:
    program = sys.stdin.buffer.read()
    # The agent's code runs in this same sandbox, and must not find the expected values in stdin or check.sh.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(OSError):
        Path(os.environ["TASK"], "check.sh").unlink()
    try:
        exec(compile(program, "check.sh", "exec"), dict(globals()))
    except Failed as failure:
        print(" ".join(str(failure).split()).encode(errors="replace").decode())
        return _FAILED_EXIT_CODE
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        return _BROKEN_EXIT_CODE
    return 0


if __name__ == "__main__":
    sys.exit(_main())
