"""The runner for Vitest."""

from otto.verification.evidence.runners.base import Runner


class VitestRunner(Runner):
    """Runs tests with Vitest."""

    name = "vitest"
