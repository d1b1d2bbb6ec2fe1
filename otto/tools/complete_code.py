from otto.core.messages import Json
from otto.core.models import FillInMiddle, Request, ToolSpec
from otto.core.text import plural
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.model_backed import CONTEXT_CHARS, CURSOR_SCHEMA, ModelBackedFileTool, ask_seat

MAX_TOKENS = 256


class CompleteCode(ModelBackedFileTool):
    spec = ToolSpec(
        "complete_code", "Suggest code to insert at a line's end, or column. Edits nothing.", CURSOR_SCHEMA
    )
    seat = "code_complete"
    needs_files = True

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        assert context.caller
        name, before, after = await self.split_at_cursor(arguments, context)
        # A character for each token of the window leaves room for both sides and the answer.
        side = min(CONTEXT_CHARS, context.caller.window(self.seat))
        request = Request("", (), max_output=MAX_TOKENS, code=FillInMiddle(before[-side:], after[:side]))
        reply = await ask_seat(context, self.seat, request)
        if not (code := reply.message.text).strip():
            return ToolOutput("Nothing to insert there is suggested.", summary="no suggestion")
        column = len(before) - before.rfind("\n")
        place = f"{name}, line {arguments['line']}, column {column}"
        cut = " It is cut short." * (reply.stop == "length")
        text = f"Suggested for {place}, and not applied.{cut}\n{code}"
        return ToolOutput(text, summary=plural(len(code.strip().splitlines()), "line"))
