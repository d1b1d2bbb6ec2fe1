"""The runner for Python's unittest."""

from otto.verification.evidence.runners.base import Runner


class UnittestRunner(Runner):
    """Runs tests with Python's unittest."""

    name = "unittest"
