"""Choosing how one call's changes are found, and what the model is told of them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace

from otto.agent.change_recording import ChangeRecorder
from otto.agent.consent import ChangeConsent
from otto.core.gates import CheckedCall
from otto.core.text import listing, one_line
from otto.core.tools import Access, AgentTool, Effect
from otto.files.named_writes import NamedWrites
from otto.snapshots.call_changes import CallChanges

_REFUSED = (
    "Otto keeps a copy of each file before a command changes it, and couldn't keep these, so they were "
    "read-only: {files}. If the task needs the change, run just that part again with `outside: true`, and "
    "the person will be asked."
)
_SET_ASIDE = (
    "The change to {files} was set aside and is not in place: such a file runs later outside the sandbox, so "
    "it needs the person's consent, which was not given. Don't work around that; say so in your answer."
)


@dataclass(frozen=True)
class CallRecorder:
    """`reports_writes` says whether the sandbox has an observer. `named_writes` reads a command line."""

    change_recorder: ChangeRecorder
    consent: ChangeConsent
    sandbox_reports_writes: Callable[[], bool]

    def is_observed(self, tool: AgentTool, action: CheckedCall, access: Access) -> bool:
        """Whether the sandbox's observer sees all that the call may write."""
        confined = action.needs.runs_code and access is not Access.OUTSIDE
        return confined and tool.writes(action.arguments) is None and self.sandbox_reports_writes()

    @asynccontextmanager
    async def recording(self, watch: CallChanges) -> AsyncIterator[None]:
        """After the body, deal with the changes in `watch` that need consent. A stopped call asks nothing."""
        try:
            yield
        except (Exception, asyncio.CancelledError):
            await self.change_recorder.review(watch, replace(self.consent, approver=None))
            raise
        if watch.files:
            await self.change_recorder.review(watch, self.consent)

    @asynccontextmanager
    async def watching(
        self, watch: CallChanges, tool: AgentTool, action: CheckedCall, observed: bool
    ) -> AsyncIterator[None]:
        """Add to `watch` what the body changes."""
        tracker, paths = self.change_recorder.tracker, tool.writes(action.arguments)
        for warning in self.change_recorder.neighbour_warnings():
            self.consent.journal.notice(warning)
        if paths is not None and not paths:
            yield
        # A call that only waits for a job writes nothing itself.
        elif observed or (paths is None and action.effect is Effect.READ):
            async with self._into(watch, tracker.observing()):
                yield
        else:
            command = tool.shell_command(action.arguments)
            async with self._into(
                watch, tracker.comparing(paths, _paths_named_by(command) if command else None)
            ):
                yield

    def scanning(self, watch: CallChanges) -> AbstractAsyncContextManager[None]:
        return self._into(watch, self.change_recorder.tracker.comparing())

    @asynccontextmanager
    async def _into(
        self, watch: CallChanges, watching: AbstractAsyncContextManager[CallChanges]
    ) -> AsyncIterator[None]:
        found = CallChanges()
        try:
            async with watching as found:
                # What is already known to go unrecorded is said before the call, not after.
                for gap in found.gaps:
                    self.consent.journal.notice_once(gap)
                yield
        finally:
            watch.extend(found)


def for_the_model(watch: CallChanges) -> str:
    sentences = []
    if watch.refused:
        sentences.append(_REFUSED.format(files=listing([one_line(line) for line in watch.refused], 3)))
    if set_aside := [one_line(row["path"]) for row in watch.runs_later if row["state"] == "set_aside"]:
        sentences.append(_SET_ASIDE.format(files=listing(set_aside)))
    return " ".join(sentences)


def _paths_named_by(command: str) -> NamedWrites:
    """The files that a command line says it will write."""
    try:
        from otto.tools.shell.written_paths import named_writes
    except ImportError:
        # The shell grammar is not available on Android.
        return NamedWrites()
    return named_writes(command)
