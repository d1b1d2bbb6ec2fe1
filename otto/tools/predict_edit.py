"""The `predict_edit` tool: a next-edit model suggests a change near a line, based on recent edits."""

import asyncio
import re
from collections.abc import Sequence

from otto.core.entries import Entry, newest_first
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import NextEdit, Request, ToolSpec
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.model_backed import CONTEXT_CHARS, CURSOR_SCHEMA, ModelBackedFileTool, ask_seat

# The region is the lines around the cursor that the model may rewrite.
LINES_ABOVE = 5
LINES_BELOW = 10
MAX_REGION_CHARS = 6000
MAX_TOKENS = 4000
# The limits on the recent edits that the model is shown as diffs.
MAX_DIFFS = 5
MAX_DIFF_CHARS = 3000


class PredictEdit(ModelBackedFileTool):
    """Has the `code_edit` seat rewrite the region around the cursor, and returns the change as a diff."""

    spec = ToolSpec(
        "predict_edit",
        "Suggest the next edit near a line, from your recent edits. Edits nothing.",
        CURSOR_SCHEMA,
    )
    seat = "code_edit"
    needs_files = True

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.files.diffs import unified_diff

        name, head, tail = await self.split_at_cursor(arguments, context)
        before = "\n".join(head.rsplit("\n", LINES_ABOVE + 1)[-LINES_ABOVE - 1 :])
        after = "\n".join(tail.split("\n", LINES_BELOW + 1)[: LINES_BELOW + 1]).rstrip("\n")
        old_region = before + after
        if len(old_region) > MAX_REGION_CHARS:
            raise ToolError(f"The lines there hold over {MAX_REGION_CHARS:,} characters. Edit them yourself.")
        above = head.removesuffix(before)
        below = tail.removeprefix(after)
        next_edit = NextEdit(
            path=name,
            above=above[-CONTEXT_CHARS:],
            before=before,
            after=after,
            below=below.removeprefix("\n")[:CONTEXT_CHARS],
            history=_recent_diffs(self.dependencies.log.entries),
        )
        reply = await ask_seat(context, self.seat, Request("", (), max_output=MAX_TOKENS, code=next_edit))
        if reply.stop == "length":
            raise ToolError("The prediction was cut short, so it can't be used. Make the edit yourself.")
        new_region = _parse_region(reply.message.text)
        if new_region is None or new_region == old_region.rstrip("\n"):
            return ToolOutput("No edit there is predicted.", summary="no suggestion")
        # The model's answer doesn't show whether the region ended in blank lines.
        new_region += "\n" * (len(old_region) - len(old_region.rstrip("\n")))
        diff = await asyncio.to_thread(
            unified_diff, name, (head + tail).encode(), (above + new_region + below).encode()
        )
        return ToolOutput(f"Predicted, and not applied:\n{diff.text}", summary=f"suggests {diff.summary}")


def _recent_diffs(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The diffs of the session's latest edits since the last undo, oldest first."""
    diffs: list[str] = []
    for entry in newest_first(entries):
        if entry.kind == "undo" or len(diffs) == MAX_DIFFS:
            break
        if entry.kind == "tool_result" and (diff := entry.body["diff"]):
            if len(diff) > MAX_DIFF_CHARS:
                end_of_last_line = diff.rfind("\n", 0, MAX_DIFF_CHARS) + 1
                diff = diff[:end_of_last_line]
            diffs.append(diff)
    return tuple(reversed(diffs))


def _parse_region(answer: str) -> str | None:
    """The new region from the model's answer, or None if it predicts no change.

    The model puts the region in a code fence, or answers with the word "None".
    """
    fenced = re.fullmatch(r"```[^\n]*\n(.*)```", answer.strip(), re.DOTALL)
    text = fenced[1] if fenced else answer
    if text.strip() == "None" or not answer.strip():
        return None
    return text.replace("<|cursor|>", "").replace("\r\n", "\n").rstrip("\n")
