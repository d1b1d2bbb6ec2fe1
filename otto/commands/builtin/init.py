"""`/init`: ask the model to draft an AGENTS.md for the workspace."""

from otto.commands.command import ARGUMENTS, Command

_PROMPT = (
    "Draft an AGENTS.md for this workspace, for an AI agent that is new to it. Read the project first. Give "
    "the exact commands to set up, build, test and lint it, having tried those that are safe; its layout; "
    "and the conventions that the code doesn't make obvious. Keep it under 60 lines and invent nothing. If "
    f"there is an AGENTS.md or a CLAUDE.md already, keep all in it that is still true. {ARGUMENTS}"
)

COMMAND = Command("init", "draft an AGENTS.md", prompt=_PROMPT, argument_hint="TEXT")
