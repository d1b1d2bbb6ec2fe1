"""The runner for `go test`."""

from otto.verification.evidence.runners.base import Runner


class GoRunner(Runner):
    """Runs tests with `go test`."""

    name = "go"
