"""Making one run: waiting for its turn, opening its view, running the check and reading its results."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from otto.core.events import Emit
from otto.core.text import byte_size, one_line, printable
from otto.execution.run_queue import QueuedRun, RunQueue
from otto.masking.masker import mask
from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import ContentUnavailable, FileTree
from otto.verification.evidence.finding.launched_checks import is_launcher
from otto.verification.evidence.known_checks import KnownChecks
from otto.verification.evidence.launched_selection import with_selection
from otto.verification.evidence.output_excerpt import excerpt
from otto.verification.evidence.report import Report, Selection
from otto.verification.evidence.run import MAX_OUTPUT_CHARS, CheckRun, Files
from otto.verification.evidence.run_cache import RunCache
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.registry import prepare_command, read_reports, readable_output
from otto.verification.evidence.viewed_command import MAX_OUTPUT_BYTES, follow_command
from otto.verification.evidence.views.base import FileView, FileViews, Reach, ViewRequest, ViewUnavailable

# Of a longer output, only this much from each end is masked and searched for failure lines.
_MAX_END_CHARS = 1024**2


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A run that is wanted."""

    check: Check
    reach: Reach
    tree: FileTree
    files: Files
    selection: Selection | None = None
    # 0 for the first run of this check on these files, and then 1, 2 and so on for runs that confirm it.
    repeat: int = 0
    # Whether a result from other `conditions` will do.
    may_be_old: bool = False
    # Whether it may run in the workspace itself, where there are no mounts.
    may_run_in_place: bool = True
    # Whether the command runs exactly as written, with no report and no saved result, as the judge's do.
    is_plain: bool = False


