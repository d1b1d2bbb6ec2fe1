"""What a slash command is, and how to find one in what the user typed.

The full-screen chat imports this module before its first frame, so it imports nothing of Otto's.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otto.commands.frontend import Frontend, TerminalFrontend
    from otto.runtime.session import AgentSession

    # A handler is given the session, the chat and the text after the command's name.
    Handler = Callable[[AgentSession, Frontend, str], Awaitable[None]]
    TerminalHandler = Callable[[AgentSession, TerminalFrontend, str], Awaitable[None]]
    Suggester = Callable[[AgentSession, TerminalFrontend], Awaitable[Mapping[str, str]]]

# In a command's prompt, this stands for the text after the command's name.
ARGUMENTS = "$ARGUMENTS"

# Only this much of the start of a message is searched for a command's name.
_MAX_NAME_CHARS = 200
# A shorter search is not matched against descriptions, because nearly every description would match.
_MIN_DESCRIPTION_QUERY_CHARS = 4


@dataclass(frozen=True)
class Command:
    """A slash command. It has exactly one of `run`, `run_in_terminal` and `prompt`.

    A handler runs on the same event loop as the session. To report a mistake, it raises an `OttoError`.
    """

    name: str
    description: str
    # The handler of a command that works in every chat.
    run: Handler | None = None
    # The handler of a command that works only in Otto's own two chats, and so is not offered to editors.
    run_in_terminal: TerminalHandler | None = None
    # The message that the command sends to the model.
    prompt: str = ""
    # What to call the argument in menus. A command without a hint takes no argument.
    argument_hint: str = ""
    # Lists the values that the argument can have, each with a description, for the completion menu.
    suggest: Suggester | None = None
    aliases: tuple[str, ...] = ()
    # Whether the command is queued until a running turn has ended.
    waits_for_turn: bool = False
    # A word such as "Compacting", for a command that calls the model. The chat shows the word while the
    # command runs, and lets the user stop the command.
    activity: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    @property
    def usage(self) -> str:
        """The command as menus show it, such as "/mode MODE"."""
        return f"/{self.name} {self.argument_hint}".rstrip()

    async def execute(self, session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
        """Run whichever handler the command has."""
        handler = self.run or self.run_in_terminal
        assert handler, "a command with a prompt is sent as a message"
        await handler(session, ui, argument)

    def expand_prompt(self, argument: str) -> str:
        """The message to send for this command and argument."""
        if ARGUMENTS in self.prompt:
            return self.prompt.replace(ARGUMENTS, argument).strip()
        return f"{self.prompt}\n\n{argument}".strip()


def command_named(name: str, commands: Sequence[Command]) -> Command | None:
    """The command that has this name or alias."""
    return next((command for command in commands if name in command.names), None)


def find_command(message: str, commands: Sequence[Command]) -> Command | None:
    """The command that a message invokes. None for other text, even a path that starts with a slash."""
    words = message.lstrip()[:_MAX_NAME_CHARS].lower().split(None, 1)
    if not words or not words[0].startswith("/"):
        return None
    command = command_named(words[0].removeprefix("/"), commands)
    if command and not command.argument_hint and command_argument(message):
        return None
    return command


def command_argument(message: str) -> str:
    """The text after the command's name."""
    words = message.split(None, 1)
    return words[1].strip() if len(words) > 1 else ""


def shell_command(message: str) -> str:
    """The shell command in a `!command` message. Empty for other messages, such as a Markdown image."""
    text = message.strip()
    if text.startswith("!") and not text.startswith(("![", "!!")):
        return text[1:].strip()
    return ""


def search_commands(query: str, commands: Sequence[Command]) -> list[Command]:
    """The commands that match what was typed after a slash, best first."""
    ranks = {command.name: _match_rank(query.lower(), command) for command in commands}
    found = [command for command in commands if ranks[command.name] is not None]
    return sorted(found, key=lambda command: ranks[command.name] or 0)


def _match_rank(query: str, command: Command) -> int | None:
    """How well the query matches, where 0 is best. None if it doesn't match."""
    has_letters_swapped = sorted(query) == sorted(command.name)
    description_words = command.description.lower().split()
    tests_best_first = (
        query in command.names,
        command.name.startswith(query),
        any(name.startswith(query) for name in command.names),
        query in command.name,
        _is_subsequence(query, command.name) or has_letters_swapped,
        len(query) >= _MIN_DESCRIPTION_QUERY_CHARS
        and any(word.startswith(query) for word in description_words),
    )
    return next((rank for rank, passed in enumerate(tests_best_first) if passed), None)


def _is_subsequence(letters: str, name: str) -> bool:
    rest = iter(name)
    return all(letter in rest for letter in letters)
