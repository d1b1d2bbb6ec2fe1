"""How sessions that share a folder tell each other what they change, so that each undoes only its own work.

Each working session has an *announcement*: a small `.json` file in the folder where undo keeps its data. It
names the session's tracked folders (the workspace and any extra folders) and what its running call writes.
While other sessions share those folders, the session also appends its changes to a `.changes` file.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from otto.files.named_writes import NamedWrites, WrittenPath, join_named_writes
from otto.snapshots.pending import pending_files, read_pending
from otto.storage.atomic_files import write_atomically

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

    class _Announcement(TypedDict):
        """The content of a session's `.json` file."""

        version: int
        session: str
        pid: int
        # A time at which the process was already running. It distinguishes the process from a later one with
        # the same pid.
        since: float
        folders: list[str]
        # Whether the running call may write any path, and not only those in `writing`.
        unknown: bool
        writing: Sequence[WrittenPath]

    class _PublishedChanges(TypedDict):
        """A line of a session's `.changes` file. `at` is the time when it was written, in nanoseconds."""

        version: int
        at: int
        changes: Sequence[FileChange]


VERSION = 1

_FOLDER_NAME = "sessions"
_MAX_CHANGES_FILE_AGE_SECONDS = 86400
# A file's modification time can be this far behind the clock.
_FILE_TIME_LAG_NS = 3 * 10**9


class OtherSessionsWork(NamedTuple):
    """What other sessions have changed since some time, and are changing now. Paths are absolute."""

    changes: list[FileChange]
    # The paths that their running calls name.
    writing: NamedWrites
    # The paths that their sandboxed commands have begun to write, but that aren't in `changes` yet.
    touched: set[str]
    may_write_anything: bool


class OtherSessions:
    """One session's link to the others that share its folders. Methods block briefly and never raise."""

    def __init__(self, store: Path, session: str, tracked_folders: Sequence[Path]) -> None:
        self._store = store
        self._folder = store / _FOLDER_NAME
        self._session = session
        self._tracked_folders = tracked_folders
        stem = os.urandom(8).hex()
        self._announcement_file = self._folder / f"{stem}.json"
        self._changes_file = self._folder / f"{stem}.changes"
        self._created_at = time.time()
        self._has_announced = False
        # The files that needn't be read: this session's own, and those of sessions in unrelated folders.
        self._skipped_names = {self._announcement_file.name, self._changes_file.name}

    def announce(self, running: NamedWrites | None = None, *, may_write_anything: bool = False) -> None:
        """Tell the others that this session works in its folders, and what its running call writes."""
        announcement: _Announcement = {
            "version": VERSION,
            "session": self._session,
            "pid": os.getpid(),
            "since": self._created_at,
            "folders": list(map(str, self._tracked_folders)),
            "unknown": may_write_anything,
            "writing": running.paths if running else (),
        }
        with suppress(OSError):
            if not self._has_announced:
                self._store.mkdir(0o700, exist_ok=True)
                self._folder.mkdir(0o700, exist_ok=True)
                self._remove_old_changes_files()
            write_atomically(
                self._announcement_file, [json.dumps(announcement).encode()], mode=0o666, sync=False
            )
            self._has_announced = True

    def leave(self) -> None:
        """Delete this session's announcement."""
        if self._has_announced:
            with suppress(OSError):
                self._announcement_file.unlink()

    def session_ids(self) -> list[str]:
        """The other sessions that work in, above or below this one's tracked folders."""
        return sorted({announcement["session"] for announcement in self._announcements()})

    def publish(self, changes: Sequence[FileChange]) -> None:
        """Tell the other sessions, if there are any, about changes. Their paths must be absolute."""
        if changes and self.session_ids():
            line: _PublishedChanges = {"version": VERSION, "at": time.time_ns(), "changes": changes}
            with suppress(OSError), self._changes_file.open("a", encoding="ascii") as file:
                file.write(json.dumps(line) + "\n")

    def work_since(self, time_ns: int) -> OtherSessionsWork:
        # Running calls are read before published changes, because a call publishes and only then ends.
        announcements = list(self._announcements())
        touched: set[str] = set()
        for announcement in announcements:
            for pending in map(read_pending, pending_files(self._store, announcement["session"])):
                touched.update(pending.before)
                if pending.result:
                    touched.update(change["path"] for change in pending.result["files"])
        writing = join_named_writes(
            NamedWrites(tuple(WrittenPath(*fields) for fields in announcement["writing"]))
            for announcement in announcements
        )
        lines = sorted(self._published_since(time_ns), key=lambda line: line["at"])
        return OtherSessionsWork(
            changes=[change for line in lines for change in line["changes"]],
            writing=writing,
            touched=touched,
            may_write_anything=any(announcement["unknown"] for announcement in announcements),
        )

    def _announcements(self) -> Iterator[_Announcement]:
        """The announcements of the sessions that share a folder. Those of dead processes are deleted."""
        for name in self._file_names(".json"):
            with suppress(OSError, ValueError, KeyError):
                announcement: _Announcement = json.loads((self._folder / name).read_bytes())
                if announcement["version"] != VERSION or announcement["session"] == self._session:
                    self._skipped_names.add(name)
                elif not _is_running(announcement["pid"], announcement["since"]):
                    (self._folder / name).unlink()
                elif any(self._overlaps(Path(folder)) for folder in announcement["folders"]):
                    yield announcement
                else:
                    # The folders in an announcement never change.
                    self._skipped_names.add(name)

    def _overlaps(self, other: Path) -> bool:
        return any(
            folder.is_relative_to(other) or other.is_relative_to(folder) for folder in self._tracked_folders
        )

    def _published_since(self, time_ns: int) -> Iterator[_PublishedChanges]:
        for name in self._file_names(".changes"):
            with suppress(OSError, ValueError):
                file = self._folder / name
                if file.stat().st_mtime_ns <= time_ns - _FILE_TIME_LAG_NS:
                    continue
                *lines, _unfinished = file.read_bytes().split(b"\n")
                for line in map(json.loads, lines):
                    if line["version"] == VERSION and line["at"] >= time_ns:
                        yield line

    def _remove_old_changes_files(self) -> None:
        for name in self._file_names(".changes"):
            with suppress(OSError):
                if (self._folder / name).stat().st_mtime < time.time() - _MAX_CHANGES_FILE_AGE_SECONDS:
                    (self._folder / name).unlink()

    def _file_names(self, suffix: str) -> list[str]:
        with suppress(OSError):
            names = os.listdir(self._folder)  # noqa: PTH208
            return [name for name in names if name.endswith(suffix) and name not in self._skipped_names]
        return []


def is_any_scanned_call_running(store: Path) -> bool:
    """Whether some session is in a call that relies on a snapshot, or was when it was killed."""
    for file in (store / _FOLDER_NAME).glob("*.json"):
        with suppress(OSError, ValueError):
            if json.loads(file.read_bytes()).get("unknown"):
                return True
    return False


def _is_running(pid: int, since: float) -> bool:
    """Whether the process is alive.

    A process that started after `since` is a different one that was given the same pid.
    """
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
