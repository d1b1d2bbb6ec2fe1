"""The `switch_mode` tool: continue the turn in another mode, with that mode's model."""

from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.modes import MODES
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import TurnControlTool, field, schema, text_argument

MODE_ARGUMENT = {"type": "string", "enum": list(MODES)}


class SwitchMode(TurnControlTool):
    """Tells the running turn to change its mode, and gives it the model's `note` for the next model."""

    spec = ToolSpec(
        "switch_mode",
        "Go on in another mode, with its model. You start in solve. plan is stronger: use it when stuck. "
        "After a failure it starts without your messages, though the files stay. "
        "find and summarize are cheaper.",
        schema(
            {"mode": MODE_ARGUMENT}, {"note": field("string", "What to carry over: the plan, or what failed")}
        ),
    )

    def target(self, arguments: Json) -> str:
        return str(arguments["mode"])

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return self.control(context).switch(arguments["mode"], text_argument(arguments, "note").strip())
