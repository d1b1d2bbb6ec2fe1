"""A turn's way to have its work checked. The code that runs checks is loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError
from otto.core.gates import Hold
from otto.core.steps import results_in, task_steps
from otto.verification.criteria import CriteriaTracker
from otto.verification.proofs import NEEDS_A_RUN, Criterion, criteria_to_check
from otto.verification.user_commands import UserCommands

if TYPE_CHECKING:
    from otto.verification.result import VerificationResult
    from otto.verification.task_runs import TaskRuns


class TaskChecker:
    """Checks the work of one turn."""

    def __init__(self, context: TurnContext, criteria: CriteriaTracker, user_commands: UserCommands) -> None:
        self.criteria = criteria
        self._context = context
        self._user_commands = user_commands
        self._runs: TaskRuns | None = None
        # How many of the log's entries `prepare` has read, and whether any of them changed a file.
        self._entries_read = len(context.journal.entries)
        self._has_seen_a_change = False

    def prepare(self) -> None:
        """Call this before each request to the worker. Once a file has changed, it starts the baseline."""
        if not self.criteria.verify or not self._context.environment.tracker:
            return
        entries = self._context.journal.entries
        results = list(results_in(entries[self._entries_read :]))
        self._entries_read = len(entries)
        changed = any(result["changed"] for result in results)
        self._has_seen_a_change |= changed
        # A command may show a better way to run the tests.
        ran_a_command = any(result["exit_code"] is not None for result in results)
        if changed or (self._has_seen_a_change and ran_a_command):
            self._task_runs().update_baseline()

    async def evidence_hold(self) -> Hold | None:
        """The evidence gate's decision to hold the latest answer, if it makes one."""
        needing = self._criteria_needing_a_run()
        if not needing or self.criteria.commands or "execute_bash" not in self._context.tools:
            return None
        from otto.verification.evidence_gate import hold_for_evidence

        return await hold_for_evidence(self._context.journal.entries, needing, self._task_runs())

    def needs_checking(self) -> bool:
        """Whether the answer is to be checked. A chat is, if it changed files."""
        criteria = self.criteria
        if self._has_changed_files():
            criteria.count_as_work()
            if criteria.verify:
                return True
        return bool(criteria.current and (criteria.current["criteria"] or criteria.current["checks"]))

    async def verify(
        self, answer: str, find_document_faults: Callable[[], Awaitable[list[str]]]
    ) -> VerificationResult:
        """Check the answer. `find_document_faults` says what is wrong with any saved document."""
        from otto.verification.verifier import Verifier

        verifier = Verifier(
            self._context, self.criteria, self._task_runs(), self._user_commands, find_document_faults
        )
        return await verifier.verify(answer)

    async def continue_in_background(self) -> None:
        """Call this if the next turn is about to begin, so that its edits aren't taken for this turn's."""
        keep_files = self.criteria.verify and (
            self._has_changed_files() or bool(self._criteria_needing_a_run())
        )
        if keep_files or self._runs:
            # The checking meets the same error, and reports it.
            with suppress(OttoError):
                await self._task_runs().continue_in_background(keep_files=keep_files)

    async def close(self) -> None:
        if self._runs:
            await self._runs.close()

    def _has_changed_files(self) -> bool:
        return any(step.result["changed"] for step in task_steps(self._context.journal.entries))

    def _criteria_needing_a_run(self) -> list[Criterion]:
        current = self.criteria.current
        if not current or not current["criteria"]:
            return []
        steps = task_steps(self._context.journal.entries)
        criteria = criteria_to_check(current, steps, is_plan=self._context.permission_mode == "plan")
        return [criterion for criterion in criteria if criterion.proof in NEEDS_A_RUN]

    def _task_runs(self) -> TaskRuns:
        if not self._runs:
            from otto.verification.task_runs import TaskRuns

            self._runs = TaskRuns(self._context, self._user_commands)
        return self._runs
