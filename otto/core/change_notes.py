"""Sentences that tell the user about changed files which undo skips, or which can run later.

Receipts, notices and undo previews share them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.core.cache_folders import is_cache
from otto.core.text import listing, one_line

if TYPE_CHECKING:
    from otto.core.json_types import RunsLaterFile


def rebuilt_note(names: Sequence[str]) -> str:
    """Name the changed things that undo doesn't keep because tools rebuild them. Caches come last."""
    shown = [one_line(name, 80) for name in sorted(names, key=is_cache)]
    return f"Also changed, but undo skips what tools can rebuild: {listing(shown, 4)}."


def run_later_note(row: RunsLaterFile) -> str:
    """Say what became of a change to a file that could run later, such as a git hook."""
    file = f"{one_line(row['path'], 200)} ({one_line(row['kind'], 60)})"
    if row["state"] == "set_aside":
        copy = f" Its content is in {one_line(row['copy'], 400)}." if row.get("copy") else ""
        return f"A command's change to {file} was set aside, as it would run later outside the sandbox.{copy}"
    agreed = " You agreed to that." if row["state"] == "approved" else ""
    return f"{file} changed, and can run later outside the sandbox.{agreed}"
