"""The `complete_code` tool: a fill-in-the-middle model suggests code for one position in a file."""

from otto.core.messages import Json
from otto.core.models import FillInMiddle, Request, ToolSpec
from otto.core.text import plural
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.model_backed import CONTEXT_CHARS, CURSOR_SCHEMA, ModelBackedFileTool, ask_seat

MAX_TOKENS = 256


class CompleteCode(ModelBackedFileTool):
    """Sends the text on both sides of the cursor to the `code_complete` seat, and returns its suggestion."""

    spec = ToolSpec(
        "complete_code", "Suggest code to insert at a line's end, or column. Edits nothing.", CURSOR_SCHEMA
    )
    seat = "code_complete"
    needs_files = True

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        assert context.caller
        name, before, after = await self.split_at_cursor(arguments, context)
        # Each side gets one character for each token of the window. A token is several characters, so that
        # leaves space for the answer too.
        side_chars = min(CONTEXT_CHARS, context.caller.window(self.seat))
        request = Request(
            "", (), max_output=MAX_TOKENS, code=FillInMiddle(before[-side_chars:], after[:side_chars])
        )
        reply = await ask_seat(context, self.seat, request)
        code = reply.message.text
        if not code.strip():
            return ToolOutput("Nothing to insert there is suggested.", summary="no suggestion")
        column = len(before) - before.rfind("\n")
        position = f"{name}, line {arguments['line']}, column {column}"
        cut_note = " It is cut short." if reply.stop == "length" else ""
        text = f"Suggested for {position}, and not applied.{cut_note}\n{code}"
        return ToolOutput(text, summary=plural(len(code.strip().splitlines()), "line"))
