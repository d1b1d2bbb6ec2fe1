"""Deleting sessions with everything that was saved for them. Every front end deletes through here."""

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
    """Returns the ids deleted: all but those that are open or have been used since they were listed."""
    return store.prune(sessions, partial(_remove_leftovers, home))


def _remove_leftovers(home: Home, leftovers: Leftovers) -> None:
    """A file that can't be removed doesn't keep the others. The first such failure is raised at the end."""
    jobs = [partial(remove_tree, home.session_temp(session)) for session in leftovers.sessions]
    files = [Path(tempfile.gettempdir(), name) for name in leftovers.pasted_images]
    for workspace in leftovers.workspaces:
        files += _indexes_of(home, workspace)
    jobs += [partial(file.unlink, missing_ok=True) for file in files]
    jobs.append(partial(_forget_copies, home.snapshots, leftovers))
    failures = []
    for job in jobs:
        try:
            job()
        except OSError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _forget_copies(store: Path, leftovers: Leftovers) -> None:
    """Undo's copies of files, with those of a command that was killed before the log had its changes."""
    unlogged = [file for session in leftovers.sessions for file in pending_files(store, session)]
    digests = leftovers.digests.union(*(digests_in(file.read_text("ascii", "replace")) for file in unlogged))
    delete_pending(unlogged)
    remove_blobs(store, digests, leftovers.workspaces, leftovers.kept_digests)


def _indexes_of(home: Home, workspace: str) -> Iterable[Path]:
    """The files of `code_map` and `rag`, which hold the workspace's text."""
    key = short_digest(f":{workspace}".encode(errors="surrogatepass"))
    return (home.cache / "code").glob(f"*-{key}.db*")
