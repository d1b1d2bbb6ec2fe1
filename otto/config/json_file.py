"""Reading a JSON file that the user edits. Errors name the line, and keys may be in any letter case."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from otto.config.files import config_error, unknown_name_message, version_problem
from otto.core.errors import ConfigError
from otto.core.text import one_line

# The keys that lead from the top of a file to a value, such as ("endpoints", "local", "base_url").
KeyPath = tuple[str, ...]

# A brace, or a string. A string that is followed by a colon is a key.
_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|[{}]')


def parse_json(path: Path, text: str) -> Any:
    """Parse the text of the file `path`. Raises `ConfigError` if it is not JSON."""
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        if error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
            message = "the JSON is cut short. Finish it, closing every quote and bracket."
        else:
            message = (
                f"not valid JSON at column {error.colno} ({error.msg.removesuffix(' at')}). Use straight "
                "double quotes, commas between items but not after the last, and no comments."
            )
        raise config_error(path, error.lineno, message) from None
    except (ValueError, RecursionError):
        raise config_error(path, 1, "a number is too long or the nesting too deep. Remove it.") from None


class JsonFile:
    """A parsed, versioned JSON file that knows the line of every key. `top` is its top-level object.

    The constructor raises `ConfigError` for a newer version, a repeated key or an unknown top-level key.
    Keys are put in lower case, except in the `case_sensitive` objects, whose keys may be paths.
    """

    def __init__(
        self,
        path: Path,
        text: str,
        *,
        version: int,
        top_level_keys: Collection[str],
        case_sensitive: Collection[KeyPath] = (),
    ) -> None:
        self._case_sensitive = case_sensitive
        self._path = path
        self._lines: dict[KeyPath, int] = {}
        data = parse_json(path, text)
        self._record_key_lines(text)
        self.top = self.require_object((), data, '"version": 1')
        # The version is checked first, because a newer file may have keys that only look misspelt.
        if problem := version_problem(self.top.get("version", version), version):
            raise self.error_at(("version",), problem)
        self.reject_unknown_keys((), self.top, "key", ("version", *top_level_keys))

    def error_at(self, keys: KeyPath, message: str) -> ConfigError:
        """An error that names the file, and the line of this key."""
        return config_error(self._path, self._lines.get(keys, 1), message)

    def require_object(self, keys: KeyPath, value: Any, example: str = '"name": …') -> dict[str, Any]:
        """Check that `value`, found at `keys`, is an object. Returns it with normalized keys and no nulls."""
        if not isinstance(value, dict):
            subject = f"`{one_line(keys[-1], 60)}`" if keys else "the file"
            raise self.error_at(keys, f"{subject} must hold an object. Write it as {{{example}}}.")
        return {self._normalize_key(keys, key): item for key, item in value.items() if item is not None}

    def reject_unknown_keys(
        self, keys: KeyPath, data: Mapping[str, Any], kind: str, known: Collection[str]
    ) -> None:
        """Raise `ConfigError` if the object at `keys` has an unknown key. `kind` is the word for its keys."""
        for key in data:
            if key not in known:
                raise self.error_at((*keys, key), unknown_name_message(kind, key, known))

    def _record_key_lines(self, text: str) -> None:
        # For each object that is open at this point: where it is, and the keys that it has had so far.
        open_objects: list[tuple[KeyPath, set[KeyPath]]] = []
        keys: KeyPath = ()
        line = 1
        line_counted_to = 0
        for token in _TOKEN.finditer(text):
            if token[0] == "{":
                open_objects.append((keys, set()))
            elif token[0] == "}":
                keys, _ = open_objects.pop()
            elif token["colon"]:
                line += text.count("\n", line_counted_to, token.start())
                line_counted_to = token.start()
                parent, siblings = open_objects[-1]
                quoted = token["string"]
                key = json.loads(quoted) if "\\" in quoted else quoted[1:-1]
                keys = (*parent, self._normalize_key(parent, key))
                if keys in siblings:
                    name = one_line(keys[-1], 60)
                    message = f"`{name}` is set twice, here and on line {self._lines[keys]}. Keep one."
                    raise config_error(self._path, line, message)
                siblings.add(keys)
                self._lines[keys] = line

    def _normalize_key(self, parent: KeyPath, key: str) -> str:
        return key if parent in self._case_sensitive else key.strip().lower()
