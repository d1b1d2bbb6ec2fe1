"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    area: str
    subject: str
    status: Literal["ok", "warn", "fail"]
    message: str
    fix: str = ""


@dataclass(frozen=True)
class DoctorCheck:
    """Makes findings about one subject. Only a good one may go without a fix."""

    area: str
    subject: str

    def ok(self, message: str) -> Finding:
        return Finding(self.area, self.subject, "ok", message)

    def warn(self, message: str, fix: str) -> Finding:
        return Finding(self.area, self.subject, "warn", message, fix)

    def fail(self, message: str, fix: str) -> Finding:
        return Finding(self.area, self.subject, "fail", message, fix)
