"""The slash commands: one registry for the menu, the palette, the help and the plain prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

ARGUMENTS = "$ARGUMENTS"

_INIT = (
    "Draft an AGENTS.md for this workspace, for an AI agent that is new to it. Read the project first. Give "
    "the exact commands to set up, build, test and lint it, having tried those that are safe; its layout; "
    "and the conventions that the code doesn't make obvious. Keep it under 60 lines and invent nothing. If "
    f"there is an AGENTS.md or a CLAUDE.md already, keep all in it that is still true. {ARGUMENTS}"
)


@dataclass(frozen=True)
class Command:
    """One that `waits` is queued behind a running turn. `takes` names its argument, if it can have one.

    One with a `prompt` is sent as a message. A front end gives each of the others an action.
    """

    name: str
    description: str
    waits_for_turn: bool = False
    argument_hint: str = ""
    prompt: str = ""
    aliases: tuple[str, ...] = ()

    def expand_prompt(self, argument: str) -> str:
        if ARGUMENTS in self.prompt:
            return self.prompt.replace(ARGUMENTS, argument).strip()
        return f"{self.prompt}\n\n{argument}".strip()


COMMANDS = (
    Command("help", "keys and commands"),
    Command("new", "start a session", waits_for_turn=True, aliases=("clear",)),
    Command("resume", "browse sessions", waits_for_turn=True, aliases=("sessions",)),
    Command("fork", "go on in a copy of this session", waits_for_turn=True),
    Command("rewind", "edit an earlier message", waits_for_turn=True),
    Command(
        "model", "use another model in this session", argument_hint="ENDPOINT:MODEL", aliases=("models",)
    ),
    Command("effort", "how hard the model thinks", argument_hint="LEVEL"),
    Command("mode", "solve, plan, summarize or find", argument_hint="MODE"),
    Command("permissions", "what Otto may do unasked", argument_hint="MODE", aliases=("approvals",)),
    Command("btw", "ask a side question, kept out of the history", argument_hint="QUESTION"),
    Command("criteria", "edit what done means"),
    Command("receipt", "copy it as Markdown"),
    Command("setup", "keys and models", aliases=("login",)),
    Command("route", "which model fills each seat"),
    Command("usage", "tokens and cost", aliases=("cost",)),
    Command("context", "what fills the window"),
    Command("compact", "make room in the context", waits_for_turn=True),
    Command("jobs", "stop a background command"),
    Command("diff", "what changed in the files"),
    Command("undo", "take back a turn's file changes", waits_for_turn=True),
    Command("redo", "bring them back", waits_for_turn=True),
    Command("copy", "copy the last answer"),
    Command("export", "save the session as .md or .json", argument_hint="FILE"),
    Command("workspace", "change folder", waits_for_turn=True, argument_hint="FOLDER"),
    Command("lessons", "what Otto has learned"),
    Command("skills", "the skills that Otto has found"),
    Command("mcp", "MCP servers and their tools"),
    Command("trust", "let this folder's servers and hooks run"),
    Command("theme", "change the colours", argument_hint="NAME"),
    Command("init", "draft an AGENTS.md", argument_hint="TEXT", prompt=_INIT),
    Command("quit", "leave", aliases=("exit",)),
)


def find_command(message: str, commands: Sequence[Command] = COMMANDS) -> Command | None:
    """Anything else that starts with a slash, such as a path, is a message."""
    words = message.lstrip()[:200].lower().split(None, 1)
    if not words or not words[0].startswith("/"):
        return None
    command = next((c for c in commands if words[0][1:] in (c.name, *c.aliases)), None)
    return command if command and (command.argument_hint or not command_argument(message)) else None


def command_argument(message: str) -> str:
    return "".join(message.split(None, 1)[1:]).strip()


def shell_command(message: str) -> str:
    """The command of a `!command`. A Markdown image is a message."""
    text = message.strip()
    return text[1:].strip() if text.startswith("!") and not text.startswith(("![", "!!")) else ""


def search_commands(typed: str, commands: Sequence[Command] = COMMANDS) -> list[Command]:
    """For what follows the slash, best first: its letters in order in a name, or else in a description."""
    typed = typed.lower()

    def rank(command: Command) -> int:
        names = (command.name, *command.aliases)
        tests = (
            typed in names,
            command.name.startswith(typed),
            any(name.startswith(typed) for name in names),
            typed in command.name,
            _in_order(typed, command.name) or sorted(typed) == sorted(command.name),
            len(typed) > 3 and any(word.startswith(typed) for word in command.description.lower().split()),
        )
        return tests.index(True) if any(tests) else -1

    return sorted((command for command in commands if rank(command) >= 0), key=rank)


def _in_order(letters: str, name: str) -> bool:
    rest = iter(name)
    return all(letter in rest for letter in letters)
