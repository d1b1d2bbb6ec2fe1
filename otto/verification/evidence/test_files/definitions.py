"""Finding the source text of one test in its file."""

import re

from otto.verification.evidence.report import ReportedTest

MAX_TEST_LINES = 400


def source_of_test(test: ReportedTest, text: str) -> str:
    """The lines that define a test, with its decorators. If it can't be found, all the text."""
    lines = text.splitlines()
    for pattern in _definition_patterns(test):
        starts = [index for index, line in enumerate(lines) if pattern.search(line)]
        if starts:
            # Tests in different classes or modules may share a name.
            return "\n".join(line for start in starts[:5] for line in _block_at(lines, start))
    return text


def _block_at(lines: list[str], start: int) -> list[str]:
    """The line at `start`, the lines that are indented under it, and the decorators above it."""
    indent = _indent(lines[start])
    end = start + 1
    while end < min(len(lines), start + MAX_TEST_LINES) and _continues(lines[end], indent):
        end += 1
    first = start
    for index in range(start - 1, max(-1, start - MAX_TEST_LINES), -1):
        if _indent(lines[index]) == indent and lines[index].lstrip().startswith(("@", "#[")):
            first = index
        elif not lines[index].strip() or not _continues(lines[index], indent):
            break
    return lines[first:end]


def _definition_patterns(test: ReportedTest) -> list[re.Pattern[str]]:
    """What the first line of the test may match, with the most exact first."""
    name = test.id.removeprefix(test.file).removeprefix(test.unit)
    patterns = []
    if " > " in name:
        # JavaScript's runners join titles so. A title is the first argument of a call such as `it(…)`.
        patterns += [
            rf"""\(\s*["'`]{re.escape(title)}["'`]""" for title in reversed(name.split(" > ")) if title
        ]
    else:
        # Parameters and subtests follow the function's name, as in `a[1]`, `a (n=1)` and `TestA/case`.
        words = re.findall(r"[A-Za-z_]\w*", re.split(r"\[| \(|(?<=\w)/(?!.*::)", name)[0])
        patterns += [rf"\b(def|fn|func|void|class) {word}\b" for word in reversed(words[-2:])]
    return [re.compile(pattern) for pattern in patterns]


def _continues(line: str, indent: int) -> bool:
    """Whether a line belongs to a block with this indent: it is blank, deeper, or closes a bracket."""
    return (
        not line.strip() or _indent(line) > indent or (_indent(line) == indent and line.lstrip()[0] in ")]}")
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
