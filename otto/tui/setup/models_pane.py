"""The searchable table of models: the setup screen's Models pane, and the dialog for pinning a seat."""

import re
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
from otto.presentation.models import COLUMNS, ModelRow, filter_models, model_cells, unlisted_model_row
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.setup.pane import Hints, SetupPane, styled
from otto.tui.setup.state import SetupState
from otto.tui.text_field import TextField

_SHORT_HEADINGS = ("model", "ctx", "tools", "image", "think", "$ in", "$ out")
# The columns that a narrow screen keeps, as indexes into `COLUMNS`.
_NARROW_COLUMN_INDEXES = (0, 1, 2, 6)


def _with_typed_name_first(typed: str, rows: list[ModelRow]) -> list[ModelRow]:
    """Put the model that `typed` names in full at the top, above any whose names only contain it.

    If it isn't listed, it gets a row anyway. The exception is when there are rows but none has the typed
    endpoint, which suggests a typing mistake.
    """
    exact = [row for row in rows if row["model"].lower() == typed.lower()]
    others = [row for row in rows if row not in exact]
    if exact:
        return exact + others
    endpoint_prefix = typed.partition(":")[0].lower() + ":"
    if not rows or any(row["model"].startswith(endpoint_prefix) for row in rows):
        return [unlisted_model_row(typed), *others]
    return others


class ModelsPane(SetupPane):
    """The table of models. With `allow_unlisted`, a typed ENDPOINT:MODEL gets a row even if unlisted."""

    title = "Models"
    DEFAULT_CSS = """
    ModelsPane {
        & DataTable { height: 1fr; background: $background; scrollbar-size: 0 1; }
        & DataTable > .datatable--header { background: $background; color: $foreground 68%; }
    }
    """

    def __init__(self, state: SetupState, *, allow_unlisted: bool = False) -> None:
        super().__init__()
        self._state = state
        self._allow_unlisted = allow_unlisted
        self._all_rows: list[ModelRow] | None = None
        self._shown_rows: list[ModelRow] = []
        self._drawn_search = ""
        self.search = TextField("Search by name, or for tools, vision or reasoning")
        self._table: DataTable[object] = DataTable(cursor_type="row")
        self._table.can_focus = False
        self._count = Static()

    def compose(self) -> ComposeResult:
        yield from (self.search, self._table, self._count)

    @property
    def highlighted(self) -> str | None:
        self._draw_if_stale()
        return self._shown_rows[self._table.cursor_row]["model"] if self._shown_rows else None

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
        if self.search.value != self._drawn_search:
            self._draw()

    @work(exclusive=True)
    async def _load(self) -> None:
        try:
            self._all_rows = await self._state.models()
        except OttoError as error:
            self._count.update(styled(f"✗ {error}", "$error"))
        else:
            self._draw()

    def _draw(self) -> None:
        if self._all_rows is None:
            return
        # On a narrow screen, columns are dropped so that the names still fit.
        column_indexes = range(len(COLUMNS)) if self.size.width >= 74 else _NARROW_COLUMN_INDEXES
        all_headings = COLUMNS if self.size.width >= 90 else _SHORT_HEADINGS
        headings = [all_headings[index] for index in column_indexes]
        name_width = max(12, self.size.width - sum(max(len(heading), 5) + 2 for heading in headings[1:]) - 3)
        self._drawn_search = self.search.value
        self._shown_rows = filter_models(self._all_rows, self.search.value)
        typed = self.search.value.strip()
        if self._allow_unlisted and re.fullmatch(r"[^\s:]+:\S+", typed):
            self._shown_rows = _with_typed_name_first(typed, self._shown_rows)
        rows = [[model_cells(row, name_width)[index] for index in column_indexes] for row in self._shown_rows]
        self._table.clear(columns=True)
        # The widths are set here. Textual's table measures its columns only when it is idle, and it doesn't
        # redraw the cells that it drew before then.
        for heading, *column in zip(headings, *rows, strict=True):
            self._table.add_column(heading, width=max([len(heading), *(cell.cell_len for cell in column)]))
        self._table.add_rows(rows)
        count = f"{len(self._shown_rows):,} of {len(self._all_rows):,}."
        count += " ? means not published, and – means no known price."
        self._count.update(styled(count if self._all_rows else "No endpoint has listed a model yet."))


class PinDialog(Dialog[list[ModelRef]]):
    """Closes with the models to pin a seat to, in the order in which to try them."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("pageup", "step(-10)"),
        Binding("pagedown", "step(10)"),
        Binding("tab", "add"),
    ]
    DEFAULT_CSS = "PinDialog .frame { width: 110; height: 30; } PinDialog ModelsPane { height: 1fr; }"

    def __init__(self, state: SetupState, seat: str) -> None:
        super().__init__()
        self._seat = seat
        self._models = ModelsPane(state, allow_unlisted=True)
        self._chosen: list[ModelRef] = []
        self._chosen_text = Static(styled("You can type a model that isn't listed, as ENDPOINT:MODEL."))

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(f"Pin {self._seat}")
            yield from (self._models, self._chosen_text)
            yield KeyHints((("enter", "pin"), ("tab", "add to an ordered list"), ("escape", "cancel")))

    def on_mount(self) -> None:
        self._models.reload()

    def action_step(self, lines: int) -> None:
        self._models.move_highlight(lines)

    def action_add(self) -> None:
        """Add the highlighted model to the ordered list, or remove it if it is there."""
        model = self._current_model()
        if not model:
            return
        if model in self._chosen:
            self._chosen.remove(model)
        else:
            self._chosen.append(model)
        self._chosen_text.update(styled(" → ".join(map(str, self._chosen)), "$primary"))
        self._models.search.select_all()

    def on_input_submitted(self) -> None:
        if self._chosen:
            self.finish(self._chosen)
        elif model := self._current_model():
            self.finish([model])

    def _current_model(self) -> ModelRef | None:
        try:
            return ModelRef.parse(self._models.highlighted or self._models.search.value)
        except ValueError:
            return None
