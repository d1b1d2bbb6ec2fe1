"""The runner for `node --test`."""

from otto.verification.evidence.runners.base import Runner


class NodeTestRunner(Runner):
    """Runs tests with `node --test`."""

    name = "node"
