"""The Seats pane: a proposal with a reason for each seat, to accept or to pin over."""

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
    title = "Seats"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept"),
        Binding("p", "pin"),
        Binding("u", "unpin"),
        Binding("x", "toggle_strangers"),
    ]
    DEFAULT_CSS = """
    SeatsPane {
        & OptionList { height: 1fr; max-height: 9; }
        & Static { height: auto; }
    }
    """

    class Accepted(Message):
        pass

    def __init__(self, desk: SetupState) -> None:
        super().__init__()
        self._desk = desk
        self._rows: list[SeatRow] = []
        self._with_strangers: bool | None = None
        self._proposed: list[str] = []
        self._list = OptionList()
        self._list.can_focus = False
        self._detail, self._note = Static(), Static()

    def compose(self) -> ComposeResult:
        yield Static("Each kind of work has a seat. Accepting pins nothing.")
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
        others = [link["model"] for link in row["chain"] if link["model"] != row["model"]]
        then = f" If it fails: {', '.join(others)}." if others else ""
        self._detail.update(styled(f"{row['seat']}: {row['why'].rstrip('.')}.{then}"))

    def action_toggle_strangers(self) -> None:
        self._with_strangers = not self._proposed
        self._load()

    @work(group="change")
    async def action_accept(self) -> None:
        try:
            # Only what was on screen is accepted, even if another check has just finished.
            await self._desk.accept(self._proposed)
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))
        else:
            self.post_message(self.Accepted())

    def action_pin(self) -> None:
        def chosen(models: list[ModelRef] | None) -> None:
            if models:
                self._pin(models)

        if self.screen.is_active:
            self.app.push_screen(PinDialog(self._desk, SEATS[self._list.highlighted or 0]), chosen)

    def action_unpin(self) -> None:
        self._pin([])

    @work(group="change")
    async def _pin(self, models: list[ModelRef]) -> None:
        try:
            await self._desk.pin(SEATS[self._list.highlighted or 0], models)
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))

    @work(exclusive=True)
    async def _load(self) -> None:
        strangers = self._desk.unaccepted_vendors
        wanted = (
            self._desk.should_propose_unaccepted if self._with_strangers is None else self._with_strangers
        )
        try:
            self._rows = await self._desk.proposed_seats(strangers if wanted else [])
        except OttoError as error:
            self._note.update(styled(f"✗ {error}", "$error"))
            return
        self._proposed, names = strangers if wanted else [], " and ".join(strangers)
        if self._proposed:
            note = f"! Accepting lets {names} (a key in your environment) see conversations. x leaves it out."
        else:
            note = f"The key in your environment for {names} is not used. x adds it." if strangers else ""
        self._note.update(styled(note, "$warning"))
        self._draw()

    def _draw(self) -> None:
        highlighted = self._list.highlighted or 0
        room = min(
            max((len(row["model"] or "") for row in self._rows), default=0), max(20, self.size.width - 24)
        )
        lines = []
        for row in self._rows:
            model = f"{one_line(row['model'] or 'empty', room):<{room}}"
            why = row["why"] + (
                f", then {len(row['chain']) - 1} more" if row["source"] == "pin" and row["chain"][1:] else ""
            )
            lines.append(
                Content.assemble(
                    (f" {row['seat']:<14}", "bold"),
                    model if row["model"] else styled(model),
                    styled(f"  {why}"),
                )
            )
        self._list.set_options(lines)
        self._list.highlighted = highlighted
