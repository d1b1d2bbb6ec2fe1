"""The preview of an undo or a redo, as plain lines."""

from collections.abc import Iterator

from otto.core.text import one_line
from otto.runtime.undo import NEVER_COVERED, UndoPreview, describe_step

MAX_FILES_SHOWN = 100


def preview_lines(proposal: UndoPreview, rest: str = "") -> Iterator[str]:
    """`rest` says where to find the files that aren't listed."""
    yield from limit_lines(["  {:<9} {}".format(*describe_step(step)) for step in proposal.restorable], rest)
    for word, steps in (
        ("uncertain", proposal.uncertain),
        ("conflict", proposal.edited),
        ("can't", proposal.unrestorable),
    ):
        yield from limit_lines(
            [f"  {word:<9} {describe_step(step)[1]}: {step.reason}" for step in steps], rest
        )
    if not proposal.steps:
        yield "  No file would change."
    yield from (f"! {one_line(warning, 600)}" for warning in proposal.warnings)
    yield NEVER_COVERED


def limit_lines(lines: list[str], rest: str = "") -> list[str]:
    more = len(lines) - MAX_FILES_SHOWN
    return lines[:MAX_FILES_SHOWN] + [f"  and {more:,} more{rest}"] * (more > 0)
