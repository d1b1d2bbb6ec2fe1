"""A finding, which is one line of `otto doctor`'s report, and a helper that makes findings."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The result of one check. `otto doctor --json` prints these fields, so their names are public."""

    area: str
    subject: str
    status: Literal["ok", "warn", "fail"]
    message: str
    fix: str = ""


@dataclass(frozen=True)
class DoctorCheck:
    """Makes findings about one subject. A warning or a failure must always come with a fix."""

    area: str
    subject: str

    def ok(self, message: str) -> Finding:
        return Finding(self.area, self.subject, "ok", message)

    def warn(self, message: str, fix: str) -> Finding:
        return Finding(self.area, self.subject, "warn", message, fix)

    def fail(self, message: str, fix: str) -> Finding:
        return Finding(self.area, self.subject, "fail", message, fix)
