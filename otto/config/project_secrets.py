"""Finds the secrets in the files of open workspaces, and searches again when those files change."""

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
# How long each kind of search may take: a thorough one, one for a private key, one before a message is sent,
# and a brief one.
MAX_SECONDS = 5.0
KEY_SECONDS = 1.0
MESSAGE_SECONDS = 0.1
BRIEF_SECONDS = 0.005
# At most this many words from a tool call, or from its output, are tried as the names of files to read.
MAX_NAMED_FILES = 50

# The background search pauses this long between its parts, so that a tool call's search can get the lock.
_PAUSE_SECONDS = 0.001
# Up to these sizes of project and output, the search after a call is tried without a thread.
_FEW_FOLDERS = 100
_FEW_LINES = 200
_MAX_ARGUMENT_CHARS = 4000
_MAX_PLAIN_MESSAGE_CHARS = 1000
# File systems round times, so a second change this soon can leave the time as it was.
_TIMESTAMP_PRECISION_SECONDS = 2.0
_SKIPPED_NAMES = frozenset(
    {".git", ".hg", ".svn", "node_modules", "site-packages", "__pycache__", ".cache", ".cargo", ".rustup"}
)
_SKIPPED_PATHS = ("/proc", "/sys", "/dev")

# Numbers that change when a file or folder does: its times, size and inode.
_Fingerprint = tuple[int, ...]
_MISSING: _Fingerprint = ()


