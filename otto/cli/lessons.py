"""`otto lessons`. `--help` imports this module, so the rest of Otto is imported on use."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from otto.lessons import Lesson, LessonStore

Outcome = tuple[object, str]

_FILE = click.Path(dir_okay=False, path_type=Path)
_INDENT = " " * 10
_WIDEST = 110


@click.command()
@click.option("--delete", metavar="ID", help="Delete a lesson. The start of its id is enough.")
@click.option("--clear", is_flag=True, help="Delete them all.")
@click.option("--export", type=_FILE, metavar="FILE", help="Save them as JSON.")
@click.option("--import", type=_FILE, metavar="FILE", help="Add those of an export that are new.")
@click.option("-y", "--yes", is_flag=True, help="Clear without asking.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def lessons(yes: bool, as_json: bool, **flags: Any) -> None:
    """List and manage what Otto has learnt from trouble."""
    action, *others = [name for name, value in flags.items() if value not in (None, False)] or ["list"]
    if others:
        raise click.UsageError(f"Give --{action} or --{others[0]}, not both.")

    import json

    from otto.config.home import Home
    from otto.config.settings import load_settings
    from otto.lessons import LessonStore

    home = Home.locate(os.environ)
    bank = LessonStore(home.lessons, load_settings(home, os.environ).lessons)
    jobs = {
        "list": lambda: _list(bank),
        "delete": lambda: _delete(bank, flags["delete"]),
        "clear": lambda: _clear(bank, yes),
        "export": lambda: _export(bank, flags["export"]),
        "import": lambda: _import(bank, flags["import"]),
    }
    data, text = jobs[action]()
    click.echo(json.dumps(data) if as_json else text)


def _list(bank: "LessonStore") -> Outcome:
    from otto.presentation.lessons import NO_LESSONS_HINT, access_note

    newest = bank.lessons()[::-1]
    parts = [_paragraph(lesson) for lesson in newest] or [f"No lessons yet. {NO_LESSONS_HINT}"]
    rows = [{"id": lesson.id, **lesson.to_json()} for lesson in newest]
    return rows, "\n\n".join(filter(None, [*parts, access_note(bank)]))


def _paragraph(lesson: "Lesson") -> str:
    """In a pipe a lesson is one line, for grep."""
    import shutil
    import textwrap

    from otto.presentation.lessons import lesson_caption, lesson_text

    def lines(text: str) -> str:
        width = min(_WIDEST, max(40, shutil.get_terminal_size().columns)) - len(_INDENT)
        return f"\n{_INDENT}".join(textwrap.wrap(text, width)) if sys.stdout.isatty() else text

    below = f"\n{_INDENT}{click.style(lines(about), dim=True)}" if (about := lesson_caption(lesson)) else ""
    return f"{click.style(lesson.id, bold=True)}  {lines(lesson_text(lesson))}{below}"


def _delete(bank: "LessonStore", key: str) -> Outcome:
    from otto.presentation.lessons import lesson_text

    lesson = bank.delete(key)
    return {"deleted": [lesson.id]}, f"Deleted {lesson.id}: {lesson_text(lesson)}"


def _clear(bank: "LessonStore", yes: bool) -> Outcome:
    from otto.core.text import plural

    bank.require_writable()
    asking = not yes and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    count = len(bank.lessons())
    if asking and count and not click.confirm(f"Delete {plural(count, 'lesson')} for good?", err=True):
        return {"deleted": []}, "Nothing was deleted."
    deleted = bank.clear()
    return {"deleted": [lesson.id for lesson in deleted]}, f"Deleted {plural(len(deleted), 'lesson')}."


def _export(bank: "LessonStore", file: Path) -> Outcome:
    from otto.presentation.lessons import export_message

    count = bank.export_to(file)
    return {"exported": count, "file": str(file)}, export_message(count, str(file))


def _import(bank: "LessonStore", file: Path) -> Outcome:
    from otto.presentation.lessons import import_message

    new, known = bank.import_from(file)
    return {"imported": new, "known": known}, import_message(new, known)
