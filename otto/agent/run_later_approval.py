"""A command's changes to files that run later by themselves are taken back until the person agrees."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.agent.consent import ChangeConsent
from otto.core.events import SET_ASIDE
from otto.core.gates import CheckedCall, Deny
from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.core.tools import Effect, PermissionNeeds, Preview
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.report import diff_text
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.run_later_changes import RunLaterChange
from otto.snapshots.tracker import ChangeTracker

_PREVIEW_CHARS = 100_000


@dataclass(frozen=True)
class SetAside:
    """`taken_back` is what putting the files back did, and so what agreeing reverses."""

    tracker: ChangeTracker
    found: Sequence[RunLaterChange]
    taken_back: Sequence[Json]

    async def offer(self, watch: CallChanges, consent: ChangeConsent) -> None:
        changes = [each.change for each in self.found]
        text = await asyncio.to_thread(diff_text, self.tracker.blob_store, changes, _PREVIEW_CHARS)
        if not await consent.given(_as_action(self.found), Preview(consent.mask_secrets(text), "diff")):
            return
        applied = _restore(self.tracker, self.taken_back)
        _merge(watch, applied)
        paths = {item["path"] for item in applied}
        watch.runs_later = [each for each in watch.runs_later if each["path"] not in paths]
        watch.runs_later += [
            runs_later(each, "approved") for each in self.found if each.change["path"] in paths
        ]


async def set_aside(
    tracker: ChangeTracker,
    watch: CallChanges,
    environ: Mapping[str, str],
    outputs: Path,
    consent: ChangeConsent,
) -> SetAside | None:
    """A change stays if it needs no question, or if it may not be the command's."""
    found = await asyncio.to_thread(tracker.find_run_later_changes, watch, environ)
    held = [each for each in found if not each.change.get("unsure") and consent.verdict(_as_action([each]))]
    taken_back = await asyncio.to_thread(_restore, tracker, [each.change for each in held]) if held else []
    _merge(watch, taken_back)
    paths = {item["path"] for item in taken_back}
    folder = outputs / f"set-aside-{os.urandom(3).hex()}"
    for each in found:
        if each.change["path"] in paths:
            # The model can read the saved output, so a denied file gets no copy there.
            denied = isinstance(consent.verdict(_as_action([each])), Deny)
            copy = (
                "" if denied else await asyncio.to_thread(_save_copy, tracker, each.change, folder, consent)
            )
            watch.runs_later.append(runs_later(each, "set_aside", copy))
        else:
            watch.runs_later.append(runs_later(each, "stays"))
    held = [each for each in held if each.change["path"] in paths]
    return SetAside(tracker, held, taken_back) if held else None


def runs_later(found: RunLaterChange, state: str, copy: str = "") -> Json:
    """The log's row for such a change. `copy` is a file with the content that was set aside."""
    row = {"path": found.change["path"], "kind": found.kind, "state": state}
    return {**row, "copy": copy} if copy else row


def _as_action(found: Sequence[RunLaterChange]) -> CheckedCall:
    """The edit that would make the same change, so that the same rules and grants apply."""
    paths = tuple(each.change["path"] for each in found)
    kinds = listing(sorted({each.kind for each in found}))
    why = f"A command changed {kinds}, which can run later. Otto set that aside."
    reach = PermissionNeeds(outside_reason=why, spellings=paths, outside_parts=paths, inside_parts=paths)
    scopes = tuple(f"edit {path}" for path in paths)
    target = one_line(listing(paths, 3))
    return CheckedCall(
        SET_ASIDE, "edit_file", {"path": paths[0]}, Effect.WORKSPACE, target, scopes, needs=reach
    )


def _restore(tracker: ChangeTracker, changes: Sequence[Json]) -> list[Json]:
    done = restore_files(
        tracker.blob_store, tracker.root, changes, "before", extra=tracker.extra, hidden=tracker.hidden
    )
    tracker.note_restored(done.files)
    return done.files


def _merge(watch: CallChanges, later: Sequence[Json]) -> None:
    paths = {item["path"] for item in later}
    same_paths = [item for item in watch.files if item["path"] in paths]
    watch.files = [item for item in watch.files if item["path"] not in paths] + net_changes(
        [*same_paths, *later]
    )


def _save_copy(tracker: ChangeTracker, change: Json, folder: Path, consent: ChangeConsent) -> str:
    after = change["after"]
    content = tracker.blob_store.read(after["digest"]) if after and after["kind"] == "file" else None
    if content is None:
        return ""
    # One flat name, which no program takes for the file that it runs.
    file = folder / (
        unescape_name(change["path"]).strip("/").replace("/", "_").replace(":", "")[-200:] + ".txt"
    )
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        text = consent.mask_secrets(content.decode(errors="surrogateescape"))
        file.write_bytes(text.encode(errors="surrogateescape"))
        return str(file)
    return ""
