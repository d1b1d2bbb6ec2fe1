"""Finding out which files one tool call changes, so that undo can take the changes back.

There are two ways. The sandbox's observer, a process that sees each write in the sandbox, can report the
writes. Otherwise the files are compared before and after the call.

Some changes need the user's consent, such as one to a git hook. Those are "set aside": the old content is put
back until the user agrees (see `run_later_approval.py`).
"""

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


@dataclass(frozen=True, kw_only=True)
class CallRecorder:
    """Wraps each tool call of one turn, to collect its file changes and get consent for any that need it."""

    change_recorder: ChangeRecorder
    consent: ChangeConsent
    sandbox_reports_writes: Callable[[], bool]

    def is_observed(self, tool: AgentTool, call: CheckedCall, access: Access) -> bool:
        """Whether the sandbox's observer will see everything that the call writes."""
        confined = call.needs.runs_code and access is not Access.OUTSIDE
        return confined and tool.writes(call.arguments) is None and self.sandbox_reports_writes()

    @asynccontextmanager
    async def reviewing_afterwards(self, changes: CallChanges) -> AsyncIterator[None]:
        """After the block, set aside the changes that need consent, and ask the user about them.

        If the block fails or is cancelled, the changes are set aside but the user is not asked.
        """
        try:
            yield
        except (Exception, asyncio.CancelledError):
            await self.change_recorder.review(changes, replace(self.consent, approver=None))
            raise
        if changes.files:
            await self.change_recorder.review(changes, self.consent)

    @asynccontextmanager
    async def watching(
        self, changes: CallChanges, tool: AgentTool, call: CheckedCall, *, is_observed: bool
    ) -> AsyncIterator[None]:
        """Add the files that the block changes to `changes`. The block runs `call`."""
        tracker = self.change_recorder.tracker
        paths = tool.writes(call.arguments)
        for warning in self.change_recorder.other_session_warnings():
            self.consent.journal.notice(warning)
        if paths is not None and not paths:
            yield
            return
        # A call that only waits for a background job writes nothing itself, so comparing would be wasted.
        only_waits = paths is None and call.effect is Effect.READ
        if is_observed or only_waits:
            tracking = tracker.observing()
        else:
            command = tool.shell_command(call.arguments)
            tracking = tracker.comparing(paths, _paths_named_by(command) if command else None)
        async with self._collect_into(changes, tracking):
            yield

    def comparing_workspace(self, changes: CallChanges) -> AbstractAsyncContextManager[None]:
        """Add the files that the block changes to `changes`, by comparing the whole workspace."""
        return self._collect_into(changes, self.change_recorder.tracker.comparing())

    @asynccontextmanager
    async def _collect_into(
        self, changes: CallChanges, tracking: AbstractAsyncContextManager[CallChanges]
    ) -> AsyncIterator[None]:
        found = CallChanges()
        try:
            async with tracking as found:
                # If something is already known to go unrecorded, the user is told before the call runs.
                for gap in found.gaps:
                    self.consent.journal.notice_once(gap)
                yield
        finally:
            changes.extend(found)


def describe_blocked_changes(changes: CallChanges) -> str:
    """Tell the model which of the call's changes were refused or set aside. It is empty if none were."""
    sentences = []
    if changes.refused:
        sentences.append(_REFUSED.format(files=listing([one_line(line) for line in changes.refused], 3)))
    if set_aside := [one_line(row["path"]) for row in changes.runs_later if row["state"] == "set_aside"]:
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
