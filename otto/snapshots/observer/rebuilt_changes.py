"""Recording which rebuilt paths commands have changed, without saving their content.

A *rebuilt* path is one that a tool can make again, such as `node_modules`. A `root` is the outermost rebuilt
path around a file. This code runs in the observer, the process that watches a sandbox's writes.
"""

from collections import defaultdict
from collections.abc import Callable

from otto.files.stamps import Stamp
from otto.snapshots.observer.stamps import ABSENT, stamp_at
from otto.snapshots.rebuilt import summarize_rebuilt

_MAX_SAMPLES_PER_ROOT = 200


class RebuiltChanges:
    """Tells which rebuilt folders have changed, from a sample of the paths that commands touched in each.

    A system call that the observer has seen may still fail, so a folder counts as changed only if the stamp
    (size, times and inode) of a sampled path has changed.
    """

    def __init__(self) -> None:
        self._samples_by_root: defaultdict[str, dict[str, Stamp]] = defaultdict(dict)

    def note_touched(self, root: str, path: str) -> None:
        samples = self._samples_by_root[root]
        if len(samples) < _MAX_SAMPLES_PER_ROOT and path not in samples:
            samples[path] = stamp_at(path)

    def note_created(self, root: str) -> None:
        self._samples_by_root[root].setdefault(root, ABSENT)

    def take_changed_paths(self, was_created: Callable[[str], bool]) -> list[str]:
        """The paths to report as changed since this was last called."""
        samples_by_root = self._samples_by_root
        self._samples_by_root = defaultdict(dict)
        reported = []
        for root, samples in samples_by_root.items():
            # Tools fill a cache under a temporary name and then rename it. That name isn't worth reporting.
            if was_created(root) and stamp_at(root) == ABSENT:
                continue
            if changed := [path for path, stamp in samples.items() if stamp_at(path) != stamp]:
                reported += summarize_rebuilt(root, changed)
        return reported