@dataclass(kw_only=True)
class CheckRunner:
    """Makes the runs of one turn."""

    views: FileViews
    queue: RunQueue
    cache: RunCache
    # Returns the workspace's files as they are now.
    scan: Callable[[], Awaitable[FileTree]]
    # Returns a value that changes whenever something besides the files may have, such as a running server.
    conditions: Callable[[], str]
    time_limit: Callable[[], float]
    # The shell's name, as in `Executor.shell`.
    shell: str
    secrets: Collection[str]
    emit: Emit
    known_checks: KnownChecks
    # Returns a command with the real values of its masked variables.
    unmask: Callable[[str], str]
    # Returns whether the worker may edit files while a run that starts now goes on.
    expects_edits: Callable[[], bool]

    async def run(self, request: RunRequest) -> CheckRun:
        """The result of the run, from the cache if it is there."""
        if not request.is_plain:
            saved = await asyncio.to_thread(self.cache.get, _cache_key(request), request.check, request.files)
            if saved and (request.may_be_old or saved.conditions == self.conditions()):
                return saved
        return await self.queue.run(partial(self._run_now, request))

    async def _run_now(self, request: RunRequest, queued: QueuedRun) -> CheckRun:
        self._show_progress(request, "running", "")
        outcome = "stopped"
        try:
            run = await self._run_in_view(request, queued)
            outcome = run.summary
            return run
        finally:
            self._show_progress(request, "ended", outcome)

    async def _run_in_view(self, request: RunRequest, queued: QueuedRun) -> CheckRun:
        conditions = self.conditions()
        on_disk = await self.scan()
        tree = await asyncio.to_thread(_without_lost_content, request.tree, on_disk)
        view_request = ViewRequest(
            tree=tree,
            on_disk=on_disk,
            reach=request.reach,
            may_run_in_place=request.may_run_in_place and bool(request.check.runner),
            expects_edits=self.expects_edits(),
        )
        try:
            async with self.views.open(view_request) as view:
                queued.is_safe_from_edits = view.is_frozen
                run = replace(await self._execute(request, tree, view), conditions=conditions)
        except (ViewUnavailable, ContentUnavailable, OSError) as error:
            reason = f"It could not start: {error.strerror}." if isinstance(error, OSError) else str(error)
            return CheckRun(check=request.check, files=request.files, problem=mask(reason, self.secrets))
        if request.is_plain or run.problem or tree.hash != request.tree.hash:
            return run
        # A result is saved only if it is certain which files gave it.
        if queued.is_safe_from_edits or (await self.scan()).hash == on_disk.hash:
            await asyncio.to_thread(self.cache.put, _cache_key(request), run)
        return run

    async def _execute(self, request: RunRequest, tree: FileTree, view: FileView) -> CheckRun:
        check = request.check
        place = RunPlace(
            root=view.root,
            folder=check.folder,
            tree=tree,
            scratch=view.scratch,
            variables=dict(view.variables),
        )
        # Views vouch only for the compiled files that lie beside their sources.
        place.variables.pop("PYTHONPYCACHEPREFIX", None)
        command = check.command
        if not request.is_plain:
            unmasked = check.unmasked(self.unmask)
            if request.selection and is_launcher(check):
                unmasked = await asyncio.to_thread(with_selection, unmasked, request.selection, place)
            command = await asyncio.to_thread(prepare_command, unmasked, request.selection, place)
            if "bash" in self.shell.lower():
                command = f"set -o pipefail\n{command}"
        process = await view.spawn(command, check.folder, place.variables)
        ended = await follow_command(process, self.time_limit(), partial(self._show_output, request, view))
        problem = await view.doubt()
        if ended.printed_too_much:
            problem = f"It printed over {byte_size(MAX_OUTPUT_BYTES)}, so it was stopped."
        report = None
        if ended.exit_code is not None and not request.is_plain and not problem:
            report = await asyncio.to_thread(self._masked_report, ended.output, place, view)
        output = view.with_real_paths(ended.output)
        return CheckRun(
            check=check,
            files=request.files,
            exit_code=None if problem else ended.exit_code,
            report=report,
            output=await asyncio.to_thread(self._masked_output, output, is_plain=request.is_plain),
            seconds=ended.seconds,
            problem=problem,
            was_confined=request.reach != "unconfined",
            was_in_copy=view.is_copy,
        )

    def _masked_report(self, output: str, place: RunPlace, view: FileView) -> Report | None:
        report = read_reports(output, place)
        if report is None:
            return None
        if view.is_copy:
            report = report.with_texts(view.with_real_paths)
        all_ids = "\n".join(report.tests)
        has_secret_id = self._safe_text(all_ids) != all_ids
        tests = {}
        seen: Counter[str] = Counter()
        for test in report.tests.values():
            test_id = self._safe_text(test.id) if has_secret_id else test.id
            message = self._safe_text(test.message) if test.outcome == "failed" else ""
            # Two ids can be the same once they are masked, and each test needs a result of its own.
            seen[test_id] += 1
            if seen[test_id] > 1:
                test_id = f"{test_id} #{seen[test_id]}"
            tests[test_id] = test._replace(id=test_id, message=message)
        return Report(tests, {unit: self._safe_text(text) for unit, text in report.load_errors.items()})

    def _masked_output(self, output: str, *, is_plain: bool) -> str:
        if len(output) > 2 * _MAX_END_CHARS:
            head = output[:_MAX_END_CHARS].rpartition("\n")[0]
            tail = output[-_MAX_END_CHARS:].partition("\n")[2]
            output = f"{head}\n[… the middle is left out …]\n{tail}"
        return excerpt(self._safe_text(output if is_plain else readable_output(output)), MAX_OUTPUT_CHARS)

    def _safe_text(self, text: str) -> str:
        """The text without secrets or control codes. Dropping a colour code can join a secret's pieces."""
        return mask(printable(mask(text, self.secrets)), self.secrets)

    def _show_output(self, request: RunRequest, view: FileView, lines: str) -> None:
        if text := self._safe_text(readable_output(view.with_real_paths(lines))).strip():
            self._show_progress(request, "running", text.rpartition("\n")[2])

    def _show_progress(self, request: RunRequest, state: Literal["running", "ended"], text: str) -> None:
        self.emit(
            {
                "type": "check_progress",
                "state": state,
                "command": one_line(mask(request.check.description, self.secrets), 200),
                "files": request.files,
                "confirms": request.repeat > 0,
                "text": one_line(text, 200),
            }
        )


def _cache_key(request: RunRequest) -> object:
    selection = request.selection
    chosen = selection and (sorted(test.id for test in selection.tests), sorted(selection.files))
    tree = request.tree
    place = (str(tree.root), tree.hash, tree.dependencies)
    return (request.check.description, request.reach, place, chosen, request.repeat, request.may_run_in_place)


def _without_lost_content(tree: FileTree, on_disk: FileTree) -> FileTree:
    """The tree, with the workspace's version of each file whose own version no longer exists.

    That happens when something else keeps writing to a file, as a server does to its log.
    """
    lost = [path for path in tree.paths_that_differ(on_disk) if not tree.has_copy_of(path)]
    return tree.with_states({path: on_disk.states.get(path) for path in lost}) if lost else tree
