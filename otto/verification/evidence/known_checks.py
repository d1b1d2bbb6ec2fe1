"""What a session's runs have shown about the commands that run a project's tests."""

import re
from dataclasses import replace

from otto.verification.evidence.check import Check
from otto.verification.evidence.run import CheckRun

# A runner that is started by its bare name, with nothing that chooses its environment.
_PLAIN_START = re.compile(r"(?:python[\d.]* -m |npx )?\w+")


class KnownChecks:
    """The checks that are too slow to run whole, and a way of starting each suite that is known to work."""

    def __init__(self) -> None:
        self.slow: set[Check] = set()
        self._working: dict[Check, Check] = {}

    def note(self, run: CheckRun) -> None:
        if run.report and run.report.tests and not run.report.load_errors:
            self._working[_without_start(run.check)] = run.check

    def usual_form(self, check: Check, *, is_from_worker: bool) -> Check:
        """The check as it was started before, so that earlier results apply. A worker's wrapper is kept."""
        if is_from_worker and not _PLAIN_START.fullmatch(check.start):
            return check
        return self._working.get(_without_start(check), check)


def _without_start(check: Check) -> Check:
    return replace(check, start="")