class ProjectSecrets:
    """The secrets in the folders that `roots` returns. `known` has those that have been found so far.

    The first search starts with the folders that are nearest to the roots. Later searches list only folders
    that have changed. A secret stays known after its file has changed or gone, because it may still work.
    """

    def __init__(self, roots: Callable[[], Iterable[Path]]) -> None:
        self.known = KnownSecrets()
        self._current_roots = roots
        self._roots: list[Path] = []
        # These map each path to its last fingerprint. None means that the path must be read again.
        self._folders: dict[str, _Fingerprint | None] = {}
        self._files: dict[str, _Fingerprint | None] = {}
        self._searched_for_keys: dict[str, _Fingerprint | None] = {}
        # A search can hold its lock for seconds. Reading a named file takes only `_known_lock`.
        self._search_lock = threading.RLock()
        self._known_lock = threading.Lock()
        self._background: threading.Thread | None = None
        self._closed = threading.Event()

    def refresh(self, *, thorough: bool) -> None:
        """Search again. A search that isn't thorough is brief, and is skipped if another is under way."""
        if thorough:
            self.search(MAX_SECONDS)
        else:
            self._search_briefly()

    def search_at_once(self, output: str) -> bool:
        """Try a whole search after a call, within the time of a brief one. True if that was enough.

        In a small project this takes less time than handing the search to a thread.
        """
        lines = output.split("\n")
        if (
            len(self._folders) > _FEW_FOLDERS
            or len(lines) > _FEW_LINES
            or any(map(_ends_like_key_line, lines))
        ):
            return False
        return self._search_briefly()

    def _search_briefly(self) -> bool:
        """Search briefly, unless another search is under way. True if it reached every folder."""
        if not self._search_lock.acquire(blocking=False):
            return False
        try:
            return not self.search(BRIEF_SECONDS)
        finally:
            self._search_lock.release()

    def search_before(self, message: str) -> None:
        """Search before the user's message is sent. The search is brief if the message has only plain words.

        The first search then continues in the background while the model answers, so that the first tool
        call's result needn't wait for it.
        """
        is_plain = len(message) <= _MAX_PLAIN_MESSAGE_CHARS and all(
            len(word) < MIN_SECRET_CHARS or is_word(word.strip(".,:;?")) for word in message.split()
        )
        queue = self.search(BRIEF_SECONDS if is_plain else MESSAGE_SECONDS)
        if queue and not self._background:
            self._background = threading.Thread(
                target=self._continue_in_background, args=(queue,), daemon=True
            )
            self._background.start()

    def close(self) -> None:
        """Stop the background search."""
        self._closed.set()

    def search(self, seconds: float) -> deque[str]:
        """Look for new and changed files for up to `seconds`. Returns the folders that it didn't reach."""
        with self._search_lock:
            deadline = time.monotonic() + seconds
            self._restart_if_roots_changed()
            queue = deque(self._folders)
            # The roots come first, and are listed however little time there is.
            for _ in self._roots:
                if queue:
                    queue += self._list_if_changed(queue.popleft())
            self._list_until(deadline, queue)
            self._read_changed_files()
            return queue

    def _continue_in_background(self, queue: deque[str]) -> None:
        deadline = time.monotonic() + MAX_SECONDS
        while queue and time.monotonic() < deadline and not self._closed.wait(_PAUSE_SECONDS):
            with self._search_lock:
                self._list_until(time.monotonic() + BRIEF_SECONDS, queue)
        with self._search_lock:
            self._read_changed_files()

    def _list_until(self, deadline: float, queue: deque[str]) -> None:
        while queue and time.monotonic() < deadline:
            # Another search may have found that the folder is gone, and forgotten it.
            if (folder := queue.popleft()) in self._folders:
                queue += self._list_if_changed(folder)

    def look_for_keys_in(self, output: str) -> None:
        """If lines of `output` could be part of a private key, search files of any name for that key."""
        lines = [line for line in output.split("\n") if _ends_like_key_line(line)]
        if not lines:
            return
        # Tools such as grep put the file's name before each line.
        self._read_named_files(dict.fromkeys(re.split(r":|-\d+-", line, maxsplit=1)[0] for line in lines))
        if all(any(self.known.find(ScannedText(line))) for line in lines):
            return
        with self._search_lock:
            deadline = time.monotonic() + KEY_SECONDS
            paths = takewhile(lambda _: time.monotonic() < deadline, self._files_not_searched_for_keys())
            self._add_known([read_secrets(Path(path)) for path in paths])

    def _files_not_searched_for_keys(self) -> Iterator[str]:
        """Files of any name that have changed since they were last searched for a key."""
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    fingerprint = (
                        _fingerprint(entry.path) if entry.is_file(follow_symlinks=False) else _MISSING
                    )
                    if fingerprint is None or fingerprint != self._searched_for_keys.get(
                        entry.path, _MISSING
                    ):
                        yield entry.path
                        self._searched_for_keys[entry.path] = fingerprint

    def read_files_named_by(self, arguments: Iterable[object]) -> None:
        """Read the secrets in the files that a tool call's arguments name.

        A call can show part of a private key that is in any file, or an env file that no search reaches.
        """
        texts = [text for text in arguments if isinstance(text, str) and len(text) <= _MAX_ARGUMENT_CHARS]
        words = (word for text in texts for word in re.findall(r"""[^\s"'<>|;&()=]+""", text))
        self._read_named_files(dict.fromkeys([*texts, *words]))

    def read_old_version(self, name: str, lines: str) -> None:
        """Add the secrets in `lines`, which come from an old commit of the file `name` in the first root."""
        first_root = next(iter(self._current_roots()), None)
        if first_root is not None:
            self._add_known([secrets_in_old_version(first_root / name, lines)])

    def _read_named_files(self, names: Collection[str]) -> None:
        paths = dict.fromkeys(
            os.path.normpath(os.path.join(root, os.path.expanduser(name)))  # noqa: PTH111, PTH118
            for root in self._current_roots()
            for name in list(names)[:MAX_NAMED_FILES]
            if "\0" not in name
        )
        # Most of the words in a command name no file.
        existing = filter(os.path.lexists, paths)
        self._add_known([read_secrets(Path(path)) for path in existing])

    def _restart_if_roots_changed(self) -> None:
        roots = list(dict.fromkeys(self._current_roots()))
        if roots != self._roots:
            self._roots = roots
            self._folders = dict.fromkeys(map(str, roots))
            # Programs also look for `.env` in the folders above their own.
            env_files_above = (
                parent / name for root in roots for parent in root.parents for name in (".env", ".env.local")
            )
            repositories = (folder / GIT_SETTINGS for root in roots for folder in (root, *root.parents))
            self._files = dict.fromkeys(map(str, (*env_files_above, *repositories)))

    def _list_if_changed(self, folder: str) -> list[str]:
        """If the folder has changed, record its secret files and return its new subfolders."""
        fingerprint = _fingerprint(folder)
        if fingerprint is not None and fingerprint == self._folders[folder]:
            return []
        self._folders[folder] = fingerprint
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
        room = max(0, MAX_FOLDERS - len(self._folders))
        new = [path for path in new if path not in _SKIPPED_PATHS][:room]
        self._folders |= dict.fromkeys(new)
        return new

    def _read_changed_files(self) -> None:
        found = []
        for path in self._files:
            fingerprint = _fingerprint(path)
            if fingerprint is None or fingerprint != self._files[path]:
                self._files[path] = fingerprint
                if fingerprint != _MISSING:
                    found.append(read_secrets(Path(path)))
        self._add_known(found)

    def _add_known(self, found: list[KnownSecrets]) -> None:
        with self._known_lock:
            known = KnownSecrets.union([self.known, *found]) if found else self.known
            # Readers notice a new secret by the object's identity, so it is replaced only when it grows.
            if known is not self.known and known != self.known:
                self.known = known


def _ends_like_key_line(line: str) -> bool:
    """Whether the text could end in a line of a private key.

    Such lines have 64 characters in PEM and 70 in OpenSSH. Unlike a hash, they mix letter case.
    """
    found = re.search(r"(?<![A-Za-z0-9+/])\+?([A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{70})\W{0,4}$", line[-80:])
    return found is not None and found[1] not in (found[1].lower(), found[1].upper())


def _fingerprint(path: str) -> _Fingerprint | None:
    """The path's fingerprint. It is None if the path is so new that another change might not show."""
    try:
        info = os.stat(path)  # noqa: PTH116
    except OSError:
        return _MISSING
    if abs(time.time() - info.st_mtime) < _TIMESTAMP_PRECISION_SECONDS:
        return None
    return info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_ino
