"""The lesson bank: read, delete, export and import."""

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
from otto.lessons import Lesson, LessonStore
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

_USUAL_FILE = "~/otto-lessons.json"


class LessonsDialog(Dialog[None]):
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

    def __init__(self, link: CoreClient) -> None:
        super().__init__()
        self._link = link
        self._bank = LessonStore(link.runtime.home.lessons, link.runtime.config.settings.lessons)
        self._shown: list[Lesson] = []
        self._frame, self._list, self._hints = Vertical(classes="frame"), OptionList(), KeyHints()
        self._empty, self._notice = Static(id="empty"), Static(id="notice")

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from (self._list, self._empty, self._notice, self._hints)

    async def on_mount(self) -> None:
        await self._load()
        self._tell(access_note(self._bank), "$warning")

    def action_manage(self, action: str) -> None:
        jobs = {"delete": self._delete, "export": self._export, "import": self._import}
        busy = any(worker.node is self and not worker.is_finished for worker in self.workers)
        if not busy and (self._shown or action == "import"):
            self._manage(jobs[action])

    def _read(self) -> list[Lesson]:
        """The setting is read again too, as it is before each turn."""
        runtime = self._link.runtime
        self._bank = LessonStore(runtime.home.lessons, load_settings(runtime.home, runtime.environ).lessons)
        return self._bank.lessons()[::-1]

    async def _load(self) -> None:
        try:
            self._shown = await asyncio.to_thread(self._read)
            title, advice, usable = ("No lessons yet", "bold $primary"), NO_LESSONS_HINT, True
        except OttoError as error:
            self._shown = []
            title, advice, usable = ("Lessons can't be read", "bold $error"), printable(str(error)), False
        self._empty.update(Content.assemble(title, "\n\n", (advice, "$foreground 68%")))
        self._frame.border_title = f"Lessons · {len(self._shown)}" if self._shown else "Lessons"
        self._list.display, self._empty.display = bool(self._shown), not self._shown
        place = self._list.highlighted or 0
        self._list.set_options(item for lesson in self._shown for item in (_drawn(lesson), None))
        if self._shown:
            self._list.highlighted = min(place, len(self._shown) - 1)
            self._list.focus()
        listed, writable = bool(self._shown), usable and self._bank.writable
        offered = {
            ("d", "delete"): listed and writable,
            ("e", "export"): listed,
            ("i", "import"): writable,
            ("escape", "close"): True,
            ("↑↓", "move"): listed,
        }
        self._hints.show(tuple(hint for hint, possible in offered.items() if possible))

    def _tell(self, text: str, color: str) -> None:
        self._notice.display = bool(text)
        self._notice.update(Content.styled(printable(text), color))
        self.call_after_refresh(self._list.scroll_to_highlight)

    @work
    async def _manage(self, job: Callable[[], Awaitable[str | None]]) -> None:
        try:
            done, color = await job(), "$success"
        except OttoError as error:
            done, color = str(error), "$error"
        if done:
            await self._load()
            self._tell(done, color)

    async def _delete(self) -> str | None:
        self._bank.require_writable()
        lesson = self._shown[self._list.highlighted or 0]
        choices = {"keep": "Keep it", "delete": "Delete it"}
        question = ChoiceDialog("Delete this lesson?", one_line(lesson_text(lesson), 160), choices)
        if await self.app.push_screen_wait(question) != "delete":
            return None
        await asyncio.to_thread(self._bank.delete, lesson.id)
        return "Deleted."

    async def _export(self) -> str | None:
        def save(file: Path) -> str:
            return export_message(self._bank.export_to(file), short_path(file, 200))

        return await self._with_file("export", "Name a file to save them in, as JSON.", save)

    async def _import(self) -> str | None:
        self._bank.require_writable()
        advice = "Name an exported file. Those that you already have are skipped."
        done = await self._with_file(
            "import", advice, lambda file: import_message(*self._bank.import_from(file))
        )
        if done:
            self._list.highlighted = None
        return done

    async def _with_file(self, verb: str, advice: str, job: Callable[[Path], str]) -> str | None:
        async def use(name: str) -> str:
            if not name.strip():
                raise ConfigError(f"Name a file, such as {_USUAL_FILE}.")
            folder = self._link.session.options.workspace or Path.home()
            return await asyncio.to_thread(job, folder / os.path.expanduser(name.strip()))  # noqa: PTH111

        return await self.app.push_screen_wait(TextInputDialog(verb, advice, _USUAL_FILE, use))


def _drawn(lesson: Lesson) -> Content:
    about = lesson_caption(lesson)
    return Content.assemble(lesson_text(lesson), (about and f"\n{about}", "$foreground 68%"))
