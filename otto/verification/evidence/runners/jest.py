"""The runner for Jest."""

from otto.verification.evidence.runners.base import Runner


class JestRunner(Runner):
    """Runs tests with Jest."""

    name = "jest"
