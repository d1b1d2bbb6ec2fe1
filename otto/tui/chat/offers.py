"""What could complete the text before the cursor."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from otto.commands.registry import Command, find_command, search_commands
from otto.core.text import one_line
from otto.tui.chat.completion_menu import Completion

MOST_OFFERS = 50

_NAME = re.compile(r"/[^\s/]{0,80}")
_ARGUMENT = re.compile(r"(/\S{1,80}) +(\S{0,200})")
_MENTION = re.compile(r"""(?<![^\s(\[<])@(?:"([^"]{0,300})|([^\s"]{0,300}))$""")
_COMMAND_LIKE = re.compile(r"\s*/([\w:-]{1,80})(\s|$)")
_SEARCHED_CHARS = 20_000


@dataclass(frozen=True)
class CompletionSite:
    """`typed` is what to match. A completion replaces the line from `start` up to the cursor."""

    kind: Literal["command", "argument", "path", "history"]
    typed: str
    start: int = 0
    command: str = ""


def spot_in(before: str, commands: Sequence[Command], *, alone: bool) -> CompletionSite | None:
    """`before` is the cursor's line up to the cursor, and is `alone` if it is the whole message."""
    if alone and _NAME.fullmatch(before):
        return CompletionSite("command", before[1:])
    if found := _MENTION.search(before, max(0, len(before) - 310)):
        return CompletionSite("path", found[1] or found[2] or "", found.start())
    if alone and (found := _ARGUMENT.fullmatch(before)) and (command := find_command(found[1], commands)):
        return CompletionSite("argument", found[2], found.start(2), command.name)
    return None


def command_completions(typed: str, commands: Sequence[Command]) -> list[Completion]:
    """A loose match is only filled in, so that a slip of the hand runs nothing."""
    typed = typed.lower()

    def offer(command: Command) -> Completion:
        names = (command.name, *command.aliases)
        begun = bool(typed) and not command.prompt and any(name.startswith(typed) for name in names)
        text = f"/{command.name}" + " " * bool(command.argument_hint)
        label = one_line(f"/{command.name} {command.argument_hint}", 40)
        return Completion(text, label, one_line(command.description), runs=begun or typed in names)

    found = [offer(command) for command in search_commands(typed, commands)]
    # `/opt` is a folder, and not a loose `/compact`.
    is_path = bool(typed) and os.path.lexists(f"/{typed}")
    return [one for one in found if not is_path or one.runs or one.text.startswith(f"/{typed}")]


def argument_offers(typed: str, choices: Mapping[str, str]) -> list[Completion]:
    typed = typed.lower()
    found = [name for name in choices if typed in name.lower()]
    found.sort(key=lambda name: (name.lower() != typed, not name.lower().startswith(typed)))

    def begun(name: str) -> bool:
        return name.startswith(typed) or name.partition(":")[2].startswith(typed)

    return [Completion(name, one_line(name), choices[name], begun(name.lower())) for name in found]


def path_offers(typed: str, paths: Sequence[str]) -> list[Completion]:
    """A name typed in full needs no completing, so Enter sends the message."""
    from otto.files.path_completion import format_mention

    paths = sorted(paths, key=lambda path: path != typed)
    return [Completion(format_mention(path) + " ", one_line(path, 300), runs=path == typed) for path in paths]


def history_offers(typed: str, past: Sequence[str]) -> list[Completion]:
    words, offers = typed.lower().split(), []
    for text in dict.fromkeys(reversed(past)):
        searched = text[:_SEARCHED_CHARS].lower()
        if all(word in searched for word in words):
            start = searched.find(words[0]) if words else 0
            offers.append(Completion(text, one_line(text if start < 50 else "…" + text[start - 20 :][:400])))
    return offers


def command_typo_hint(message: str, commands: Sequence[Command]) -> str:
    """Why a message looks like a command that went wrong, if it does."""
    found = _COMMAND_LIKE.match(message)
    if not found or find_command(message, commands) or os.path.lexists(f"/{found[1]}"):
        return ""
    name = found[1].lower()
    if find_command(f"/{name}", commands):
        return f"/{name} takes nothing after it."
    from difflib import get_close_matches

    if close := get_close_matches(name, [command.name for command in commands], 1, 0.75):
        return f"Did you mean /{close[0]}?"
    return "" if message[found.end() :].strip() else "There is no such command."
