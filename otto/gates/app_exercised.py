"""A task that built something for a person to operate can't end on its own tests, or on a launch."""

from collections.abc import Sequence

from otto.core.entries import Entry
from otto.core.gates import Gate, Hold, was_held_this_turn
from otto.core.steps import last_code_change, task_steps
from otto.core.text import listing
from otto.snapshots.blob_store import BlobStore

_WAY_ON = (
    "Use it as they would: call `exercise` with its main actions and the results that you expect. Then give "
    "your whole answer again. If it can't be used here, say why."
)


class _UseGate(Gate):
    """It holds once, if `trial` has passed and nothing else but what `weaker` names."""

    key: str
    trial: str
    weaker: tuple[str, ...] = ()
    fault: str

    def __init__(self, blob_store: BlobStore) -> None:
        self._blob_store = blob_store

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        steps = task_steps(entries)
        if not last_code_change(steps) or was_held_this_turn(entries, self.key):
            return None
        from otto.gates.app_detection import find_built_apps

        work = find_built_apps(steps, self._blob_store.read)
        if not work or work.trials.difference(self.weaker) != {self.trial}:
            return None
        return Hold(
            self.key, f"A person will operate {listing([*work.kind_by_file])}, and {self.fault} {_WAY_ON}"
        )


class OwnTestsGate(_UseGate):
    key, trial = "own_tests", "own tests"
    fault = "only tests that you wrote have passed. They share your assumptions."


class LaunchGate(_UseGate):
    key, trial, weaker = "launch", "launch", ("own tests",)
    fault = "you have only started it. That doesn't show that it works."
