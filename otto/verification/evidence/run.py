"""A run: what happened when Otto ran one check on one tree."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from otto.core.text import plural
from otto.verification.evidence.check import Check
from otto.verification.evidence.output_excerpt import excerpt
from otto.verification.evidence.report import Report

if TYPE_CHECKING:
    from otto.core.json_types import CheckRunJson

# Which tree a run is on, in the receipt's words.
Files = Literal["before", "after", "old tests on new code", "new tests on old code"]

# How much of a run's output is kept, and how much of that a receipt holds.
MAX_OUTPUT_CHARS = 20_000
_MAX_RECEIPT_CHARS = 6000


@dataclass(frozen=True, kw_only=True)
class CheckRun:
    """One run. Secrets are masked in all of its text."""

    check: Check
    files: Files
    # It is None if the run timed out or has a `problem`.
    exit_code: int | None = None
    # It is None if no test runner had a part in the run.
    report: Report | None = None
    output: str = ""
    seconds: float = 0.0
    # A sentence on why the run didn't happen, or can't be trusted.
    problem: str = ""
    # Whether the sandbox limited what the run could reach.
    was_confined: bool = False
    # Whether it ran at another path than the workspace's own.
    was_in_copy: bool = False
    # The value of `CheckRunner.conditions` at the time.
    conditions: str = ""

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None and not self.problem

    @property
    def ended(self) -> bool:
        """Whether it ran to its end, and can be trusted."""
        return self.exit_code is not None

    @property
    def summary(self) -> str:
        """The outcome in a few words."""
        if self.problem:
            return "no result"
        if self.timed_out:
            return f"timed out after {self.seconds:.0f} s"
        if not self.report:
            return f"exit {self.exit_code}"
        counts = Counter(test.outcome for test in self.report.tests.values())
        parts = [f"{counts[name]:,} {name}" for name in ("passed", "failed", "skipped") if counts[name]]
        if self.report.load_errors:
            parts.append(plural(len(self.report.load_errors), "load error"))
        return ", ".join(parts) or "no tests"

    def to_json(self) -> CheckRunJson:
        return {
            "command": self.check.label(500),
            "files": self.files,
            "exit_code": self.exit_code,
            "summary": self.summary,
            "seconds": round(self.seconds, 3),
            "output": excerpt(f"{self.problem}\n{self.output}".strip(), _MAX_RECEIPT_CHARS),
        }
