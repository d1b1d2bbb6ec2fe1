"""The secrets in the files of open workspaces, kept up to date while commands change those files."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from otto.config.secret_files import GIT_SETTINGS, is_secret_file, read_secrets, secrets_in_old_version
from otto.masking.known_secrets import MIN_SECRET_CHARS, KnownSecrets
from otto.masking.scanned_text import ScannedText
from otto.masking.word_heuristics import is_word

MAX_FOLDERS = 100_000
MAX_SECONDS = 5.0
KEY_SECONDS = 1.0
MESSAGE_SECONDS = 0.1
BRIEF_SECONDS = 0.005
MAX_NAMED_FILES = 50

# Between two parts of a search in the background, so that a call's own search gets the lock.
_PAUSE_SECONDS = 0.001
_LONGEST_COMMAND = 4000
_LONGEST_PLAIN_MESSAGE = 1000
# File systems round times, so a second change this soon can leave the time as it was.
_SETTLED_SECONDS = 2.0
_SKIPPED_NAMES = frozenset(
    {".git", ".hg", ".svn", "node_modules", "site-packages", "__pycache__", ".cache", ".cargo", ".rustup"}
)
_SKIPPED_PATHS = ("/proc", "/sys", "/dev")

_Stamp = tuple[int, ...]
_MISSING: _Stamp = ()


class ProjectSecrets:
    """Searches `roots`, nearest folders first, and later only those that have changed.

    A secret stays known after its file has changed or gone, as it may still be live.
    """

    def __init__(self, roots: Callable[[], Iterable[Path]]) -> None:
        self.known = KnownSecrets()
        self._current_roots = roots
        self._roots: list[Path] = []
        # A stamp of None has the folder or file read again.
        self._folders: dict[str, _Stamp | None] = {}
        self._files: dict[str, _Stamp | None] = {}
        self._searched_for_keys: dict[str, _Stamp | None] = {}
        # A search can hold its lock for long, so reading a named file takes only the second one.
        self._search_lock = threading.RLock()
        self._known_lock = threading.Lock()
        self._background: threading.Thread | None = None
        self._closed = threading.Event()

    def refresh(self, *, thorough: bool) -> None:
        """A brief search is left out while another is under way."""
        if thorough:
            self.search(MAX_SECONDS)
        elif self._search_lock.acquire(blocking=False):
            try:
                self.search(BRIEF_SECONDS)
            finally:
                self._search_lock.release()

    def search_before(self, message: str) -> None:
        """A message of plain words holds no secret, so it waits for no more than the nearest folders.

        The first search goes on while the model answers, so that the first call's result needn't wait for it.
        """
        is_plain = len(message) <= _LONGEST_PLAIN_MESSAGE and all(
            len(word) < MIN_SECRET_CHARS or is_word(word.strip(".,:;?")) for word in message.split()
        )
        waiting = self.search(BRIEF_SECONDS if is_plain else MESSAGE_SECONDS)
        if waiting and not self._background:
            self._background = threading.Thread(target=self._search_on, args=(waiting,), daemon=True)
            self._background.start()

    def close(self) -> None:
        self._closed.set()

    def search(self, seconds: float) -> deque[str]:
        """Looks for new and changed files. Returns the folders that are left to the next search."""
        with self._search_lock:
            deadline = time.monotonic() + seconds
            self._follow_roots()
            waiting = deque(self._folders)
            # The roots come first, and are listed however little time there is.
            for _ in self._roots:
                if waiting:
                    waiting += self._list_if_changed(waiting.popleft())
            self._list_until(deadline, waiting)
            self._read_changed_files()
            return waiting

    def _search_on(self, waiting: deque[str]) -> None:
        deadline = time.monotonic() + MAX_SECONDS
        while waiting and time.monotonic() < deadline and not self._closed.wait(_PAUSE_SECONDS):
            with self._search_lock:
                self._list_until(time.monotonic() + BRIEF_SECONDS, waiting)
        with self._search_lock:
            self._read_changed_files()

    def _list_until(self, deadline: float, waiting: deque[str]) -> None:
        while waiting and time.monotonic() < deadline:
            # Another search may have dropped it meanwhile.
            if (folder := waiting.popleft()) in self._folders:
                waiting += self._list_if_changed(folder)

    def look_for_keys_in(self, output: str) -> None:
        """Lines of base64 may be the middle of a private key, from a file of any name."""
        lines = [line for line in output.split("\n") if _ends_like_key_line(line)]
        if not lines:
            return
        # A search puts the file's name before each line.
        self._read_named(dict.fromkeys(re.split(r":|-\d+-", line, maxsplit=1)[0] for line in lines))
        if all(any(self.known.find(ScannedText(line))) for line in lines):
            return
        with self._search_lock:
            deadline = time.monotonic() + KEY_SECONDS
            paths = takewhile(lambda _: time.monotonic() < deadline, self._unread_files())
            self._learn([read_secrets(Path(path)) for path in paths])

    def _unread_files(self) -> Iterator[str]:
        """Files of any name that have changed since they were last searched for a key."""
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    stamp = _stamp(entry.path) if entry.is_file(follow_symlinks=False) else _MISSING
                    if stamp is None or stamp != self._searched_for_keys.get(entry.path, _MISSING):
                        yield entry.path
                        self._searched_for_keys[entry.path] = stamp

    def read_files_named_by(self, arguments: Iterable[object]) -> None:
        """A call can show part of a private key in any file, or an env file that no search reaches."""
        texts = [text for text in arguments if isinstance(text, str) and len(text) <= _LONGEST_COMMAND]
        words = (word for text in texts for word in re.findall(r"""[^\s"'<>|;&()=]+""", text))
        self._read_named(dict.fromkeys([*texts, *words]))

    def read_old_version(self, name: str, lines: str) -> None:
        self._learn([secrets_in_old_version(root / name, lines) for root in list(self._current_roots())[:1]])

    def _read_named(self, names: Collection[str]) -> None:
        paths = dict.fromkeys(
            os.path.normpath(root / os.path.expanduser(name))  # noqa: PTH111
            for root in self._current_roots()
            for name in list(names)[:MAX_NAMED_FILES]
            if "\0" not in name
        )
        self._learn([read_secrets(Path(path)) for path in paths])

    def _follow_roots(self) -> None:
        roots = list(dict.fromkeys(self._current_roots()))
        if roots != self._roots:
            self._roots = roots
            self._folders = dict.fromkeys(map(str, roots))
            # Programs also look for `.env` in the folders above their own.
            above = (
                parent / name for root in roots for parent in root.parents for name in (".env", ".env.local")
            )
            repositories = (folder / GIT_SETTINGS for root in roots for folder in (root, *root.parents))
            self._files = dict.fromkeys(map(str, (*above, *repositories)))

    def _list_if_changed(self, folder: str) -> list[str]:
        """Notes the folder's secret files, and returns its subfolders that are new."""
        stamp = _stamp(folder)
        if stamp is not None and stamp == self._folders[folder]:
            return []
        self._folders[folder] = stamp
        new = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in _SKIPPED_NAMES and entry.path not in self._folders:
                            new.append(entry.path)
                    elif is_secret_file(entry.name):
                        self._files.setdefault(entry.path, None)
        except (FileNotFoundError, NotADirectoryError):
            if Path(folder) not in self._roots:
                del self._folders[folder]
        except OSError:
            pass
        new = [path for path in new if path not in _SKIPPED_PATHS][: max(0, MAX_FOLDERS - len(self._folders))]
        self._folders |= dict.fromkeys(new)
        return new

    def _read_changed_files(self) -> None:
        found = []
        for path in self._files:
            stamp = _stamp(path)
            if stamp is None or stamp != self._files[path]:
                self._files[path] = stamp
                if stamp != _MISSING:
                    found.append(read_secrets(Path(path)))
        self._learn(found)

    def _learn(self, found: list[KnownSecrets]) -> None:
        with self._known_lock:
            if found and (known := KnownSecrets.union([self.known, *found])) != self.known:
                self.known = known


def _ends_like_key_line(line: str) -> bool:
    """PEM has 64 characters to a line, and OpenSSH 70. Unlike a hash, they are of both cases."""
    found = re.search(r"(?<![A-Za-z0-9+/])\+?([A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{70})\W{0,4}$", line[-80:])
    return found is not None and found[1] not in (found[1].lower(), found[1].upper())


def _stamp(path: str) -> _Stamp | None:
    """What changes when `path` does. It is None while a change could still go unnoticed."""
    try:
        info = os.stat(path)  # noqa: PTH116
    except OSError:
        return _MISSING
    if abs(time.time() - info.st_mtime) < _SETTLED_SECONDS:
        return None
    return info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_ino
