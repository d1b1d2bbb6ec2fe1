"""Auto-completion in the composer, for commands, their arguments, `@` paths and earlier messages."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from otto.commands.command import Command, command_named, find_command, search_commands
from otto.core.errors import OttoError
from otto.core.text import one_line
from otto.tui.chat.command_runner import CommandRunner
from otto.tui.chat.completion_menu import Completion
from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.files.path_completion import PathIndex
    from otto.tui.core_client import CoreClient

MAX_PATH_COMPLETIONS = 50

_MENU_STEP_BY_KEY = {"up": -1, "down": 1, "ctrl+r": 1}
_MENU_KEYS = (*_MENU_STEP_BY_KEY, "tab", "enter", "escape", "ctrl+s")
# How long Tab waits for a list that is still loading.
_TAB_WAITS_SECONDS = 2
# A search of earlier messages looks only at this much of the start of each message.
_MAX_SEARCHED_CHARS = 20_000

_COMMAND_NAME = re.compile(r"/[^\s/]{0,80}")
_COMMAND_AND_ARGUMENT = re.compile(r"(/\S{1,80}) +(\S{0,200})")
# An @ at the start of a word, then a quoted or an unquoted path, up to the cursor.
_MENTION = re.compile(r"""(?<![^\s(\[<])@(?:"([^"]{0,300})|([^\s"]{0,300}))$""")
_MAX_MENTION_CHARS = 310
_LOOKS_LIKE_COMMAND = re.compile(r"\s*/([\w:-]{1,80})(\s|$)")


@dataclass(frozen=True)
class CompletionSite:
    """The text before the cursor that the menu could complete."""

    kind: Literal["command", "argument", "path", "history"]
    # The part to match, without its / or @.
    typed: str
    # A completion replaces the line from this column up to the cursor.
    start: int = 0
    # For an argument, the name of its command.
    command: str = ""

    @property
    def source(self) -> tuple[str, str]:
        """A key for the list that this site's completions come from."""
        return (self.kind, self.command)


class ComposerCompleter:
    """Updates the completion menu as the user types, and handles the keys that control the menu.

    Each time the menu opens, its list is loaded again. The previous list is shown meanwhile.
    """

    def __init__(self, widgets: ChatLayout, commands: CommandRunner, on_change: Callable[[], None]) -> None:
        self._widgets = widgets
        self._menu = widgets.menu
        self._composer = widgets.composer
        self._commands = commands
        self._on_change = on_change
        self._core: CoreClient | None = None
        self._paths: PathIndex | None = None
        self._arguments_by_command: dict[str, Mapping[str, str]] = {}
        self._shown_site: CompletionSite | None = None
        self._loading_by_source: dict[tuple[str, str], asyncio.Task[None]] = {}

    def reset(self, core: CoreClient) -> None:
        """Forget what was loaded for another session or workspace."""
        screen = self._widgets.screen
        screen.workers.cancel_group(screen, "load completions")
        for task in self._loading_by_source.values():
            task.cancel()
        self._loading_by_source.clear()
        self._core = core
        self._paths = None
        # The user may have typed a slash while Otto was starting, when no command was known.
        if self._shown_site and not self._menu.completions:
            self._shown_site = None
            self.update_soon()

    def update_soon(self) -> None:
        if self._current_site() != self._shown_site:
            self._widgets.start_worker(self._update, "menu", exclusive=True)

    async def handle_key(self, key: str) -> bool:
        """Act on a key if it is meant for the menu, and say whether it was."""
        composer = self._composer
        menu = self._menu
        if key == "ctrl+r" and not composer.is_searching:
            composer.begin_search()
            await self._update()
            return True
        if key not in _MENU_KEYS:
            return False
        if key == "tab":
            composer.is_typing = True
        # Keys can come faster than the menu is drawn, so the menu is brought up to date first.
        await self._update()
        if key == "tab" and self._loading_by_source and not menu.completions:
            await asyncio.wait(self._loading_by_source.values(), timeout=_TAB_WAITS_SECONDS)
            await self._update(list_has_changed=True)

        if key == "escape" and (menu.completions or composer.is_searching):
            composer.end_search()
            composer.is_typing = False
        elif key in _MENU_STEP_BY_KEY and menu.completions:
            menu.move_highlight(_MENU_STEP_BY_KEY[key])
        elif key == "tab" and menu.completions:
            self.accept(menu.highlighted or menu.completions[0])
        elif key == "enter" and menu.highlighted:
            self._accept_with_enter(menu.highlighted)
        else:
            return composer.is_searching or key == "tab"
        await self._update()
        return True

    def accept(self, completion: Completion) -> None:
        """Put a completion into the composer."""
        composer = self._composer
        site = self._shown_site
        if composer.is_searching:
            composer.end_search(completion.text)
            return
        if not site or site != self._current_site():
            return
        # The menu stays open after a folder's name, to offer what is in the folder.
        opens_folder = site.kind == "path" and completion.label.endswith("/") and not completion.sends
        text = completion.text.rstrip() if opens_folder else completion.text
        row, end = composer.cursor_location
        if site.kind == "path" and composer.document[row].startswith('"', end):
            # The completion brings its own closing quote.
            end += 1
        composer.replace(text, (row, site.start), (row, end), maintain_selection_offset=False)
        if opens_folder and text.endswith('"'):
            composer.move_cursor_relative(columns=-1)
        composer.is_typing = opens_folder or (site.kind == "command" and text.endswith(" "))

    def _accept_with_enter(self, completion: Completion) -> None:
        """Accept a completion, and send the message too if the user clearly meant that."""
        kind = self._shown_site.kind if self._shown_site else None
        # A command that is a prompt is only filled in, so that the user can add to it.
        is_prompt = any(
            command.prompt and completion.text == f"/{command.name} " for command in self._commands.available
        )
        is_complete = kind == "argument" or (kind == "command" and not is_prompt)
        sends = completion.sends or (self._menu.user_has_moved and is_complete)
        is_path_typed_in_full = kind == "path" and completion.sends
        if not is_path_typed_in_full:
            self.accept(replace(completion, sends=True))
        if sends:
            self._composer.submit()

    def _current_site(self) -> CompletionSite | None:
        composer = self._composer
        if composer.is_searching:
            return CompletionSite("history", composer.message)
        if not composer.is_typing or not composer.selection.is_empty:
            return None
        row, column = composer.cursor_location
        is_whole_message = composer.document.line_count == 1 and composer.cursor_at_end_of_text
        return _find_site(composer.document[row][:column], self._commands.available, is_whole_message)

    async def _update(self, *, list_has_changed: bool = False) -> None:
        site = self._current_site()
        if site == self._shown_site and not list_has_changed:
            return
        completions = await self._completions_for(site) if site else []
        if site != self._current_site():
            # The user has typed more since, and another update is coming.
            return
        if site == self._shown_site and (self._menu.user_has_moved or completions == self._menu.completions):
            return
        previous = self._shown_site
        self._shown_site = site
        # With no argument typed, Enter must run the bare command, and not pick the first value.
        is_empty_argument = site is not None and site.kind == "argument" and not site.typed
        self._menu.show(completions, highlight_first=not is_empty_argument)
        self._on_change()
        if site and not (previous and previous.source == site.source):
            self._start_loading(site)

    async def _completions_for(self, site: CompletionSite) -> list[Completion]:
        match site.kind:
            case "command":
                return command_completions(site.typed, self._commands.available)
            case "argument":
                return _argument_completions(site.typed, self._arguments_by_command.get(site.command, {}))
            case "history":
                return _history_completions(site.typed, self._composer.past_messages)
            case "path" if self._paths:
                paths = await asyncio.to_thread(self._paths.match, site.typed, MAX_PATH_COMPLETIONS)
                return _path_completions(site.typed, paths)
        return []

    def _start_loading(self, site: CompletionSite) -> None:
        if self._core and site.source not in self._loading_by_source:
            task = asyncio.create_task(self._load(self._core, site))
            self._loading_by_source[site.source] = task
            self._widgets.start_worker(partial(self._show_once_loaded, site, task), "load completions")

    async def _load(self, core: CoreClient, site: CompletionSite) -> None:
        # Whatever is wrong is reported when the command or the message is sent.
        with suppress(OttoError, OSError):
            if site.kind == "command":
                self._commands.available = await core.list_commands()
            elif site.kind == "path":
                self._paths = await core.refresh_paths(self._paths)
            elif command := command_named(site.command, self._commands.available):
                self._arguments_by_command[command.name] = await self._commands.host.suggest_arguments(
                    command
                )

    async def _show_once_loaded(self, site: CompletionSite, loading: asyncio.Task[None]) -> None:
        await loading
        del self._loading_by_source[site.source]
        await self._update(list_has_changed=True)


def command_completions(typed: str, commands: Sequence[Command]) -> list[Completion]:
    """The commands that match what was typed.

    Enter runs a command whose name starts with that text. A looser match may be a typing mistake, so Enter
    only fills it in.
    """
    typed = typed.lower()
    # `/opt` is a folder, and not a loose match for `/compact`.
    is_path = bool(typed) and os.path.lexists(f"/{typed}")
    completions = []
    for command in search_commands(typed, commands):
        starts_a_name = bool(typed) and any(name.startswith(typed) for name in command.names)
        sends = typed in command.names or (starts_a_name and not command.prompt)
        if not is_path or sends or command.name.startswith(typed):
            text = f"/{command.name} " if command.argument_hint else f"/{command.name}"
            completions.append(
                Completion(text, one_line(command.usage, 40), one_line(command.description), sends)
            )
    return completions


def command_typo_hint(message: str, commands: Sequence[Command]) -> str:
    """What is wrong with a message that looks like a mistyped command. Empty for any other message."""
    match = _LOOKS_LIKE_COMMAND.match(message)
    if not match or find_command(message, commands) or os.path.lexists(f"/{match[1]}"):
        return ""
    name = match[1].lower()
    if command_named(name, commands):
        return f"/{name} takes nothing after it."
    from difflib import get_close_matches

    if close_names := get_close_matches(name, [command.name for command in commands], n=1, cutoff=0.75):
        return f"Did you mean /{close_names[0]}?"
    has_more_words = bool(message[match.end() :].strip())
    return "" if has_more_words else "There is no such command."


def _find_site(
    before_cursor: str, commands: Sequence[Command], is_whole_message: bool
) -> CompletionSite | None:
    """What can be completed at the end of `before_cursor`, which is the cursor's line up to the cursor."""
    if is_whole_message and _COMMAND_NAME.fullmatch(before_cursor):
        return CompletionSite("command", before_cursor[1:])
    if match := _MENTION.search(before_cursor, max(0, len(before_cursor) - _MAX_MENTION_CHARS)):
        return CompletionSite("path", match[1] or match[2] or "", match.start())
    match = _COMMAND_AND_ARGUMENT.fullmatch(before_cursor) if is_whole_message else None
    if match and (command := find_command(match[1], commands)):
        return CompletionSite("argument", match[2], match.start(2), command.name)
    return None


def _argument_completions(typed: str, values: Mapping[str, str]) -> list[Completion]:
    typed = typed.lower()
    found = [value for value in values if typed in value.lower()]
    found.sort(key=lambda value: (value.lower() != typed, not value.lower().startswith(typed)))

    def starts_as_typed(value: str) -> bool:
        """Whether a value starts with the typed text. A model's name may be typed without its endpoint."""
        return value.startswith(typed) or value.partition(":")[2].startswith(typed)

    return [
        Completion(value, one_line(value), values[value], starts_as_typed(value.lower())) for value in found
    ]


def _path_completions(typed: str, paths: Sequence[str]) -> list[Completion]:
    """The paths that match what was typed.

    A path that was typed in full comes first. It needs no completing, so Enter sends the message.
    """
    from otto.files.path_completion import format_mention

    exact_first = sorted(paths, key=lambda path: path != typed)
    return [
        Completion(f"{format_mention(path)} ", one_line(path, 300), sends=path == typed)
        for path in exact_first
    ]


def _history_completions(typed: str, past_messages: Sequence[str]) -> list[Completion]:
    """The earlier messages that contain every typed word, newest first."""
    words = typed.lower().split()
    completions = []
    for text in dict.fromkeys(reversed(past_messages)):
        searched = text[:_MAX_SEARCHED_CHARS].lower()
        if all(word in searched for word in words):
            # A match far into the message is shown with a little of the text before it.
            start = searched.find(words[0]) if words else 0
            label = text if start < 50 else f"…{text[start - 20 : start + 380]}"
            completions.append(Completion(text, one_line(label)))
    return completions
