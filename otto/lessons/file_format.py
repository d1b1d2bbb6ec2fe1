"""The JSON format of `lessons.json`, which is also the format of an export."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from otto.config.json_file import JsonFile
from otto.core.errors import ConfigError
from otto.lessons.lesson import Lesson

FORMAT = "otto-lessons"
VERSION = 1


def dump(lessons: Sequence[Lesson]) -> str:
    data = {"format": FORMAT, "version": VERSION, "lessons": [lesson.to_json() for lesson in lessons]}
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


@lru_cache(maxsize=1)
def parse(path: Path, text: str) -> tuple[Lesson, ...]:
    """The lessons in a file's text. This is cached, as every turn reads the file and few change it."""
    top = JsonFile(path, text, version=VERSION, top_level_keys=("format", "lessons")).top
    if top.get("format", FORMAT) != FORMAT or not isinstance(top.get("lessons"), list):
        raise ConfigError(f"{path}: holds no list of lessons, as a file from `otto lessons --export` does.")
    lessons = []
    for number, item in enumerate(top["lessons"], 1):
        try:
            lessons.append(Lesson.from_json(item))
        except ValueError as error:
            raise ConfigError(f"{path}: lesson {number} {error}. Change it or remove it.") from None
    return tuple(lessons)
