"""What the menu offers after a / or an @."""

import re
from collections.abc import Iterable, Iterator, Sequence

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from otto.commands.registry import COMMANDS, Command, find_command, search_commands
from otto.commands.session_actions import EFFORTS
from otto.core.modes import MODES
from otto.core.options import PERMISSIONS
from otto.core.text import one_line
from otto.files.path_completion import PathIndex, format_mention
from otto.repl.printer import THEMES

_SHOWN = 50
_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"]*/)"(\S*)|"([^"]*)|([^\s"]*))$')


class Menu(Completer):
    def __init__(self) -> None:
        self.commands: Sequence[Command] = COMMANDS
        self.paths: PathIndex | None = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if re.fullmatch(r"/[^\s/]{0,100}", before):
            for command in search_commands(before[1:], self.commands):
                shown = one_line(f"/{command.name} {command.argument_hint}")
                yield Completion(f"/{command.name}", -len(before), shown, one_line(command.description))
        elif self.paths and (found := _MENTION.search(before[-1000:])):
            for path in self.paths.match("".join(filter(None, found.groups())), _SHOWN):
                yield Completion(format_mention(path), -len(found[0]), path)
        elif (found := re.fullmatch(r"/\S+ +(\S*)", before)) and (
            named := find_command(before, self.commands)
        ):
            values: dict[str, Iterable[str]] = {
                "mode": MODES,
                "permissions": PERMISSIONS,
                "effort": EFFORTS,
                "theme": THEMES,
            }
            for value in values.get(named.name, ()):
                if value.startswith(found[1].lower()):
                    yield Completion(value, -len(found[1]))
