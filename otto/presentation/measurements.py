"""The wording of what Otto measured for a receipt: its runs of checks, and what they show about the tests.

Throughout, `end` is a `turn_end` or a `receipt` event. One from an early version of Otto has no measurements.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from otto.core.text import duration, escape_markdown, listing, one_line, plural, printable
from otto.presentation.wording import code_block, run_title

if TYPE_CHECKING:
    from otto.core.event_types import ReceiptEvent, TurnEndEvent
    from otto.core.json_types import CheckRunJson, MeasuredTestsJson

    EndEvent = TurnEndEvent | ReceiptEvent

# A line of a receipt names at most this many tests or files.
MAX_NAMES = 5

_MAX_CAVEAT_CHARS = 2000


class MeasuredLine(NamedTuple):
    """A line below the summary of the tests, and the colour to show it in."""

    text: str
    tone: str


def summarize_tests(end: EndEvent) -> str:
    """The tests in one line, such as "214 tests: 1 fixed, 0 broken; tests untouched". "" if none ran."""
    tests = end.get("tests")
    if not tests:
        return ""
    results = [f"{len(tests['fixed']):,} fixed", f"{len(tests['broken']):,} broken"]
    results += _counts_above_zero(
        (len(tests.get("new_failing", ())), "new and failing"),
        (len(tests["still_failing"]), "still failing"),
        (len(tests.get("flaky", ())), "flaky"),
        (len(tests.get("blocked", ())), "blocked"),
    )
    return f"{plural(tests['ran'], 'test')}: {', '.join(results)}; {_changes_to(tests)}"


def detail_lines(end: EndEvent) -> list[MeasuredLine]:
    """The tests that the user should know by name, the test files that changed, and the caveats."""
    caveats = [MeasuredLine(one_line(text, _MAX_CAVEAT_CHARS), "warning") for text in end.get("caveats", ())]
    tests = end.get("tests")
    if not tests:
        return caveats
    # A criterion that is not met names its own tests, and they need not be named twice.
    unmet = [mark for mark in end.get("criteria", ()) if mark["met"] == "no"]
    named = {test for mark in unmet for test in mark.get("tests", ())[:MAX_NAMES]}
    groups = (
        ("Broken", tests["broken"], "error"),
        ("New and failing", tests.get("new_failing", []), "warning"),
        ("Still failing", tests["still_failing"], "warning"),
        ("Removed", tests["removed"], "warning"),
        ("Now skipped", tests["skipped"], "warning"),
        ("Edited, and failing in the old form", tests["edited"], "warning"),
        ("Flaky, so not counted", tests.get("flaky", []), "muted"),
        ("Blocked by the sandbox", tests.get("blocked", []), "muted"),
        ("Test files changed", tests.get("changed_files", []), "muted"),
    )
    lines = [
        MeasuredLine(f"{label}: {listing(names, MAX_NAMES)}", tone)
        for label, names, tone in groups
        if not named.issuperset(names)
    ]
    return [*lines, *caveats]


def chosen_commands(end: EndEvent) -> list[str]:
    """The commands that Otto took for the project's tests. If there are many, a count stands for the rest."""
    commands = end["tests"].get("commands", []) if "tests" in end else []
    shown = [one_line(command, 400) for command in commands[:MAX_NAMES]]
    if len(commands) > MAX_NAMES:
        shown.append(f"{len(commands) - MAX_NAMES} more")
    return shown


def run_result(run: CheckRunJson) -> str:
    """How a run ended, such as "2 passed, 1 failed · exit 1 · 0.4s"."""
    summary = one_line(run["summary"])
    exit_text = "" if run["exit_code"] is None else f"exit {run['exit_code']}"
    # A command that is not a test runner has nothing but its exit code for a summary.
    facts = dict.fromkeys((summary, exit_text, duration(run["seconds"])))
    return " · ".join(fact for fact in facts if fact)


def run_output(run: CheckRunJson) -> str:
    return printable(run["output"]).strip("\n") or "(no output)"


def runs_as_text(end: EndEvent) -> str:
    """Every run with its output, as plain text."""
    return "\n\n".join(
        f"--- {run_title(run)}: {run_result(run)}\n{run_output(run)}" for run in end.get("runs", ())
    )


def runs_as_markdown(end: EndEvent) -> Iterator[str]:
    """Every run with its output, as blocks of Markdown."""
    for run in end.get("runs", ()):
        yield f"**{escape_markdown(run_title(run))}** · {escape_markdown(run_result(run))}"
        yield code_block(run_output(run), "text")


def _changes_to(tests: MeasuredTestsJson) -> str:
    changes = _counts_above_zero(
        (tests.get("added", 0), "added"),
        (len(tests["edited"]), "edited"),
        (len(tests["removed"]), "removed"),
        (len(tests["skipped"]), "skipped"),
    )
    if changes:
        return ", ".join(changes)
    if changed_files := tests.get("changed_files"):
        return f"{plural(len(changed_files), 'test file')} changed"
    return "tests untouched"


def _counts_above_zero(*counts: tuple[int, str]) -> list[str]:
    return [f"{count:,} {label}" for count, label in counts if count]
