"""Telling a test that the sandbox stopped from one that the code fails."""

import re

from otto.execution.sandbox.denial_detection import detect_denial
from otto.verification.evidence.views.base import Reach


def denial_of(message: str, reach: Reach) -> str:
    """What the sandbox denied the test that failed with `message`. It is "" if nothing shows a denial."""
    # An isolated command can't reach even the servers that the worker started.
    if reach == "isolated" and re.search(r"(?i)connection refused|ECONNREFUSED|failed to connect", message):
        return "the network is off"
    return detect_denial(message, 1) or ""
