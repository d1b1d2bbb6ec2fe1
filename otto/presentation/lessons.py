"""The wording that `otto lessons` and `/lessons` share."""

import time

from otto.core.text import one_line, plural, visible
from otto.lessons.lesson import Lesson
from otto.lessons.store import LessonStore

NO_LESSONS_HINT = (
    "After a turn that meets trouble, such as a rejected answer or a call that keeps failing, "
    "Otto writes down what to do next time."
)
_ACCESS_NOTES = {
    "read-only": "The `lessons` setting is read-only: Otto uses these lessons but doesn't change them.",
    "off": "The `lessons` setting is off: Otto doesn't use these lessons or add new ones.",
}


def lesson_text(lesson: Lesson) -> str:
    return _visible_line(lesson.text)


def lesson_caption(lesson: Lesson) -> str:
    """The line below a lesson: the day it was learnt, and when it applies."""
    parts = []
    if lesson.at:
        parts.append(time.strftime("%Y-%m-%d", time.localtime(lesson.at)))
    if lesson.when:
        parts.append(f"When: {_visible_line(lesson.when)}")
    return " · ".join(parts)


def access_note(store: LessonStore) -> str:
    """A warning if the `lessons` setting limits the use of lessons, or else an empty string."""
    return _ACCESS_NOTES.get(store.access, "")


def export_message(count: int, file: str) -> str:
    return f"Exported {plural(count, 'lesson')} to {one_line(file, 500)}"


def import_message(new: int, known: int) -> str:
    message = f"Imported {plural(new, 'lesson')}."
    if known:
        message += f" Skipped {known:,} that you already have."
    return message


def _visible_line(text: str) -> str:
    """Put text on one line, with its control codes spelt out.

    The codes aren't dropped, because the user should see all that the model will be sent.
    """
    return " ".join(visible(text).split())
