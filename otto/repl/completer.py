"""The completions that `otto chat` offers after a / or an @."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from otto.commands.command import Command, find_command, search_commands
from otto.commands.registry import builtin_commands
from otto.core.errors import OttoError
from otto.core.text import one_line
from otto.files.path_completion import PathIndex, format_mention

# The most paths that the menu offers.
_MAX_PATHS = 50
# How far before the cursor to look for the @ that starts a path.
_MAX_MENTION_CHARS = 1000

_COMMAND_NAME = re.compile(r"/[^\s/]{0,100}")
_COMMAND_AND_ARGUMENT = re.compile(r"/\S+ +(\S*)")
# An @ at the start of a word, then a path up to the cursor. The path is one of: a quoted folder with more
# typed after it, a path whose quote is still open, or an unquoted path.
_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"]*/)"(\S*)|"([^"]*)|([^\s"]*))$')


class PromptCompleter(Completer):
    """Completes commands, their arguments and paths, for prompt-toolkit."""

    # `launch` sets this, to list the values that a command's argument can have.
    suggest_arguments: Callable[[Command], Awaitable[Mapping[str, str]]]

    def __init__(self) -> None:
        self.commands: Sequence[Command] = builtin_commands()
        self.paths: PathIndex | None = None
        # Listing models can call endpoints, which must not happen again for each letter typed.
        self._arguments_by_command: dict[str, Mapping[str, str]] = {}

    def set_commands(self, commands: Sequence[Command]) -> None:
        self.commands = commands
        self._arguments_by_command.clear()

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        """Yield nothing. The library requires this method, but its prompt calls only the asynchronous one."""
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        before_cursor = document.text_before_cursor
        if _COMMAND_NAME.fullmatch(before_cursor):
            for command in search_commands(before_cursor[1:], self.commands):
                label = one_line(command.usage)
                yield Completion(
                    f"/{command.name}", -len(before_cursor), label, one_line(command.description)
                )
        elif self.paths and (match := _MENTION.search(before_cursor[-_MAX_MENTION_CHARS:])):
            typed = "".join(filter(None, match.groups()))
            for path in await asyncio.to_thread(self.paths.match, typed, _MAX_PATHS):
                yield Completion(format_mention(path), -len(match[0]), path)
        elif match := _COMMAND_AND_ARGUMENT.fullmatch(before_cursor):
            for value in await self._argument_values(before_cursor):
                if value.lower().startswith(match[1].lower()):
                    yield Completion(value, -len(match[1]), one_line(value))

    async def _argument_values(self, message: str) -> Iterable[str]:
        command = find_command(message, self.commands)
        if not command:
            return ()
        if command.name not in self._arguments_by_command:
            try:
                self._arguments_by_command[command.name] = await self.suggest_arguments(command)
            except OttoError:
                # Whatever is wrong is reported when the command is sent.
                return ()
        return self._arguments_by_command[command.name]
