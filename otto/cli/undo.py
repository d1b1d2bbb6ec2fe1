"""The implementation of `otto undo`: preview, ask, restore and report. Its flags are in root.py.

A conflict is a file that is restored only if the user says so. For example, it may have been edited since the
turn, or the change may be "uncertain", which means that Otto may not have made it.
"""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otto.cli.output import can_ask_user, print_result
from otto.core.errors import ConfigError, SessionBusy
from otto.core.options import Options
from otto.core.text import one_line, plural
from otto.presentation.undo import limit_lines, preview_lines
from otto.presentation.wording import undo_headline
from otto.runtime.event_loop import AwakeLoop
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.runtime.undo import (
    NEVER_COVERED,
    ConflictPolicy,
    UndoAction,
    UndoPreview,
    apply_undo,
    describe_step,
    preview_undo,
)
from otto.snapshots.blob_store import BlobStore

if TYPE_CHECKING:
    from otto.core.event_types import UndoEvent

# The exit code if some changes could not be taken back.
EXIT_INCOMPLETE = 3

# This follows "and N more" at the end of a long list of files.
_FULL_LIST_HINT = "; --json lists them all"


@dataclass(frozen=True)
class UndoCommand:
    """One run of `otto undo`, with its flags. `conflicts` is None if no flag says how to treat conflicts."""

    action: UndoAction
    yes: bool
    conflicts: ConflictPolicy
    as_json: bool

    def run(self, options: Options) -> int:
        """Undo or redo the session that `options` names, and return the exit code."""
        # The event loop runs only during each `runner.run`. The user is asked between those calls, where
        # Ctrl+C works normally.
        with asyncio.Runner(loop_factory=AwakeLoop) as runner:
            runtime = runner.run(_create_runtime())
            try:
                session = runner.run(_open_session(runtime, options))
                preview = runner.run(preview_undo(session, self.action))
                if not preview:
                    self._report_nothing_to_do(session.log.id)
                    return 0
                if preview.root != options.workspace:
                    _require_tracked_workspace(preview.root, runtime)
                return self._confirm_and_apply(runner, session, preview)
            finally:
                runner.run(runtime.close())

    def _report_nothing_to_do(self, session_id: str) -> None:
        reason = "No turn has changes left to take back" if self.action == "undo" else "Nothing was undone"
        data = self._base_json(session_id) | {"turns": [], "files": [], "warnings": []}
        text = f"Nothing to {self.action}. {reason} in session {session_id[:8]}."
        print_result(data, text, as_json=self.as_json)

    def _confirm_and_apply(self, runner: asyncio.Runner, session: AgentSession, preview: UndoPreview) -> int:
        data = self._base_json(session.log.id) | _preview_json(preview)
        should_ask = not self.yes and can_ask_user()
        if should_ask or not (self.yes or self.as_json):
            click.echo("\n".join(_preview_text(preview, session.log.id)), err=self.as_json)

        agreed = click.confirm(f"{preview.title}?", err=True) if should_ask else self.yes
        if not agreed:
            hint = "" if should_ask else f" Add --yes to {self.action} it."
            print_result(data, f"Nothing was changed.{hint}", as_json=self.as_json)
            return 0
        conflicts = self.conflicts
        if should_ask and preview.conflicts and not conflicts:
            conflicts = _ask_about_conflicts(preview)

        result = runner.run(apply_undo(session, preview, conflicts, lambda event: None))
        data.update(applied=True, restored=result["files"], skipped=result["skipped"], open=result["open"])
        # A user who was asked has already seen the warnings in the preview.
        warnings = () if should_ask else preview.warnings
        print_result(data, "\n".join(_result_text(preview, result, warnings)), as_json=self.as_json)
        return _exit_code(preview, conflicts, skipped_count=len(result["skipped"]))

    def _base_json(self, session_id: str) -> dict[str, object]:
        return {"session": session_id, "action": self.action, "applied": False}


async def _create_runtime() -> AgentRuntime:
    return AgentRuntime(os.environ)


async def _open_session(runtime: AgentRuntime, options: Options) -> AgentSession:
    try:
        return runtime.open_session(options)
    except SessionBusy as busy:
        raise ConfigError(
            f"Session {busy.session[:8]} is open in another Otto. Use /undo there, or close it first."
        ) from None


def _require_tracked_workspace(root: Path, runtime: AgentRuntime) -> None:
    """Refuse a folder where Otto has recorded no changes, since an imported session can name any folder."""
    with closing(BlobStore(runtime.home.snapshots)) as blob_store:
        if not blob_store.has_tracked(root, root):
            raise ConfigError(
                f"This session names {one_line(str(root), 300)} as its workspace, and this Otto has "
                "recorded no changes there. If that is the right folder, name it with --workspace."
            )


def _ask_about_conflicts(preview: UndoPreview) -> ConflictPolicy:
    choice: ConflictPolicy = "keep"
    if preview.uncertain:
        question = f"Take back the {plural(len(preview.uncertain), 'uncertain change')} too?"
        if not click.confirm(question, err=True):
            # Overwriting would take back the uncertain changes as well, so it isn't offered now.
            return "keep"
        choice = "uncertain"
    question = f"Overwrite the {plural(len(preview.edited), 'conflict')} too?"
    if preview.edited and click.confirm(question, err=True):
        return "overwrite"
    return choice


def _exit_code(preview: UndoPreview, conflicts: ConflictPolicy, *, skipped_count: int) -> int:
    """Return `EXIT_INCOMPLETE` if anything stayed as it was, apart from what the user chose to keep."""
    kept_by_choice = 0
    if conflicts == "keep":
        kept_by_choice = len(preview.conflicts)
    elif conflicts == "uncertain":
        kept_by_choice = len(preview.edited)
    has_only_unrecorded_changes = preview.turn_changes.gaps and not preview.steps
    return EXIT_INCOMPLETE if skipped_count > kept_by_choice or has_only_unrecorded_changes else 0


def _preview_json(preview: UndoPreview) -> dict[str, object]:
    files = [
        {
            "path": step.path,
            "action": describe_step(step)[0],
            "conflict": step.conflict,
            "reason": step.reason,
        }
        for step in preview.steps
    ]
    return {
        "turns": preview.turn_changes.turns,
        "workspace": str(preview.root),
        "files": files,
        "warnings": [*preview.warnings, NEVER_COVERED],
    }


def _preview_text(preview: UndoPreview, session_id: str) -> Iterator[str]:
    yield f"{preview.title} of session {session_id[:8]}: {one_line(preview.turn_changes.prompt, 100)}"
    yield f"In {one_line(str(preview.root), 400)}"
    yield from preview_lines(preview, _FULL_LIST_HINT)


def _result_text(preview: UndoPreview, result: "UndoEvent", warnings: Sequence[str]) -> Iterator[str]:
    yield undo_headline(result)
    restored = [f"  {file['change']:<9} {one_line(file['path'], 400)}" for file in result["files"]]
    skipped = [f"  {'left':<9} {one_line(file['path'], 400)}: {file['reason']}" for file in result["skipped"]]
    yield from limit_lines(restored, _FULL_LIST_HINT)
    yield from limit_lines(skipped, _FULL_LIST_HINT)
    for warning in warnings:
        yield f"! {one_line(warning, 600)}"
    if result["open"]:
        if preview.uncertain:
            yield "If the uncertain changes are Otto's, run it again with --uncertain to take them back."
        yield "Run it again with --force to overwrite the files that were left, or with --keep to keep them."
