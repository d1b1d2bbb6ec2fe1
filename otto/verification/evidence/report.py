"""A report: the result of each test in one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# A test that is expected to fail, ignored or marked "to do" counts as skipped. An error counts as a failure.
Outcome = Literal["passed", "failed", "skipped"]

MAX_MESSAGE_CHARS = 2000


class ReportedTest(NamedTuple):
    """One test in a report."""

    # Its name as the runner's users write it, such as `tests/test_a.py::test_b`. It is the same in every
    # view, so it holds no absolute path, line number or time.
    id: str
    outcome: Outcome
    # What loads or compiles as one piece with it: its file, its Go package or its Cargo target.
    unit: str = ""
    # The file that defines it, relative to the workspace. It is "" if the runner doesn't say.
    file: str = ""
    # Why it failed or was skipped, in at most `MAX_MESSAGE_CHARS`.
    message: str = ""
    # For a subtest, the id of the test that holds it. A subtest that a report lacks has that test's result.
    parent: str = ""


@dataclass
class Report:
    """The tests of one run, by id."""

    tests: dict[str, ReportedTest] = field(default_factory=dict)
    # The error of each unit that could not be loaded or compiled. The key "" stands for every unit that has
    # no test in this report, as when a file that all tests share is broken.
    load_errors: dict[str, str] = field(default_factory=dict)

    def with_texts(self, change: Callable[[str], str]) -> "Report":
        """A copy in which `change` has been applied to each name and message."""
        tests = (
            test._replace(
                id=change(test.id),
                unit=change(test.unit),
                message=change(test.message),
                parent=change(test.parent),
            )
            for test in self.tests.values()
        )
        load_errors = {change(unit): change(error) for unit, error in self.load_errors.items()}
        return Report({test.id: test for test in tests}, load_errors)


class Selection(NamedTuple):
    """The part of a suite that a run needs. A runner may run more than this, but never less."""

    # Tests from an earlier report.
    tests: tuple[ReportedTest, ...] = ()
    # Files whose tests are all needed, relative to the workspace.
    files: tuple[str, ...] = ()
