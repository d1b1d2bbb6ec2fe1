"""A task that built something for a person to operate can't end on its own tests, or on a launch."""

from collections.abc import Sequence

from otto.core.entries import Entry
from otto.core.gates import Gate, Hold, held_before
from otto.core.steps import last_code_change, task_steps
from otto.core.text import listing
from otto.snapshots import Shelf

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

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def before_finish(self, path: Sequence[Entry]) -> Hold | None:
        steps = task_steps(path)
        if not last_code_change(steps) or held_before(path, self.key):
            return None
        from otto.gates.app_detection import built

        work = built(steps, self._shelf.read)
        if not work or work.trials.difference(self.weaker) != {self.trial}:
            return None
        return Hold(self.key, f"A person will operate {listing([*work.things])}, and {self.fault} {_WAY_ON}")


class OwnTestsGate(_UseGate):
    key, trial = "own_tests", "own tests"
    fault = "only tests that you wrote have passed. They share your assumptions."


class LaunchGate(_UseGate):
    key, trial, weaker = "launch", "launch", ("own tests",)
    fault = "you have only started it. That doesn't show that it works."
