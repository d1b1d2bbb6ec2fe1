"""A JSON file that people edit. It knows the line of every key, and keys ignore letter case."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from otto.config.files import config_error, unknown_name_message, version_problem
from otto.core.errors import ConfigError
from otto.core.text import one_line

KeyPath = tuple[str, ...]

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]')


def parse_json(path: Path, text: str) -> Any:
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
    """`exact` names the objects whose keys are kept as written, such as paths."""

    def __init__(
        self, path: Path, text: str, version: int, fields: Collection[str], exact: Collection[KeyPath] = ()
    ) -> None:
        self._exact = exact
        self._path = path
        self._text = text
        self._lines: dict[KeyPath, int] = {}
        data = parse_json(path, text)
        self._find_lines()
        self.top = self.require_object((), data, '"version": 1')
        # The version comes first: a newer file may hold keys that only look misspelt.
        if fault := version_problem(self.top.get("version", version), version):
            raise self.error_at(("version",), fault)
        self.reject_unknown_keys((), self.top, "key", ("version", *fields))

    def _find_lines(self) -> None:
        parents: list[tuple[KeyPath, set[KeyPath]]] = []
        keys: KeyPath = ()
        line, counted = 1, 0
        for token in _TOKEN.finditer(self._text):
            if token[0] == "{":
                parents.append((keys, set()))
            elif token[0] == "}":
                keys, _ = parents.pop()
            elif token[2]:
                line, counted = line + self._text.count("\n", counted, token.start()), token.start()
                parent, siblings = parents[-1]
                key = json.loads(token[1]) if "\\" in token[1] else token[1][1:-1]
                keys = (*parent, self._name(parent, key))
                if keys in siblings:
                    both = f"here and on line {self._lines[keys]}"
                    raise config_error(
                        self._path, line, f"`{one_line(keys[-1], 60)}` is set twice, {both}. Keep one."
                    )
                siblings.add(keys)
                self._lines[keys] = line

    def _name(self, parent: KeyPath, key: str) -> str:
        return key if parent in self._exact else key.strip().lower()

    def error_at(self, keys: KeyPath, message: str) -> ConfigError:
        return config_error(self._path, self._lines.get(keys, 1), message)

    def require_object(self, keys: KeyPath, value: Any, example: str = '"name": …') -> dict[str, Any]:
        if not isinstance(value, dict):
            what = f"`{one_line(keys[-1], 60)}`" if keys else "the file"
            raise self.error_at(keys, f"{what} must hold an object. Write it as {{{example}}}.")
        return {self._name(keys, key): item for key, item in value.items() if item is not None}

    def reject_unknown_keys(
        self, keys: KeyPath, data: Mapping[str, Any], kind: str, known: Collection[str]
    ) -> None:
        for key in data:
            if key not in known:
                raise self.error_at((*keys, key), unknown_name_message(kind, key, known))
