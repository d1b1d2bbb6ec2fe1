"""The searchable table of models, as a pane and as the picker for a pin."""

import re
from collections import defaultdict
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import DataTable, Input, Static

from otto.core.errors import OttoError
from otto.core.messages import ModelRef
from otto.presentation.models import COLUMNS, ModelRow, filter_models, model_cells
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.setup.pane import Hints, SetupPane, styled
from otto.tui.setup.state import SetupState
from otto.tui.text_field import TextField

_SHORT_HEADINGS = ("model", "ctx", "tools", "sees", "think", "$ in", "$ out")
_NARROW_COLUMNS = (0, 1, 2, 6)


def _with_first(typed: str, rows: list[ModelRow]) -> list[ModelRow]:
    """A whole name means that model, listed or not, and never one whose name merely holds it."""
    exact = [row for row in rows if row["model"].lower() == typed.lower()]
    known_endpoint = not rows or any(
        row["model"].startswith(typed.partition(":")[0].lower() + ":") for row in rows
    )
    unlisted: list[ModelRow] = [defaultdict(lambda: None, model=typed)] if known_endpoint else []
    return (exact or unlisted) + [row for row in rows if row not in exact]


class ModelsPane(SetupPane):
    title = "Models"
    DEFAULT_CSS = """
    ModelsPane {
        & DataTable { height: 1fr; background: $background; scrollbar-size: 0 1; }
        & DataTable > .datatable--header { background: $background; color: $foreground 68%; }
    }
    """

    def __init__(self, desk: SetupState, *, pinning: bool = False) -> None:
        super().__init__()
        self._desk = desk
        self._pinning = pinning
        self._all: list[ModelRow] | None = None
        self._shown: list[ModelRow] = []
        self._drawn_for = ""
        self.search = TextField("Search by name, or for tools, vision or reasoning")
        self._table: DataTable[object] = DataTable(cursor_type="row")
        self._table.can_focus = False
        self._count = Static()

    def compose(self) -> ComposeResult:
        yield from (self.search, self._table, self._count)

    @property
    def highlighted(self) -> str | None:
        self._draw_if_stale()
        return self._shown[self._table.cursor_row]["model"] if self._shown else None

    def hints(self) -> Hints:
        return (("↑↓", "scroll"), ("tab", "next"), ("escape", "close"))

    def tab_stops(self) -> list[Widget]:
        return [self.search]

    def reload(self) -> None:
        self._load()

    def move_highlight(self, lines: int) -> None:
        self._table.move_cursor(row=max(0, self._table.cursor_row + lines))

    def on_resize(self) -> None:
        self._draw()

    @on(Input.Changed)
    def _draw_if_stale(self) -> None:
        if self.search.value != self._drawn_for:
            self._draw()

    @work(exclusive=True)
    async def _load(self) -> None:
        try:
            self._all = await self._desk.models()
        except OttoError as error:
            self._count.update(styled(f"✗ {error}", "$error"))
        else:
            self._draw()

    def _draw(self) -> None:
        if self._all is None:
            return
        # A narrow screen loses columns before it loses names.
        wanted = range(len(COLUMNS)) if self.size.width >= 74 else _NARROW_COLUMNS
        headings = [(COLUMNS if self.size.width >= 90 else _SHORT_HEADINGS)[column] for column in wanted]
        room = max(12, self.size.width - sum(max(len(heading), 5) + 2 for heading in headings[1:]) - 3)
        self._drawn_for = self.search.value
        self._shown = filter_models(self._all, self.search.value)
        typed = self.search.value.strip()
        if self._pinning and re.fullmatch(r"[^\s:]+:\S+", typed):
            self._shown = _with_first(typed, self._shown)
        rows = [[model_cells(row, room)[column] for column in wanted] for row in self._shown]
        self._table.clear(columns=True)
        # The table measures itself only when idle, and keeps any cell that it drew before that.
        for heading, *column in zip(headings, *rows, strict=True):
            self._table.add_column(heading, width=max([len(heading), *(cell.cell_len for cell in column)]))
        self._table.add_rows(rows)
        count = f"{len(self._shown):,} of {len(self._all):,}. ? is not published; – has no price."
        self._count.update(styled(count if self._all else "No endpoint has listed a model yet."))


class PinDialog(Dialog[list[ModelRef]]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("pageup", "step(-10)"),
        Binding("pagedown", "step(10)"),
        Binding("tab", "add"),
    ]
    DEFAULT_CSS = "PinDialog .frame { width: 110; height: 30; } PinDialog ModelsPane { height: 1fr; }"

    def __init__(self, desk: SetupState, seat: str) -> None:
        super().__init__()
        self._seat = seat
        self._models = ModelsPane(desk, pinning=True)
        self._chosen: list[ModelRef] = []
        self._order = Static(styled("One that isn't listed can be typed as ENDPOINT:MODEL."))

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(f"Pin {self._seat}")
            yield from (self._models, self._order)
            yield KeyHints((("enter", "pin"), ("tab", "add to an ordered list"), ("escape", "cancel")))

    def on_mount(self) -> None:
        self._models.reload()

    def action_step(self, lines: int) -> None:
        self._models.move_highlight(lines)

    def action_add(self) -> None:
        if model := self._current():
            self._chosen = (
                [m for m in self._chosen if m != model] if model in self._chosen else [*self._chosen, model]
            )
            self._order.update(styled(" → ".join(map(str, self._chosen)), "$primary"))
            self._models.search.select_all()

    def on_input_submitted(self) -> None:
        if chosen := self._chosen or list(filter(None, [self._current()])):
            self.finish(chosen)

    def _current(self) -> ModelRef | None:
        try:
            return ModelRef.parse(self._models.highlighted or self._models.search.value)
        except ValueError:
            return None
