"""`otto undo`."""

import asyncio
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import click

from otto.core.errors import ConfigError, SessionBusy
from otto.core.events import Event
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

INCOMPLETE = 3

_REST = "; --json lists them all"


@dataclass(frozen=True)
class UndoCommand:
    action: UndoAction
    yes: bool
    conflicts: ConflictPolicy
    as_json: bool

    def run(self, options: Options) -> int:
        # Questions are asked outside the loop, where Ctrl+C can interrupt them.
        with asyncio.Runner(loop_factory=AwakeLoop) as runner:
            runtime = runner.run(_start())
            try:
                session = runner.run(_open(runtime, options))
                proposal = runner.run(preview_undo(session, self.action))
                if proposal and proposal.root != options.workspace:
                    _require_known(proposal.root, runtime)
                return self._undo(runner, session, proposal)
            finally:
                runner.run(runtime.close())

    def _undo(self, runner: asyncio.Runner, session: AgentSession, proposal: UndoPreview | None) -> int:
        about = {"session": session.log.id, "action": self.action, "applied": False}
        if not proposal:
            why = "No turn has changes left to take back" if self.action == "undo" else "Nothing was undone"
            text = f"Nothing to {self.action}. {why} in session {session.log.id[:8]}."
            self._say(about | {"turns": [], "files": [], "warnings": []}, text)
            return 0
        about |= _as_json(proposal)
        asking = not self.yes and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        if asking or not (self.yes or self.as_json):
            click.echo("\n".join(_preview(proposal, session.log.id)), err=self.as_json)
        agreed, conflicts = self._ask(proposal) if asking else (self.yes, self.conflicts)
        if not agreed:
            self._say(about, "Nothing was changed." + f" Add --yes to {self.action} it." * (not asking))
            return 0
        done = runner.run(apply_undo(session, proposal, conflicts, lambda event: None))
        about |= {
            "applied": True,
            "restored": done["files"],
            "skipped": done["skipped"],
            "open": done["open"],
        }
        self._say(about, "\n".join(self._result(proposal, done, () if asking else proposal.warnings)))
        chosen = {"keep": proposal.conflicts, "uncertain": proposal.edited}.get(conflicts or "", [])
        unwanted = len(done["skipped"]) > len(chosen)
        return INCOMPLETE if unwanted or (proposal.turn_changes.gaps and not proposal.steps) else 0

    def _ask(self, proposal: UndoPreview) -> tuple[bool, ConflictPolicy]:
        conflicts = self.conflicts
        if not click.confirm(f"{proposal.title}?", err=True):
            return False, None
        if proposal.conflicts and not conflicts:
            conflicts = "keep"
            uncertain = f"Take back the {plural(len(proposal.uncertain), 'uncertain change')} too?"
            agreed = bool(proposal.uncertain) and click.confirm(uncertain, err=True)
            if agreed:
                conflicts = "uncertain"
            # Overwriting takes the uncertain changes with it, so it isn't offered once they are refused.
            edited = f"Overwrite the {plural(len(proposal.edited), 'conflict')} too?"
            if proposal.edited and (agreed or not proposal.uncertain) and click.confirm(edited, err=True):
                conflicts = "overwrite"
        return True, conflicts

    def _result(self, proposal: UndoPreview, done: Event, warnings: Sequence[str]) -> Iterator[str]:
        yield undo_headline(done)
        yield from _some([f"  {file['change']:<9} {one_line(file['path'], 400)}" for file in done["files"]])
        yield from _some(
            [f"  {'left':<9} {one_line(s['path'], 400)}: {s['reason']}" for s in done["skipped"]]
        )
        yield from (f"! {one_line(warning, 600)}" for warning in warnings)
        if done["open"]:
            if proposal.uncertain:
                yield "If the uncertain changes are Otto's, run it again with --uncertain to take them back."
            yield "Run it again with --force to overwrite what was left, or with --keep to leave it so."

    def _say(self, data: object, text: str) -> None:
        click.echo(json.dumps(data) if self.as_json else text)


async def _start() -> AgentRuntime:
    return AgentRuntime(os.environ)


async def _open(runtime: AgentRuntime, options: Options) -> AgentSession:
    try:
        return runtime.open_session(options)
    except SessionBusy as busy:
        raise ConfigError(
            f"Session {busy.session[:8]} is open in another Otto. Use /undo there, or close it first."
        ) from None


def _require_known(root: Path, runtime: AgentRuntime) -> None:
    """An imported session may name any folder as its workspace."""
    with closing(BlobStore(runtime.home.snapshots)) as blob_store:
        if not blob_store.has_tracked(root, root):
            raise ConfigError(
                f"This session names {one_line(str(root), 300)} as its workspace, and this Otto has "
                "recorded no changes there. If that is the right folder, name it with --workspace."
            )


def _as_json(proposal: UndoPreview) -> dict[str, object]:
    files = [
        {
            "path": step.path,
            "action": describe_step(step)[0],
            "conflict": step.conflict,
            "reason": step.reason,
        }
        for step in proposal.steps
    ]
    where = {"turns": proposal.turn_changes.turns, "workspace": str(proposal.root)}
    return {**where, "files": files, "warnings": [*proposal.warnings, NEVER_COVERED]}


def _preview(proposal: UndoPreview, session: str) -> Iterator[str]:
    yield f"{proposal.title} of session {session[:8]}: {one_line(proposal.turn_changes.prompt, 100)}"
    yield f"In {one_line(str(proposal.root), 400)}"
    yield from preview_lines(proposal, _REST)


def _some(lines: list[str]) -> list[str]:
    return limit_lines(lines, _REST)
