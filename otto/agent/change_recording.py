"""Logging the file changes of a session's workspace, including those that background jobs make.

Some files, such as git hooks, "run later": other programs run them, outside the sandbox. A change to such a
file needs the user's consent, so every batch of changes is reviewed before it is logged. The review "sets
aside" such a change, which means that it puts the old content back until the user agrees.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.consent import ChangeConsent
from otto.agent.journal import Journal
from otto.core.errors import StoreError
from otto.core.text import listing, one_line
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import changed_files
from otto.snapshots.tracker import ChangeTracker

if TYPE_CHECKING:
    from otto.agent.run_later_approval import SetAsideChanges
    from otto.core.entry_bodies import NoticeBody
    from otto.core.json_types import FileChangeFields

# Between turns, this is how often Otto checks what background jobs have written.
_POLL_SECONDS = 1.0
_OTHER_SESSION = "Another Otto is at work in this folder (session {}). Each undoes only its own changes."


class ChangeRecorder:
    """Reviews and logs the changes that a `ChangeTracker` finds. A session has one for each workspace."""

    def __init__(
        self,
        tracker: ChangeTracker,
        *,
        between_turns_journal: Journal,
        environ: Mapping[str, str],
        output_folder: Path,
        has_running_jobs: Callable[[], bool],
    ) -> None:
        self.tracker = tracker
        self._between_turns_journal = between_turns_journal
        self._environ = environ
        self._output_folder = output_folder
        self._has_running_jobs = has_running_jobs
        self._awaiting_approval: list[SetAsideChanges] = []
        self._job_watcher: asyncio.Task[None] | None = None
        # This decides which changes are allowed between turns. It comes from the latest turn that has ended.
        self._consent: ChangeConsent | None = None
        self._shown_warnings: set[str] = set()

    @property
    def has_pending_approvals(self) -> bool:
        """Whether changes were set aside at a time when the user couldn't be asked."""
        return bool(self._awaiting_approval)

    def take_new_warnings(self, warnings: Sequence[str]) -> list[str]:
        """Return the warnings that the user hasn't seen yet, and count them as seen."""
        new = [warning for warning in warnings if warning not in self._shown_warnings]
        self._shown_warnings.update(new)
        return new

    def other_session_warnings(self) -> list[str]:
        """A warning for each other Otto that works in these folders, if the user hasn't had it yet."""
        short_ids = (session[:8] for session in self.tracker.other_sessions())
        return self.take_new_warnings([_OTHER_SESSION.format(short_id) for short_id in short_ids])

    async def review(self, changes: CallChanges, consent: ChangeConsent) -> None:
        """Set aside changes to files that run later, and ask the user about them. This updates `changes`."""
        if changes.files:
            from otto.agent.run_later_approval import set_aside_run_later_changes

            task = asyncio.create_task(
                set_aside_run_later_changes(
                    self.tracker, changes, consent, environ=self._environ, output_folder=self._output_folder
                )
            )
            # The task must finish even if the turn is cancelled. Otherwise some files would be restored while
            # the log says that they are changed.
            try:
                await asyncio.shield(task)
            finally:
                if set_aside := await task:
                    self._awaiting_approval.append(set_aside)
        while consent.approver and self._awaiting_approval:
            await self._awaiting_approval.pop(0).apply_if_approved(changes, consent)

    async def log_background_changes(
        self, journal: Journal, consent: ChangeConsent, *, wait: bool = True
    ) -> None:
        """Log what has changed since the last tool call, as part of the latest turn.

        With `wait=False`, don't wait for a search for changes that is still running.
        """
        await self._stop_watching_jobs()
        await self._review_and_log(journal, consent, wait=wait)

    def log_changes_after_crash(self, journal: Journal) -> None:
        """Log the changes of a command that was running when an earlier Otto was killed."""
        changes = self.tracker.changes_left_by_a_kill()
        if changes.files:
            from otto.agent.run_later_approval import run_later_row

            found = self.tracker.find_run_later_changes(changes, self._environ)
            changes.runs_later = [run_later_row(change, "stays") for change in found]
        _log_as_notice(journal, changes, "Before Otto stopped, a command changed")

    def watch_between_turns(self, consent: ChangeConsent) -> None:
        """Until the next turn, set aside any change by a background job to a file that runs later."""
        self._consent = consent
        if not self._job_watcher and self._has_running_jobs():
            self._job_watcher = asyncio.create_task(self._watch_jobs(consent))

    async def catch_up(self, journal: Journal) -> None:
        """Between turns, log everything that background jobs have changed so far."""
        if self._consent:
            await self.log_background_changes(journal, self._consent)
            self.watch_between_turns(self._consent)

    async def close(self) -> None:
        """Log the last changes and stop tracking. Call this after the session's processes have ended."""
        if self._consent:
            await self.log_background_changes(self._between_turns_journal, self._consent)
        await self.tracker.close()

    async def _watch_jobs(self, consent: ChangeConsent) -> None:
        from otto.files.run_later import RunLaterClassifier

        harmless_paths: set[str] = set()

        def touched_a_run_later_file() -> bool:
            new_paths = set(self.tracker.observers.touched_paths()) - harmless_paths
            classifier = RunLaterClassifier((self.tracker.root, *self.tracker.extra), self._environ)
            run_later_paths = {path for path in new_paths if classifier.kind_of(Path(path))}
            harmless_paths.update(new_paths - run_later_paths)
            return bool(run_later_paths)

        # The jobs are checked before the files, so that there is one more look after the last job ends.
        has_jobs = True
        while has_jobs:
            has_jobs = self._has_running_jobs()
            await asyncio.sleep(_POLL_SECONDS)
            if await asyncio.to_thread(touched_a_run_later_file):
                task = asyncio.create_task(
                    self._review_and_log(self._between_turns_journal, consent, wait=True)
                )
                try:
                    await asyncio.shield(task)
                finally:
                    await task

    async def _stop_watching_jobs(self) -> None:
        watcher = self._job_watcher
        self._job_watcher = None
        if watcher:
            watcher.cancel()
            await asyncio.gather(watcher, return_exceptions=True)

    async def _review_and_log(self, journal: Journal, consent: ChangeConsent, *, wait: bool) -> None:
        changes = CallChanges()
        try:
            await self.tracker.add_background_changes(changes, wait=wait)
            await self.review(changes, consent)
        finally:
            # Changes that can't be logged stay on disk, in undo's file of pending changes. The next Otto that
            # opens the session logs them.
            with suppress(StoreError):
                _log_as_notice(journal, changes, "Between calls, commands changed")


def change_fields(changes: CallChanges) -> FileChangeFields:
    """The fields in which an entry stores these changes. Empty ones are left out."""
    fields: FileChangeFields = {}
    if changes.files:
        fields["files"] = changes.files
    if changes.gaps:
        fields["gaps"] = changes.gaps
    if changes.rebuilt:
        fields["rebuilt"] = changes.rebuilt
    if changes.runs_later:
        fields["runs_later"] = changes.runs_later
    return fields


def _log_as_notice(journal: Journal, changes: CallChanges, opening: str) -> None:
    """Log changes that belong to no tool call. `opening` starts the sentence that names the files."""
    from otto.core.change_notes import run_later_note

    fields = change_fields(changes)
    if journal.entries and fields:
        names = [one_line(change["path"], 80) for change in changed_files(changes.files)] or changes.rebuilt
        if any(change.get("unsure") for change in changes.files):
            opening += " or may have changed"
        sentences = [f"{opening} {listing(names, 3)}."] if names else []
        sentences += [*map(run_later_note, changes.runs_later), *changes.gaps]
        notice: NoticeBody = {"text": " ".join(sentences) or f"{opening} some folders.", **fields}
        journal.record("notice", notice)
    changes.mark_logged()
