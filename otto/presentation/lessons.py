"""The words that `otto lessons` and the lessons dialog share."""

import time

from otto.core.text import one_line, plural, visible
from otto.lessons import Lesson, LessonStore

NO_LESSONS_HINT = (
    "After a turn that meets trouble, such as a rejected answer or a call that keeps failing, "
    "Otto writes down what to do next time."
)
_ACCESS = {
    "read-only": "The `lessons` setting is read-only: tasks read these, and nothing changes them.",
    "off": "The `lessons` setting is off: tasks neither read nor add to these.",
}


def lesson_text(lesson: Lesson) -> str:
    return _whole(lesson.text)


def lesson_caption(lesson: Lesson) -> str:
    day = time.strftime("%Y-%m-%d", time.localtime(lesson.at)) if lesson.at else ""
    return " · ".join(filter(None, [day, lesson.when and f"When: {_whole(lesson.when)}"]))


def access_note(bank: LessonStore) -> str:
    return _ACCESS.get(bank.access, "")


def export_message(count: int, file: str) -> str:
    return f"Exported {plural(count, 'lesson')} to {one_line(file, 500)}"


def import_message(new: int, known: int) -> str:
    return f"Imported {plural(new, 'lesson')}." + f" Skipped {known:,} that you already have." * bool(known)


def _whole(text: str) -> str:
    """A model reads all of it, so control codes are spelt out rather than dropped."""
    return " ".join(visible(text).split())
