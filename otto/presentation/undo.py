"""The preview of an undo or a redo as plain lines, for `otto undo` and `otto chat`."""

from collections.abc import Iterator

from otto.core.text import one_line
from otto.runtime.undo import NEVER_COVERED, UndoPreview, describe_step

MAX_FILES_SHOWN = 100


def preview_lines(preview: UndoPreview, full_list_hint: str = "") -> Iterator[str]:
    """List what would happen to each file. `full_list_hint` says where to see the files that don't fit."""
    restorable = [f"  {verb:<9} {path}" for verb, path in map(describe_step, preview.restorable)]
    yield from limit_lines(restorable, full_list_hint)
    steps_by_label = {
        "uncertain": preview.uncertain,
        "conflict": preview.edited,
        "can't": preview.unrestorable,
    }
    for label, steps in steps_by_label.items():
        lines = [f"  {label:<9} {describe_step(step)[1]}: {step.reason}" for step in steps]
        yield from limit_lines(lines, full_list_hint)
    if not preview.steps:
        yield "  No file would change."
    for warning in preview.warnings:
        yield f"! {one_line(warning, 600)}"
    yield NEVER_COVERED


def limit_lines(lines: list[str], full_list_hint: str = "") -> list[str]:
    """Keep the first `MAX_FILES_SHOWN` lines, and say how many more there are."""
    hidden_count = len(lines) - MAX_FILES_SHOWN
    if hidden_count <= 0:
        return lines
    return [*lines[:MAX_FILES_SHOWN], f"  and {hidden_count:,} more{full_list_hint}"]
