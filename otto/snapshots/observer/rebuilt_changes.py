"""What commands have changed among the things that tools rebuild. Only the names are recorded."""

from collections import defaultdict
from collections.abc import Callable

from otto.snapshots.observer.stamps import NOTHING, stamp_at
from otto.snapshots.rebuilt import shortened
from otto.snapshots.scan.tree import Stamp

_SAMPLES = 200


class RebuiltChanges:
    """A held call may go on to fail, so the first paths under each rebuilt `root` are compared."""

    def __init__(self) -> None:
        self._samples: defaultdict[str, dict[str, Stamp]] = defaultdict(dict)

    def note(self, root: str, path: str) -> None:
        samples = self._samples[root]
        if len(samples) < _SAMPLES and path not in samples:
            samples[path] = stamp_at(path)

    def note_new(self, root: str) -> None:
        self._samples[root].setdefault(root, NOTHING)

    def take(self, is_new: Callable[[str], bool]) -> list[str]:
        """What has changed since this was last asked."""
        roots, self._samples = self._samples, defaultdict(dict)
        found = []
        for root, samples in roots.items():
            # Tools fill a cache under a temporary name, and then rename it.
            if is_new(root) and stamp_at(root) == NOTHING:
                continue
            if changed := [path for path, stamp in samples.items() if stamp_at(path) != stamp]:
                found += shortened(root, changed)
        return found
