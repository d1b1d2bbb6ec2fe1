"""Logging what calls and background jobs change, with the person's consent where that is needed."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.consent import ChangeConsent
from otto.agent.journal import Journal
from otto.core.errors import StoreError
from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import changed_files
from otto.snapshots.tracker import ChangeTracker

if TYPE_CHECKING:
    from otto.agent.run_later_approval import SetAside

_IDLE_SECONDS = 1.0
_NEIGHBOUR = "Another Otto is at work in this folder (session {}). Each undoes only its own changes."


class ChangeRecorder:
    """One for each workspace of a session. `journal` is for what happens between turns.

    `jobs_running` says whether the sandbox has any process left.
    """

    def __init__(
        self,
        tracker: ChangeTracker,
        journal: Journal,
        environ: Mapping[str, str],
        outputs: Path,
        jobs_running: Callable[[], bool],
    ) -> None:
        self.tracker, self._journal = tracker, journal
        self._environ, self._outputs, self._jobs_running = environ, outputs, jobs_running
        self._unasked: list[SetAside] = []
        self._idle: asyncio.Task[None] | None = None
        self._consent: ChangeConsent | None = None
        self._said: set[str] = set()

    @property
    def has_pending_approvals(self) -> bool:
        """Whether something was set aside while nobody could be asked."""
        return bool(self._unasked)

    def take_new_warnings(self, warnings: Sequence[str]) -> list[str]:
        """Those that the person hasn't been given yet."""
        new = [warning for warning in warnings if warning not in self._said]
        self._said.update(new)
        return new

    def neighbour_warnings(self) -> list[str]:
        """A sentence for each other Otto in these folders that the person hasn't been told of."""
        others = (session[:8] for session in self.tracker.other_sessions())
        return self.take_new_warnings([_NEIGHBOUR.format(session) for session in others])

    async def review(self, watch: CallChanges, consent: ChangeConsent) -> None:
        """Set aside the changes to files that run later, and ask about them. It updates `watch`."""
        if watch.files:
            from otto.agent.run_later_approval import set_aside

            # Stopping halfway would leave files put back that the record says are changed.
            job = asyncio.create_task(set_aside(self.tracker, watch, self._environ, self._outputs, consent))
            try:
                await asyncio.shield(job)
            finally:
                if found := await job:
                    self._unasked.append(found)
        while consent.approver and self._unasked:
            await self._unasked.pop(0).offer(watch, consent)

    async def log_background_changes(
        self, journal: Journal, consent: ChangeConsent, *, patient: bool = True
    ) -> None:
        """Log what has changed since the last call, as part of the latest turn."""
        await self._stop_idling()
        await self._log(journal, consent, patient)

    def log_changes_after_crash(self, journal: Journal) -> None:
        watch = self.tracker.changes_left_by_a_kill()
        if watch.files:
            from otto.agent.run_later_approval import runs_later

            watch.runs_later = [
                runs_later(each, "stays")
                for each in self.tracker.find_run_later_changes(watch, self._environ)
            ]
        _log_notice(journal, watch, "Before Otto stopped, a command changed")

    def watch_between_turns(self, consent: ChangeConsent) -> None:
        """Between turns, set aside at once what a background job does to a file that runs later."""
        self._consent = consent
        if not self._idle and self._jobs_running():
            self._idle = asyncio.create_task(self._watch_jobs(self._journal, consent))

    async def catch_up(self, journal: Journal) -> None:
        """Between turns, log what background jobs have changed."""
        if self._consent:
            await self.log_background_changes(journal, self._consent)
            self.watch_between_turns(self._consent)

    async def close(self) -> None:
        """Call it once the session's processes have ended."""
        if self._consent:
            await self.log_background_changes(self._journal, self._consent)
        await self.tracker.close()

    async def _watch_jobs(self, journal: Journal, consent: ChangeConsent) -> None:
        from otto.files.run_later import RunLaterClassifier

        cleared: set[str] = set()

        def finds_one() -> bool:
            new = set(self.tracker.observers.touched_paths()) - cleared
            kinds = RunLaterClassifier((self.tracker.root, *self.tracker.extra), self._environ)
            found = {path for path in new if kinds.kind_of(Path(path))}
            cleared.update(new - found)
            return bool(found)

        running = True
        while running:
            running = self._jobs_running()
            await asyncio.sleep(_IDLE_SECONDS)
            if await asyncio.to_thread(finds_one):
                job = asyncio.create_task(self._log(journal, consent, True))
                try:
                    await asyncio.shield(job)
                finally:
                    await job

    async def _stop_idling(self) -> None:
        idle, self._idle = self._idle, None
        if idle:
            idle.cancel()
            await asyncio.gather(idle, return_exceptions=True)

    async def _log(self, journal: Journal, consent: ChangeConsent, patient: bool) -> None:
        watch = CallChanges()
        try:
            await self.tracker.add_background_changes(watch, wait=patient)
            await self.review(watch, consent)
        finally:
            # What isn't logged stays in its pending file, for the next Otto that opens the session.
            with suppress(StoreError):
                _log_notice(journal, watch, "Between calls, commands changed")


def change_fields(watch: CallChanges) -> Json:
    """What an entry stores of a watch."""
    fields = {
        "files": watch.files,
        "gaps": watch.gaps,
        "rebuilt": watch.rebuilt,
        "runs_later": watch.runs_later,
    }
    return {name: value for name, value in fields.items() if value}


def _log_notice(journal: Journal, watch: CallChanges, lead: str) -> None:
    from otto.core.change_notes import run_later_note

    if journal.entries and (fields := change_fields(watch)):
        names = [one_line(item["path"], 80) for item in changed_files(watch.files)] or watch.rebuilt
        if any(item.get("unsure") for item in watch.files):
            lead += " or may have changed"
        sentences = [f"{lead} {listing(names, 3)}."] if names else []
        sentences += [*map(run_later_note, watch.runs_later), *watch.gaps]
        journal.record("notice", {"text": " ".join(sentences) or f"{lead} some folders.", **fields})
    watch.mark_logged()
