"""How Ottos that share a folder know of each other, and of each other's changes.

Each session that is at work has a small file in the store, which names its folders and the call that it is
running. While it has neighbours, it also lists its changes in a second file.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.core.messages import Json
from otto.files.named_writes import NamedWrites, WrittenPath, join_named_writes
from otto.snapshots.pending import pending_files, read_pending
from otto.storage.atomic_files import write_atomically

VERSION = 1

_FOLDER = "sessions"
_LISTS_KEPT_SECONDS = 86400


class OthersWork(NamedTuple):
    """What other Ottos did in some span of time. Paths are absolute.

    `writing` and `touched` are what their unfinished calls are about. With `unknown`, one may write anything.
    """

    changes: list[Json]
    writing: NamedWrites
    touched: set[str]
    unknown: bool


class Neighbours:
    """Everything here blocks briefly, and nothing raises."""

    def __init__(self, store: Path, session: str, folders: Sequence[Path]) -> None:
        self._store, self._folder = store, store / _FOLDER
        self._session, self._folders = session, folders
        self._name = os.urandom(8).hex()
        self._since = time.time()
        self._announced = False
        # A file's folders never change, so those that are elsewhere need not be read again.
        self._elsewhere: set[str] = {f"{self._name}.json"}

    def announce(self, running: NamedWrites | None = None, *, unknown: bool = False) -> None:
        """Say that this session is at work here, and what its running call writes."""
        about = {"version": VERSION, "session": self._session, "pid": os.getpid(), "since": self._since}
        about |= {"folders": list(map(str, self._folders)), "unknown": unknown}
        about |= {"writing": running.paths if running else ()}
        with suppress(OSError):
            if not self._announced:
                self._store.mkdir(0o700, exist_ok=True)
                self._folder.mkdir(0o700, exist_ok=True)
                self._remove_old_lists()
            write_atomically(
                self._folder / f"{self._name}.json", [json.dumps(about).encode()], mode=0o666, sync=False
            )
            self._announced = True

    def leave(self) -> None:
        if self._announced:
            with suppress(OSError):
                (self._folder / f"{self._name}.json").unlink()

    def sessions(self) -> list[str]:
        """The other sessions that are at work in, above or below this one's folders."""
        return sorted({about["session"] for about in self._present()})

    def publish(self, changes: Sequence[Json]) -> None:
        """Tell any neighbours of changes, whose paths are absolute."""
        if changes and self.sessions():
            with (
                suppress(OSError),
                (self._folder / f"{self._name}.changes").open("a", encoding="ascii") as file,
            ):
                file.write(json.dumps({"version": VERSION, "at": time.time_ns(), "changes": changes}) + "\n")

    def work_since(self, began: int) -> OthersWork:
        # In this order, as a call stops being listed as running only after its changes are published.
        present = list(self._present())
        files = (file for about in present for file in pending_files(self._store, about["session"]))
        touched: set[str] = set()
        for pending in map(read_pending, files):
            touched.update(pending.before, (item["path"] for item in (pending.result or {}).get("files", ())))
        writing = join_named_writes(
            NamedWrites(tuple(WrittenPath(*path) for path in about["writing"])) for about in present
        )
        lists = [line for line in self._lists(began) if line["version"] == VERSION and line["at"] >= began]
        changes = [item for line in sorted(lists, key=lambda line: line["at"]) for item in line["changes"]]
        return OthersWork(changes, writing, touched, any(about["unknown"] for about in present))

    def _present(self) -> Iterator[Json]:
        for name in self._names(".json"):
            with suppress(OSError, ValueError, KeyError):
                about = json.loads((self._folder / name).read_bytes())
                if about["version"] != VERSION or about["session"] == self._session:
                    self._elsewhere.add(name)
                elif not _is_running(about["pid"], about["since"]):
                    (self._folder / name).unlink()
                elif any(
                    _overlap(Path(theirs), ours) for theirs in about["folders"] for ours in self._folders
                ):
                    yield about
                else:
                    self._elsewhere.add(name)

    def _lists(self, began: int) -> Iterator[Json]:
        for name in self._names(".changes"):
            with suppress(OSError, ValueError):
                file = self._folder / name
                # A file's time lags the clock a little.
                if name != f"{self._name}.changes" and file.stat().st_mtime_ns > began - 3 * 10**9:
                    yield from map(json.loads, file.read_bytes().split(b"\n")[:-1])

    def _remove_old_lists(self) -> None:
        for name in self._names(".changes"):
            with suppress(OSError):
                if (self._folder / name).stat().st_mtime < time.time() - _LISTS_KEPT_SECONDS:
                    (self._folder / name).unlink()

    def _names(self, ending: str) -> list[str]:
        with suppress(OSError):
            names = os.listdir(self._folder)  # noqa: PTH208
            return [name for name in names if name.endswith(ending) and name not in self._elsewhere]
        return []


def is_any_call_running(store: Path) -> bool:
    """Whether some session is in a call that relies on a snapshot, or was when it was killed."""
    for file in (store / _FOLDER).glob("*.json"):
        with suppress(OSError, ValueError):
            if json.loads(file.read_bytes()).get("unknown"):
                return True
    return False


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _is_running(pid: int, since: float) -> bool:
    """A process that began later has only been given the same number."""
    if pid == os.getpid():
        return True
    try:
        import psutil
    except ImportError:
        return Path(f"/proc/{pid}").exists()
    try:
        process = psutil.Process(pid)
        return bool(process.create_time() <= since + 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
