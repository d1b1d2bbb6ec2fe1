"""Deleting sessions, together with every file that was saved for them. All front ends use this."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from otto.code.cache import short_digest
from otto.config.home import Home
from otto.sessions.leftovers import Leftovers, digests_in
from otto.sessions.session_rows import SessionSummary
from otto.sessions.store import SessionStore
from otto.snapshots.blob_removal import remove_blobs
from otto.snapshots.pending import delete_pending, pending_files
from otto.storage.folders import remove_tree


def delete_session(home: Home, store: SessionStore, session: str) -> None:
    store.delete(session, partial(_remove_leftovers, home))


def prune_sessions(home: Home, store: SessionStore, sessions: Iterable[SessionSummary]) -> list[str]:
    """Delete the sessions and return their ids. Skip any that is open, or was used after it was listed."""
    return store.prune(sessions, partial(_remove_leftovers, home))


def _remove_leftovers(home: Home, leftovers: Leftovers) -> None:
    """Remove the deleted sessions' files. If one can't be removed, go on, and raise that error at the end."""
    removals = [partial(remove_tree, home.session_temp(session)) for session in leftovers.sessions]
    files = [Path(tempfile.gettempdir(), name) for name in leftovers.pasted_images]
    for workspace in leftovers.workspaces:
        files += _index_files(home, workspace)
    removals += [partial(file.unlink, missing_ok=True) for file in files]
    removals.append(partial(_remove_undo_copies, home.snapshots, leftovers))
    failures = []
    for remove in removals:
        try:
            remove()
        except OSError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _remove_undo_copies(store: Path, leftovers: Leftovers) -> None:
    """Remove undo's copies of files, including those of a command that was killed before it was logged."""
    unlogged = [file for session in leftovers.sessions for file in pending_files(store, session)]
    digests = leftovers.digests.union(*(digests_in(file.read_text("ascii", "replace")) for file in unlogged))
    delete_pending(unlogged)
    remove_blobs(store, digests, leftovers.workspaces, leftovers.kept_digests)


def _index_files(home: Home, workspace: str) -> Iterable[Path]:
    """The index files that the `code_map` and `rag` tools keep for a workspace. They hold its files' text."""
    key = short_digest(f":{workspace}".encode(errors="surrogatepass"))
    return (home.cache / "code").glob(f"*-{key}.db*")
