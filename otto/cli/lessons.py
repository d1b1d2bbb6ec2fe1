"""The `otto lessons` command, which lists, deletes, exports and imports lessons.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from otto.cli.flags import FILE, given_flags, json_flag, single_action

if TYPE_CHECKING:
    from otto.lessons.lesson import Lesson
    from otto.lessons.store import LessonStore

# A lesson's text starts after its id, and its further lines are indented to match.
_INDENT = " " * 10
# Text is wrapped at this many columns, even in a wider terminal.
_MAX_WIDTH = 110


class _ActionResult(NamedTuple):
    """What an action prints: `data` with --json, and `text` without it."""

    data: object
    text: str


@click.command()
@click.option("--delete", metavar="ID", help="Delete a lesson. The start of its id is enough.")
@click.option("--clear", is_flag=True, help="Delete all lessons.")
@click.option("--export", type=FILE, metavar="FILE", help="Save the lessons as JSON.")
@click.option("--import", type=FILE, metavar="FILE", help="Add the new lessons from an exported file.")
@click.option("-y", "--yes", is_flag=True, help="Clear without asking.")
@json_flag
def lessons(yes: bool, as_json: bool, **flags: Any) -> None:
    """List and manage what Otto has learnt from its mistakes."""
    action = single_action(given_flags(flags))

    from otto.cli.output import print_result
    from otto.config.home import Home
    from otto.config.settings import load_settings
    from otto.lessons.store import LessonStore

    home = Home.locate(os.environ)
    store = LessonStore(home.lessons, load_settings(home, os.environ).lessons)
    match action:
        case "delete":
            result = _delete(store, flags["delete"])
        case "clear":
            result = _clear(store, yes=yes)
        case "export":
            result = _export(store, flags["export"])
        case "import":
            result = _import(store, flags["import"])
        case _:
            result = _list(store)
    print_result(result.data, result.text, as_json=as_json)


def _list(store: "LessonStore") -> _ActionResult:
    from otto.presentation.lessons import NO_LESSONS_HINT, access_note

    newest_first = store.lessons()[::-1]
    paragraphs = [_format_lesson(lesson) for lesson in newest_first] or [f"No lessons yet. {NO_LESSONS_HINT}"]
    if note := access_note(store):
        paragraphs.append(note)
    rows = [{"id": lesson.id, **lesson.to_json()} for lesson in newest_first]
    return _ActionResult(rows, "\n\n".join(paragraphs))


def _format_lesson(lesson: "Lesson") -> str:
    from otto.presentation.lessons import lesson_caption, lesson_text

    text = f"{click.style(lesson.id, bold=True)}  {_wrap(lesson_text(lesson))}"
    if caption := lesson_caption(lesson):
        text += f"\n{_INDENT}{click.style(_wrap(caption), dim=True)}"
    return text


def _wrap(text: str) -> str:
    """Wrap text to the terminal's width. In a pipe it stays on one line, so that grep finds all of it."""
    import shutil
    import textwrap

    if not sys.stdout.isatty():
        return text
    width = min(_MAX_WIDTH, max(40, shutil.get_terminal_size().columns)) - len(_INDENT)
    return f"\n{_INDENT}".join(textwrap.wrap(text, width))


def _delete(store: "LessonStore", id_prefix: str) -> _ActionResult:
    from otto.presentation.lessons import lesson_text

    lesson = store.delete(id_prefix)
    return _ActionResult({"deleted": [lesson.id]}, f"Deleted {lesson.id}: {lesson_text(lesson)}")


def _clear(store: "LessonStore", *, yes: bool) -> _ActionResult:
    from otto.cli.output import can_ask_user
    from otto.core.text import plural

    store.require_writable()
    count = len(store.lessons())
    should_ask = count and not yes and can_ask_user()
    if should_ask and not click.confirm(f"Delete {plural(count, 'lesson')} for good?", err=True):
        return _ActionResult({"deleted": []}, "Nothing was deleted.")
    deleted_ids = [lesson.id for lesson in store.clear()]
    return _ActionResult({"deleted": deleted_ids}, f"Deleted {plural(len(deleted_ids), 'lesson')}.")


def _export(store: "LessonStore", file: Path) -> _ActionResult:
    from otto.presentation.lessons import export_message

    count = store.export_to(file)
    return _ActionResult({"exported": count, "file": str(file)}, export_message(count, str(file)))


def _import(store: "LessonStore", file: Path) -> _ActionResult:
    from otto.presentation.lessons import import_message

    new, known = store.import_from(file)
    return _ActionResult({"imported": new, "known": known}, import_message(new, known))
