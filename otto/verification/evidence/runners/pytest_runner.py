"""The runner for pytest."""

from otto.verification.evidence.runners.base import Runner


class PytestRunner(Runner):
    """Runs tests with pytest."""

    name = "pytest"
