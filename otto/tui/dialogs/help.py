"""The `/help` dialog, and the table of keyboard shortcuts that it shows."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from otto import __version__
from otto.commands.command import Command
from otto.core.text import one_line
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.styles import named_styles

# Each key and what it does, under the heading of its group.
KEYS = {
    "Write": (
        ("Enter", "Send your message, or queue it during a turn"),
        ("Ctrl+S", "Steer: send it to the running turn now"),
        ("Esc", "Stop the turn, and keep what has arrived"),
        ("Esc Esc", "Edit an earlier message"),
        ("Ctrl+J", "New line (also Shift+Enter, or \\ then Enter)"),
        ("/ Ctrl+P", "Commands, which are listed below"),
        ("@", "Attach a file, folder or image"),
        ("!", "Run a shell command; the model sees its output"),
        ("↑ ↓", "Recall a queued or an earlier message"),
        ("Ctrl+R", "Search earlier messages"),
        ("Ctrl+_", "Undo typing"),
        ("Ctrl+V", "Paste an image"),
        ("Ctrl+X Ctrl+E", "Write in $EDITOR (also Alt+E)"),
    ),
    "Read": (
        ("PgUp PgDn", "Scroll; Ctrl+Home and Ctrl+End go to the ends"),
        ("Ctrl+O", "Unfold or fold a step (or click it)"),
        ("Alt+↑ ↓", "Choose which step Ctrl+O unfolds"),
        ("Alt+O", "Unfold everything"),
        ("Ctrl+F", "Search the transcript"),
        ("Ctrl+Y", "Copy the last answer (or drag over any text)"),
    ),
    "Proof": (
        ("Ctrl+L", 'Edit the criteria ("Done means") during a turn'),
        ("Alt+G", "Show the output of the checks that Otto ran"),
        ("Ctrl+G", "Show a receipt's steps ($EDITOR if you have typed)"),
        ("Alt+R", "Copy the receipt as Markdown"),
    ),
    "Otto": (
        ("Shift+Tab", "Change permissions: auto, plan, ask or full"),
        ("F2 F3 F4", "Setup; change the workspace; usage"),
        ("F5 Ctrl+N", "Browse sessions; start a new one"),
        ("Ctrl+T", "Switch between the dark and light themes"),
        ("Ctrl+Z", "Suspend; fg brings Otto back"),
        ("Ctrl+Q", "Quit (also Ctrl+D, or Ctrl+C twice)"),
    ),
}


class HelpDialog(Dialog[None]):
    """Lists the chat's keys, then its slash commands."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1,q,enter,question_mark", "close"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown,space", "page(1)", priority=True),
    ]
    DEFAULT_CSS = """
    HelpDialog {
        & .frame { width: 80; height: 36; }
        & VerticalScroll { height: 1fr; scrollbar-size-vertical: 1; }
    }
    """

    def __init__(self, commands: Sequence[Command]) -> None:
        super().__init__()
        self._commands = commands
        self._content = Static()

    def action_page(self, direction: int) -> None:
        """Scroll by a page. Textual's own paging would lose a second press within the same frame."""
        pane = self.query_one(VerticalScroll)
        pane.scroll_relative(y=direction * pane.size.height, animate=False, immediate=True)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._content.update(self._draw_tables()))

    def on_unmount(self) -> None:
        self.app.theme_changed_signal.unsubscribe(self)

    def compose(self) -> ComposeResult:
        self._content.update(self._draw_tables())
        with Vertical(classes="frame") as frame:
            frame.border_title = f"Otto {__version__}"
            yield VerticalScroll(self._content)
            yield KeyHints((("↑↓", "scroll"), ("pagedown", "more"), ("escape", "close")))

    def _draw_tables(self) -> Group:
        command_rows = [
            (one_line(f"/{command.name} {command.argument_hint}"), one_line(command.description))
            for command in self._commands
        ]
        styles = named_styles(self.app.theme_variables)
        parts: list[RenderableType] = []
        for group, rows in {**KEYS, "Commands": command_rows}.items():
            table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
            table.add_column(style=styles["key"], width=23 if rows is command_rows else 16, overflow="fold")
            for key, description in rows:
                table.add_row(Text(key), Text(description))
            parts += [Text(group, styles["heading"]), table]
        return Group(*parts)
