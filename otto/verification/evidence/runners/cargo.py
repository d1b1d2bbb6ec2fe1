"""The runner for `cargo test`."""

from otto.verification.evidence.runners.base import Runner


class CargoRunner(Runner):
    """Runs tests with `cargo test`."""

    name = "cargo"
