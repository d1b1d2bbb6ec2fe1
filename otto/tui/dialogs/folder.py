"""The dialog for choosing a workspace folder."""

import asyncio
import os
from pathlib import Path

from textual import events, work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog, is_still_listed
from otto.tui.labels import short_path
from otto.tui.text_field import TextField

# The list shows at most this many subfolders.
MAX_FOLDERS = 2000

_HINTS = (("enter", "use"), ("↑↓", "browse"), ("→", "open"), ("←", "parent"), ("escape", "cancel"))


class FolderDialog(Dialog[Path]):
    """A path field above a list of folders.

    It closes with the folder that the user typed or browsed to. Browsing never changes the typed text.
    """

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    FolderDialog {
        & .frame { height: 22; }
        & OptionList, & OptionList:focus { height: 1fr; }
        & #where { height: 1; color: $primary; }
        & #problem { color: $error; }
    }
    """

    def __init__(self, start: Path | None, problem: str = "") -> None:
        super().__init__()
        self._start = start or Path.home()
        self._browsed_folder = self._start
        # The folder on each row of the list. The first is the browsed folder itself.
        self._folders: list[Path] = []
        self._path_field = TextField("Type a path, or press ↓ to browse")
        self._list = OptionList()
        self._location = Static(id="where")
        self._problem = Static(Content(printable(problem)), id="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Workspace"
            yield from (self._path_field, self._problem, self._location, self._list, KeyHints(_HINTS))

    def on_mount(self) -> None:
        self._browse(self._start)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._problem.update("")
        path = self._typed_path()
        if _is_folder(path):
            self._browse(path)
        elif _is_folder(path.parent):
            self._browse(path.parent, path.name)

    def on_input_submitted(self) -> None:
        self._choose(self._typed_path())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if is_still_listed(event):
            self._choose(self._folders[event.option_index])

    def on_key(self, event: events.Key) -> None:
        highlighted = self._list.highlighted or 0
        if self.focused is self._path_field and event.key == "down":
            self.set_focus(self._list)
        elif self.focused is not self._list:
            return
        elif event.key == "right" and self._folders:
            self._browse(self._folders[highlighted])
        elif event.key in ("left", "backspace"):
            self._browse(self._browsed_folder.parent, coming_from=self._browsed_folder)
        elif event.key == "up" and highlighted == 0:
            self.set_focus(self._path_field)
        elif event.is_printable and event.character:
            self.set_focus(self._path_field)
            self._path_field.insert_text_at_cursor(event.character)
        else:
            return
        event.prevent_default().stop()

    @work(exclusive=True)
    async def _browse(self, folder: Path, prefix: str = "", coming_from: Path | None = None) -> None:
        """List the subfolders whose names start with `prefix`, and highlight `coming_from` among them."""
        try:
            children = await asyncio.to_thread(_subfolders, folder, prefix)
        except OSError as error:
            self._problem.update(Content(f"Can't open {one_line(str(folder))}: {error.strerror}."))
            return
        self._browsed_folder = folder
        self._folders = [folder, *children[:MAX_FOLDERS]]
        limit_note = f"  (the first {MAX_FOLDERS:,}; type to narrow)" if len(children) > MAX_FOLDERS else ""
        self._location.update(Content(short_path(folder, 70 - len(limit_note)) + limit_note))
        names = [" · this folder", *(f" ▸ {one_line(child.name)}" for child in self._folders[1:])]
        self._list.set_options(map(Content, names))
        self._list.highlighted = self._folders.index(coming_from) if coming_from in self._folders else 0

    def _typed_path(self) -> Path:
        text = self._path_field.value.strip().strip("'\"")
        # Path.expanduser would raise for an unknown ~user.
        return Path(os.path.normpath(self._start / os.path.expanduser(text)))  # noqa: PTH111

    def _choose(self, folder: Path) -> None:
        if _is_folder(folder):
            self.finish(folder.resolve())
        else:
            self._problem.update(
                Content(f"That is not a folder. Check the spelling: {one_line(str(folder), 120)}")
            )


def _is_folder(path: Path) -> bool:
    # Path.is_dir would raise for a name that is too long.
    return os.path.isdir(path)  # noqa: PTH112


def _subfolders(folder: Path, prefix: str) -> list[Path]:
    """The subfolders whose names start with `prefix`, sorted, with hidden ones last."""
    prefix = prefix.lower()
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().startswith(prefix) and entry.is_dir()]
    return [folder / name for name in sorted(names, key=lambda name: (name.startswith("."), name.lower()))]
