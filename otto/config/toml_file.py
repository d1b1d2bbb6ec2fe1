"""A TOML file that people edit."""

import re
from pathlib import Path
from typing import Any

from otto.config.files import config_error
from otto.core.text import one_line


def parse_toml(path: Path, text: str) -> dict[str, Any]:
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


def line_of(key: str, text: str, nth: int = 0) -> int:
    found = list(re.finditer(rf"""(?m)^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=.\]]""", text))
    return text.count("\n", 0, found[min(nth, len(found) - 1)].start()) + 1 if found else 1


def normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
