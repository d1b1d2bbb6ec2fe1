"""The `ask_user` tool: the model asks the user a question and waits for the answer."""

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import TurnControlTool, field, schema, text_argument

# This limit is not in the schema, because llama.cpp can't build a grammar for so large a `maxLength`.
MAX_QUESTION_CHARS = 4000


class AskUser(TurnControlTool):
    """Has the running turn ask the user a question, with any choices, and returns the answer."""

    waits_for_user = True
    spec = ToolSpec(
        "ask_user",
        "Ask the person what you can't find out and can't safely assume. Three questions a turn at most.",
        schema(
            {"question": field("string")},
            {"choices": {"type": "array", "items": field("string"), "maxItems": 9}},
        ),
    )

    def target(self, arguments: Json) -> str:
        return one_line(arguments["question"], 300)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        if not (question := text_argument(arguments, "question").strip()):
            raise ToolError("`question` is empty. Say what you need to know.")
        if len(question) > MAX_QUESTION_CHARS:
            raise ToolError(f"`question` is over {MAX_QUESTION_CHARS:,} characters. Ask it more briefly.")
        choices = filter(None, (one_line(choice, 300) for choice in arguments.get("choices", ())))
        return await self.control(context).ask(question, list(dict.fromkeys(choices)))
