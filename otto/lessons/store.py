"""The saved lessons. They are in one file that is replaced whole under a lock, so reading needs no lock."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from otto.config.files import read_text, write_private
from otto.core.errors import ConfigError
from otto.core.text import one_line, plural
from otto.lessons import file_format
from otto.lessons.lesson import Lesson
from otto.lessons.matching import best_match, new_lessons
from otto.storage.exports import save_export
from otto.storage.lock import file_lock

# This many lessons of the maximum length, at four bytes a character, fit the limit on a file's size.
MAX_LESSONS = 300


class LessonStore:
    """The lessons in Otto's home.

    `access` is the `lessons` setting: "on", "read-only" or "off". Listing and exporting work with any of
    them.
    """

    def __init__(self, file: Path, access: str) -> None:
        self.file = file
        self.access = access
        self.writable = access == "on"

    def lessons(self) -> list[Lesson]:
        """All lessons, oldest first."""
        text = read_text(self.file)
        return list(file_format.parse(self.file, text)) if text.strip() else []

    def most_relevant(self, request: str) -> str | None:
        lesson = None if self.access == "off" else best_match(request, self.lessons())
        return lesson.text if lesson else None

    def learn(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        """Add the lessons that are new, and return them. In a full store they replace the oldest."""
        with self._editing() as kept:
            new = new_lessons(lessons, kept)
            kept[:] = [*kept, *new][-max(MAX_LESSONS, len(kept)) :]
        return new

    def delete(self, key: str) -> Lesson:
        """Delete the lesson whose id starts with `key`, and return it."""
        key = key.strip().lower()
        with self._editing() as kept:
            found = [lesson for lesson in kept if key and lesson.id.startswith(key)]
            if not found:
                raise ConfigError(f"No lesson has the id '{one_line(key, 40)}'. `otto lessons` lists them.")
            if len({lesson.text for lesson in found}) > 1:
                raise ConfigError(f"{len(found)} lessons have an id that starts with {key}. Give more of it.")
            kept[:] = [lesson for lesson in kept if lesson not in found]
        return found[0]

    def clear(self) -> list[Lesson]:
        with self._editing() as kept:
            deleted = list(kept)
            kept.clear()
        return deleted

    def export_to(self, file: Path) -> int:
        lessons = self.lessons()
        with suppress(OSError, ValueError):
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
        save_export(file, file_format.FORMAT, "an export of lessons", [file_format.dump(lessons)])
        return len(lessons)

    def import_from(self, file: Path) -> tuple[int, int]:
        """Import all of a file or none of it.

        Return how many lessons were new, and how many were already saved.
        """
        self.require_writable()
        try:
            offered = _read_export(file)
            with self._editing() as kept:
                new = new_lessons(offered, kept)
                if new and len(kept) + len(new) > MAX_LESSONS:
                    raise ConfigError(
                        f"{file}: {plural(len(new), 'new lesson')} and the {len(kept)} that you have would "
                        f"pass the limit of {MAX_LESSONS}. Delete some first."
                    )
                kept.extend(new)
        except ConfigError as error:
            raise ConfigError(f"{error} Nothing was imported.") from None
        return len(new), len(offered) - len(new)

    def require_writable(self) -> None:
        if not self.writable:
            raise ConfigError(
                f'Lessons are {self.access}. To change them, set lessons = "on" or OTTO_LESSONS=on.'
            )

    @contextmanager
    def _editing(self) -> Iterator[list[Lesson]]:
        """Yield the list of lessons under the lock, and save it if it was changed."""
        self.require_writable()
        with file_lock(self.file):
            before = self.lessons()
            after = list(before)
            yield after
            if after != before:
                write_private(self.file, file_format.dump(after))


def _read_export(file: Path) -> Sequence[Lesson]:
    text = read_text(file)
    if not text.strip():
        cause = "the file is empty" if os.access(file, os.F_OK) else "there is no such file"
        raise ConfigError(f"{file}: {cause}. Name one from `otto lessons --export`.")
    lessons = file_format.parse(file, text)
    if len(lessons) > MAX_LESSONS:
        raise ConfigError(f"{file}: holds {len(lessons):,} lessons, and the limit is {MAX_LESSONS}.")
    return lessons
