"""The setup screen's Seats pane, where the user sees and chooses the model for each seat.

A vendor is "unaccepted" if its key is in the environment, but the user hasn't agreed to let it see
conversations.
"""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import OptionList, Static

from otto.config.routes import SEATS
from otto.core.errors import OttoError
from otto.core.messages import ModelRef
from otto.core.text import one_line
from otto.presentation.routes import SeatRow
from otto.tui.setup.models_pane import PinDialog
from otto.tui.setup.pane import Hints, SetupPane, styled
from otto.tui.setup.state import SetupState


class SeatsPane(SetupPane, can_focus=True):
    """Shows the model that Otto proposes for each seat, and why. The user accepts that, or pins models."""

    title = "Seats"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept"),
        Binding("p", "pin"),
        Binding("u", "unpin"),
        Binding("x", "toggle_unaccepted"),
    ]
    DEFAULT_CSS = """
    SeatsPane {
        & OptionList { height: 1fr; max-height: 9; }
        & Static { height: auto; }
    }
    """

    class Accepted(Message):
        """The user accepted the proposal."""

    def __init__(self, state: SetupState) -> None:
        super().__init__()
        self._state = state
        self._rows: list[SeatRow] = []
        # Whether to use the unaccepted vendors. It is None until the user chooses.
        self._include_unaccepted: bool | None = None
        # The unaccepted vendors, if the proposal on screen uses them.
        self._proposed_vendors: list[str] = []
        self._list = OptionList()
        self._list.can_focus = False
        self._detail = Static()
        self._note = Static()

    def compose(self) -> ComposeResult:
        yield Static("Each kind of work has a seat. Otto picks its model, unless you pin one.")
        yield from (self._list, self._detail, self._note)

    def hints(self) -> Hints:
        return (
            ("enter", "accept and chat"),
            ("p", "pin"),
            ("u", "unpin"),
            ("escape", "close"),
            ("tab", "next"),
        )

    def tab_stops(self) -> list[Widget]:
        return [self]

    def reload(self) -> None:
        self._load()

    def move_highlight(self, lines: int) -> None:
        self._list.highlighted = min(max(0, (self._list.highlighted or 0) + lines), len(self._rows) - 1)

    def on_resize(self) -> None:
        self._draw()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index >= len(self._rows):
            return
        row = self._rows[event.option_index]
        fallbacks = [other["model"] for other in row["chain"] if other["model"] != row["model"]]
        fallback_note = f" If it fails: {', '.join(fallbacks)}." if fallbacks else ""
        self._detail.update(styled(f"{row['seat']}: {row['why'].rstrip('.')}.{fallback_note}"))

    def action_toggle_unaccepted(self) -> None:
        self._include_unaccepted = not self._proposed_vendors
        self._load()

    @work(group="change")
    async def action_accept(self) -> None:
        try:
            # Only what was on screen is accepted, even if the test of another endpoint has just finished.
            await self._state.accept(self._proposed_vendors)
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))
        else:
            self.post_message(self.Accepted())

    def action_pin(self) -> None:
        def pin_chosen(models: list[ModelRef] | None) -> None:
            if models:
                self._pin(models)

        if self.screen.is_active:
            self.app.push_screen(PinDialog(self._state, SEATS[self._list.highlighted or 0]), pin_chosen)

    def action_unpin(self) -> None:
        self._pin([])

    @work(group="change")
    async def _pin(self, models: list[ModelRef]) -> None:
        try:
            await self._state.pin(SEATS[self._list.highlighted or 0], models)
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))

    @work(exclusive=True)
    async def _load(self) -> None:
        unaccepted = self._state.unaccepted_vendors
        include = self._include_unaccepted
        if include is None:
            include = self._state.should_propose_unaccepted
        proposed_vendors = unaccepted if include else []
        try:
            self._rows = await self._state.proposed_seats(proposed_vendors)
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))
            return
        self._proposed_vendors = proposed_vendors
        names = " and ".join(unaccepted)
        note = ""
        if proposed_vendors:
            note = f"! Accepting lets {names} (a key in your environment) see conversations."
            note += " Press x to leave it out."
        elif unaccepted:
            note = f"The key in your environment for {names} is not used. Press x to use it."
        self._note.update(styled(note, "$warning"))
        self._draw()

    def _draw(self) -> None:
        highlighted = self._list.highlighted or 0
        longest_name = max((len(row["model"] or "") for row in self._rows), default=0)
        name_width = min(longest_name, max(20, self.size.width - 24))
        self._list.set_options(_seat_line(row, name_width) for row in self._rows)
        self._list.highlighted = highlighted


def _seat_line(row: SeatRow, name_width: int) -> Content:
    name = one_line(row["model"] or "empty", name_width).ljust(name_width)
    why = row["why"]
    if row["source"] == "pin" and len(row["chain"]) > 1:
        why += f", then {len(row['chain']) - 1} more"
    seat = (f" {row['seat']:<14}", "bold")
    return Content.assemble(seat, name if row["model"] else styled(name), styled(f"  {why}"))
