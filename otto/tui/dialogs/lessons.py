"""The `/lessons` dialog, for reading, deleting, exporting and importing lessons."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from otto.config.settings import load_settings
from otto.core.errors import ConfigError, OttoError
from otto.core.text import one_line, printable
from otto.lessons.lesson import Lesson
from otto.lessons.store import LessonStore
from otto.presentation.lessons import (
    NO_LESSONS_HINT,
    access_note,
    export_message,
    import_message,
    lesson_caption,
    lesson_text,
)
from otto.tui.bar import KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.dialogs.text_input import TextInputDialog
from otto.tui.labels import short_path

_SUGGESTED_FILE = "~/otto-lessons.json"


class LessonsDialog(Dialog[None]):
    """The list of lessons, newest first."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "close"),
        Binding("d,delete,ctrl+d", "manage('delete')", priority=True),
        Binding("e,ctrl+e", "manage('export')", priority=True),
        Binding("i", "manage('import')", priority=True),
    ]
    DEFAULT_CSS = """
    LessonsDialog {
        & .frame { height: 26; }
        & .frame OptionList, & .frame OptionList:focus {
            height: 1fr;
            max-height: 100%;
            text-wrap: wrap;
            text-overflow: fold;
            & > .option-list--option { padding: 0 1; }
            & > .option-list--option-highlighted {
                color: $foreground;
                background: $primary 22%;
                text-style: none;
            }
            & > .option-list--separator { color: $foreground 14%; }
        }
        & #empty { height: 1fr; padding: 0 2; content-align: center middle; text-align: center; }
        & #notice { display: none; max-height: 4; }
    }
    """

    def __init__(self, core: CoreClient) -> None:
        super().__init__()
        self._core = core
        self._store = LessonStore(core.runtime.home.lessons, core.runtime.config.settings.lessons)
        self._lessons: list[Lesson] = []
        self._frame = Vertical(classes="frame")
        self._list = OptionList()
        self._empty = Static(id="empty")
        self._notice = Static(id="notice")
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._list, self._empty, self._notice, self._hints)

    async def on_mount(self) -> None:
        await self._load()
        self._show_notice(access_note(self._store), "$warning")

    def action_manage(self, action: str) -> None:
        actions = {"delete": self._delete, "export": self._export, "import": self._import}
        is_busy = any(worker.node is self and not worker.is_finished for worker in self.workers)
        if not is_busy and (self._lessons or action == "import"):
            self._run_action(actions[action])

    def _read_lessons(self) -> list[Lesson]:
        """Read the lessons, newest first.

        The `lessons` setting is read again too, as at the start of a turn.
        """
        runtime = self._core.runtime
        self._store = LessonStore(runtime.home.lessons, load_settings(runtime.home, runtime.environ).lessons)
        return list(reversed(self._store.lessons()))

    async def _load(self) -> None:
        is_readable = True
        title = ("No lessons yet", "bold $primary")
        advice = NO_LESSONS_HINT
        try:
            self._lessons = await asyncio.to_thread(self._read_lessons)
        except OttoError as error:
            self._lessons = []
            is_readable = False
            title = ("Lessons can't be read", "bold $error")
            advice = printable(str(error))
        has_lessons = bool(self._lessons)
        self._empty.update(Content.assemble(title, "\n\n", (advice, "$foreground 68%")))
        self._empty.display = not has_lessons
        self._list.display = has_lessons
        self._frame.border_title = f"Lessons · {len(self._lessons)}" if has_lessons else "Lessons"
        highlighted = self._list.highlighted or 0
        # None puts a separator after each lesson.
        self._list.set_options(row for lesson in self._lessons for row in (_lesson_content(lesson), None))
        if has_lessons:
            self._list.highlighted = min(highlighted, len(self._lessons) - 1)
            self._list.focus()
        is_writable = is_readable and self._store.writable
        is_available_by_hint = {
            ("d", "delete"): has_lessons and is_writable,
            ("e", "export"): has_lessons,
            ("i", "import"): is_writable,
            ("escape", "close"): True,
            ("↑↓", "move"): has_lessons,
        }
        self._hints.show(tuple(hint for hint, is_available in is_available_by_hint.items() if is_available))

    def _show_notice(self, text: str, color: str) -> None:
        self._notice.display = bool(text)
        self._notice.update(Content.styled(printable(text), color))
        self.call_after_refresh(self._list.scroll_to_highlight)

    @work
    async def _run_action(self, action: Callable[[], Awaitable[str | None]]) -> None:
        """Run an action and show its message. The action returns None if the user cancelled it."""
        color = "$success"
        try:
            message = await action()
        except OttoError as error:
            message = str(error)
            color = "$error"
        if message:
            await self._load()
            self._show_notice(message, color)

    async def _delete(self) -> str | None:
        self._store.require_writable()
        lesson = self._lessons[self._list.highlighted or 0]
        choices = {"keep": "Keep it", "delete": "Delete it"}
        question = ChoiceDialog("Delete this lesson?", one_line(lesson_text(lesson), 160), choices)
        if await self.app.push_screen_wait(question) != "delete":
            return None
        await asyncio.to_thread(self._store.delete, lesson.id)
        return "Deleted."

    async def _export(self) -> str | None:
        def save(file: Path) -> str:
            return export_message(self._store.export_to(file), short_path(file, 200))

        return await self._ask_for_file("export", "Name a file to save them in, as JSON.", save)

    async def _import(self) -> str | None:
        self._store.require_writable()
        advice = "Name an exported file. Lessons that you already have are skipped."
        message = await self._ask_for_file(
            "import", advice, lambda file: import_message(*self._store.import_from(file))
        )
        if message:
            self._list.highlighted = None
        return message

    async def _ask_for_file(self, verb: str, advice: str, use_file: Callable[[Path], str]) -> str | None:
        """Ask for a file name, and return the message that `use_file` gives for it."""

        async def submit(name: str) -> str:
            if not name.strip():
                raise ConfigError(f"Name a file, such as {_SUGGESTED_FILE}.")
            folder = self._core.session.options.workspace or Path.home()
            return await asyncio.to_thread(use_file, folder / os.path.expanduser(name.strip()))  # noqa: PTH111

        return await self.app.push_screen_wait(TextInputDialog(verb, advice, _SUGGESTED_FILE, submit))


def _lesson_content(lesson: Lesson) -> Content:
    caption = lesson_caption(lesson)
    if not caption:
        return Content(lesson_text(lesson))
    return Content.assemble(lesson_text(lesson), (f"\n{caption}", "$foreground 68%"))
