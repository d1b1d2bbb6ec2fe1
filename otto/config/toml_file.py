"""Reading and editing a TOML file that the user also edits. Errors name the line.

The parsers are imported only when they are needed, because most runs have no TOML to read.
"""

import re
from pathlib import Path
from typing import Any

from otto.config.files import config_error
from otto.core.text import one_line


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    """Parse the text of the file `path`. Raises `ConfigError` if it is not TOML."""
    if not text.strip():
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Before Python 3.14 the position is only in the message.
        cause, _, position = str(error).partition(" (at ")
        number = re.match(r"line (\d+)", position)
        line = int(number[1]) if number else text.rstrip().count("\n") + 1
        if cause.startswith("Cannot overwrite"):
            raise config_error(path, line, "this setting is set twice. Keep one.") from None
        raise config_error(
            path,
            line,
            f"not valid TOML ({one_line(cause, 80)}). "
            'Write one whole setting a line, with text in straight quotes: theme = "otto-dark"',
        ) from None


def line_of(key: str, text: str, occurrence: int = 0) -> int:
    """The number of the line that sets `key` or opens a table of that name, or 1 if there is none.

    tomllib doesn't report positions, so this searches the text. `occurrence` counts from 0.
    """
    matches = list(re.finditer(rf"""(?m)^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", text))
    if not matches:
        return 1
    match = matches[min(occurrence, len(matches) - 1)]
    return text.count("\n", 0, match.start()) + 1


def normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    """The table with its keys in lower case, and with underscores for dashes."""
    return {key.strip().lower().replace("-", "_"): value for key, value in table.items()}


def with_top_level_string(path: Path, text: str, name: str, value: str) -> str:
    """The text of the file `path`, with `name = "value"` set. Comments, order and line ends are kept."""
    import tomlkit

    before = parse_toml(path, text)
    key = next((key for key in before if key.lower() == name), name)
    newline = "\r\n" if "\r\n" in text else "\n"
    string = tomlkit.string(value)
    try:
        # tomlkit regroups tables when it writes them, so it is given only the text above the first one.
        head = _text_above_tables(text)
        tables = text[len(head) :]
        if key not in before:
            string.trivia.trail = newline
            if head and not head.endswith("\n"):
                head += newline
        document = tomlkit.parse(head)
        document[key] = string
    except (tomlkit.exceptions.TOMLKitError, RecursionError):
        edited = text
    else:
        edited = document.as_string() + tables
    # Otto reads the file with another parser, which must see this one change and no other.
    if not _is_same_data(parse_toml(path, edited), before | {key: value}):
        raise config_error(
            path, line_of(key, text), f'Otto can\'t edit this file. Write {name} = "{value}" in it.'
        )
    return edited


def _text_above_tables(text: str) -> str:
    """The text before the first `[table]`, without the comments directly above that table."""
    import tomlkit
    from tomlkit.items import AoT, Comment, Table, Whitespace

    document = tomlkit.parse(text)
    items = document.body
    for index, (key, item) in enumerate(items):
        if key is not None and not key.is_dotted() and isinstance(item, Table | AoT):
            del items[index:]
            while items and isinstance(items[-1][1], Comment):
                items.pop()
            while items and isinstance(items[-1][1], Whitespace):
                items.pop()
            return document.as_string()
    return text


def _is_same_data(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two parsed files are equal. They are compared as text, because nan is not equal to itself."""
    return repr(sorted(one.items())) == repr(sorted(other.items()))
