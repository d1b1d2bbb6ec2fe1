"""Gates that hold an answer once if the task built an app and never used it as a person would."""

from collections.abc import Sequence

from otto.core.entries import Entry
from otto.core.gates import Gate, Hold, was_held_this_turn
from otto.core.steps import last_code_change, task_steps
from otto.core.text import listing
from otto.snapshots.blob_store import BlobStore

_WHAT_TO_DO = (
    "Use it as they would: call `exercise` with its main actions and the results that you expect. Then give "
    "your whole answer again. If it can't be used here, say why."
)


class _AppTrialGate(Gate):
    """Holds an answer once if the app was tried in the way that `trial` names, and in no better way.

    `weaker_trials` are the ways that are no better. `AppUse` in `app_detection.py` lists all the ways.
    """

    key: str
    trial: str
    weaker_trials: tuple[str, ...] = ()
    complaint: str

    def __init__(self, blob_store: BlobStore) -> None:
        self._blob_store = blob_store

    def before_finish(self, entries: Sequence[Entry]) -> Hold | None:
        steps = task_steps(entries)
        if not last_code_change(steps) or was_held_this_turn(entries, self.key):
            return None
        from otto.gates.app_detection import find_built_apps

        apps = find_built_apps(steps, self._blob_store.read)
        if not apps or apps.trials.difference(self.weaker_trials) != {self.trial}:
            return None
        return Hold(
            self.key,
            f"A person will operate {listing([*apps.kind_by_file])}, and {self.complaint} {_WHAT_TO_DO}",
        )


class OwnTestsGate(_AppTrialGate):
    """Holds if the app has only passed tests that the model itself wrote."""

    key = "own_tests"
    trial = "own tests"
    complaint = "only tests that you wrote have passed. They share your assumptions."


class LaunchGate(_AppTrialGate):
    """Holds if the app has only been started."""

    key = "launch"
    trial = "launch"
    weaker_trials = ("own tests",)
    complaint = "you have only started it. That doesn't show that it works."
