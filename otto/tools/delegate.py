"""The `delegate` tool: the model gives a small task to a second agent and gets only its report."""

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import TurnControlTool, field, schema, text_argument
from otto.tools.switch_mode import MODE_ARGUMENT


class Delegate(TurnControlTool):
    """Has the turn run a delegate.

    Only a delegate in `solve` mode can change files, so no other call may run at the same time as that kind.
    """

    waits_for_user = True
    spec = ToolSpec(
        "delegate",
        "Give one small job to a helper in a mode other than yours, and get only its report. It sees the "
        "person's words and `task`, nothing else. Only solve can change files; other jobs run side by side.",
        schema({"mode": MODE_ARGUMENT, "task": field("string")}),
    )

    def runs_alone(self, arguments: Json) -> bool:
        return bool(arguments["mode"] == "solve")

    def target(self, arguments: Json) -> str:
        return one_line(f"{arguments['mode']}: {arguments['task']}")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        if not (task := text_argument(arguments, "task").strip()):
            raise ToolError("`task` is empty. Say what the helper should do and report.")
        return await self.control(context).delegate(context.call_id, arguments["mode"], task)
