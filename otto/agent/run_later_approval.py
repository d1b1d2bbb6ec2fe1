"""Setting aside a command's changes to files that run later, until the user approves them.

A file "runs later" if another program runs it outside the sandbox, as with a git hook or an `.envrc`. When a
sandboxed command changes such a file, Otto sets the change aside: it restores the old content, and applies
the change again only if the user agrees.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.agent.consent import ChangeConsent
from otto.core.events import SET_ASIDE
from otto.core.gates import CheckedCall, Deny
from otto.core.text import listing, one_line
from otto.core.tools import Effect, PermissionNeeds, Preview
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.report import diff_text
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.run_later_changes import RunLaterChange
from otto.snapshots.tracker import ChangeTracker

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, RunsLaterFile

_MAX_PREVIEW_CHARS = 100_000


@dataclass(frozen=True)
class SetAsideChanges:
    """Changes that Otto has taken back, and that the user has not yet been asked about."""

    tracker: ChangeTracker
    run_later_changes: Sequence[RunLaterChange]
    # The file changes that Otto made to restore the old content. The user's approval reverses them.
    reverted: Sequence[FileChange]

    async def apply_if_approved(self, changes: CallChanges, consent: ChangeConsent) -> None:
        """Show the user the diff. If they agree, apply the changes again and add them to `changes`."""
        file_changes = [found.change for found in self.run_later_changes]
        diff = await asyncio.to_thread(diff_text, self.tracker.blob_store, file_changes, _MAX_PREVIEW_CHARS)
        preview = Preview(consent.mask_secrets(diff), "diff")
        if not await consent.request(_equivalent_edit(self.run_later_changes), preview):
            return
        applied = _revert(self.tracker, self.reverted)
        _add_later_changes(changes, applied)
        paths = {change["path"] for change in applied}
        changes.runs_later = [row for row in changes.runs_later if row["path"] not in paths]
        changes.runs_later += [
            run_later_row(found, "approved")
            for found in self.run_later_changes
            if found.change["path"] in paths
        ]


async def set_aside_run_later_changes(
    tracker: ChangeTracker,
    changes: CallChanges,
    consent: ChangeConsent,
    *,
    environ: Mapping[str, str],
    output_folder: Path,
) -> SetAsideChanges | None:
    """Take back the changes that need consent, and record that in `changes`. Return None if there are none.

    A change stays in place if the user's permissions allow it, or if the command may not have made it.
    """
    all_found = await asyncio.to_thread(tracker.find_run_later_changes, changes, environ)
    needing_consent = [
        found
        for found in all_found
        if not found.change.get("unsure") and consent.objection(_equivalent_edit([found]))
    ]
    reverted: list[FileChange] = []
    if needing_consent:
        reverted = await asyncio.to_thread(_revert, tracker, [found.change for found in needing_consent])
    _add_later_changes(changes, reverted)
    reverted_paths = {change["path"] for change in reverted}
    copy_folder = output_folder / f"set-aside-{os.urandom(3).hex()}"
    for found in all_found:
        if found.change["path"] not in reverted_paths:
            changes.runs_later.append(run_later_row(found, "stays"))
            continue
        copy = ""
        # The model can read the output folder, so a denied file gets no copy there.
        if not isinstance(consent.objection(_equivalent_edit([found])), Deny):
            copy = await asyncio.to_thread(_save_copy, tracker, found.change, copy_folder, consent)
        changes.runs_later.append(run_later_row(found, "set_aside", copy))
    set_aside = [found for found in needing_consent if found.change["path"] in reverted_paths]
    return SetAsideChanges(tracker, set_aside, reverted) if set_aside else None


def run_later_row(
    found: RunLaterChange, state: Literal["set_aside", "approved", "stays"], copy: str = ""
) -> RunsLaterFile:
    """The log's record of a change to a file that runs later.

    `copy` is the path of the file that holds the content which was set aside.
    """
    row: RunsLaterFile = {"path": found.change["path"], "kind": found.kind, "state": state}
    if copy:
        row["copy"] = copy
    return row


def _equivalent_edit(run_later_changes: Sequence[RunLaterChange]) -> CheckedCall:
    """The `edit_file` call that would make the same changes, so that the same permissions apply to them."""
    paths = tuple(found.change["path"] for found in run_later_changes)
    kinds = listing(sorted({found.kind for found in run_later_changes}))
    reason = f"A command changed {kinds}, which can run later. Otto set that aside."
    return CheckedCall(
        id=SET_ASIDE,
        name="edit_file",
        arguments={"path": paths[0]},
        effect=Effect.WORKSPACE,
        target=one_line(listing(paths, 3)),
        scopes=tuple(f"edit {path}" for path in paths),
        needs=PermissionNeeds(
            outside_reason=reason, spellings=paths, outside_parts=paths, inside_parts=paths
        ),
    )


def _revert(tracker: ChangeTracker, file_changes: Sequence[FileChange]) -> list[FileChange]:
    """Put the files back as they were before `file_changes`, and return what that changed."""
    result = restore_files(
        tracker.blob_store, tracker.root, file_changes, "before", extra=tracker.extra, hidden=tracker.hidden
    )
    tracker.note_restored(result.files)
    return result.files


def _add_later_changes(changes: CallChanges, later: Sequence[FileChange]) -> None:
    """Add `later` to `changes`. Two changes to one path become one, or none if they cancel out."""
    paths = {change["path"] for change in later}
    same_paths = [change for change in changes.files if change["path"] in paths]
    other_paths = [change for change in changes.files if change["path"] not in paths]
    changes.files = other_paths + net_changes([*same_paths, *later])


def _save_copy(tracker: ChangeTracker, change: FileChange, folder: Path, consent: ChangeConsent) -> str:
    """Save the content that was set aside, with secrets masked. Return the copy's path, or "" if it fails."""
    after = change["after"]
    if not after or after["kind"] != "file" or not after["digest"]:
        return ""
    content = tracker.blob_store.read(after["digest"])
    if content is None:
        return ""
    # The copy gets a flat name that ends in .txt, so that no program mistakes it for a file to run.
    flat_name = unescape_name(change["path"]).strip("/").replace("/", "_").replace(":", "")
    file = folder / f"{flat_name[-200:]}.txt"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        text = consent.mask_secrets(content.decode(errors="surrogateescape"))
        file.write_bytes(text.encode(errors="surrogateescape"))
    except OSError:
        return ""
    return str(file)
