"""The setup screen, for adding API keys and choosing models.

A new user usually pastes a key and presses Enter twice.
"""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Static

from otto.core.errors import NoModel, OttoError
from otto.tui.bar import Bar, KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog
from otto.tui.setup.keys_pane import KeysPane
from otto.tui.setup.models_pane import ModelsPane
from otto.tui.setup.pane import SetupPane, styled
from otto.tui.setup.seats_pane import SeatsPane
from otto.tui.setup.state import SetupState
from otto.tui.transcript.parts import Row

_TITLE = "◉ otto setup  "
_TAB_WIDTH = 10


class SetupTabs(Bar):
    """The top line: the screen's title and a tab for each pane."""

    DEFAULT_CSS = "SetupTabs { background: $surface; }"

    def __init__(self, setup: "SetupScreen") -> None:
        super().__init__()
        self._setup = setup

    def build_row(self, y: int, width: int) -> Row:
        tabs = []
        for pane in self._setup.panes:
            if pane.display:
                tabs.append((f"[{pane.title}]".center(_TAB_WIDTH), "key"))
            else:
                tabs.append((pane.title.center(_TAB_WIDTH), "muted"))
        return Row(((_TITLE, "heading"), *tabs))

    def on_click(self, event: events.Click) -> None:
        index = (event.x - self.gutter.left - len(_TITLE)) // _TAB_WIDTH
        if 0 <= index < len(self._setup.panes):
            self._setup.show_pane(self._setup.panes[index])


class SetupScreen(Dialog[None]):
    """The Keys, Seats and Models panes, one at a time. `problem` is the error that led here, if any."""

    AUTO_FOCUS = ""
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
        Binding("pageup", "step(-10)"),
        Binding("pagedown", "step(10)"),
        Binding("tab", "next(1)"),
        Binding("shift+tab", "next(-1)"),
    ]
    DEFAULT_CSS = """
    SetupScreen {
        align: left top;
        background: $background;
        & #body { height: 1fr; max-width: 120; padding: 0 2; }
        &.-tall #body { padding: 1 2 0 2; }
        &.-tall OptionList { margin: 1 0; }
        &.-short #invitation { display: none; }
        & > KeyHints { padding: 0 2; }
    }
    """

    def __init__(self, core: CoreClient, problem: OttoError | None) -> None:
        super().__init__()
        state = SetupState(core, self._reload)
        self.panes: tuple[SetupPane, ...] = (KeysPane(state), SeatsPane(state), ModelsPane(state))
        self._current_pane: SetupPane = self.panes[0]
        # Having no model yet is the normal state of a first run, so it isn't shown as an error.
        self._problem = None if isinstance(problem, NoModel) and not problem.problems else problem
        self._tabs = SetupTabs(self)
        self._hints = KeyHints()
        for pane in self.panes[1:]:
            pane.display = False

    def compose(self) -> ComposeResult:
        yield self._tabs
        problem = [Static(styled(f"✗ {self._problem}", "$error"))] if self._problem else []
        yield Vertical(*problem, *self.panes, id="body")
        yield self._hints

    def show_pane(self, pane: SetupPane, tab_stop: int = 0) -> None:
        """Switch to a pane, and focus the widget with the given index in its `tab_stops`."""
        self._current_pane = pane
        for other in self.panes:
            other.display = other is pane
        pane.reload()
        self.set_focus(pane.tab_stops()[tab_stop])
        self._tabs.refresh()
        self._show_hints()

    def action_step(self, lines: int) -> None:
        self._current_pane.move_highlight(lines)

    def action_next(self, direction: int) -> None:
        """Move the focus on (1) or back (-1). Past the end of a pane, go to the next pane."""
        stops = self._current_pane.tab_stops()
        index = (stops.index(self.focused) if self.focused in stops else 0) + direction
        if 0 <= index < len(stops):
            self.set_focus(stops[index])
        else:
            next_pane = self.panes[(self.panes.index(self._current_pane) + direction) % len(self.panes)]
            self.show_pane(next_pane, tab_stop=0 if direction > 0 else -1)

    def action_close(self) -> None:
        if not self._current_pane.cancel():
            self.finish(None)

    def on_keys_pane_connected(self) -> None:
        self.show_pane(self.panes[1])

    def on_seats_pane_accepted(self) -> None:
        self.finish(None)

    @on(SetupPane.Changed)
    def _show_hints(self) -> None:
        self._hints.show(self._current_pane.hints())

    def _reload(self) -> None:
        """Reload the Keys pane and the visible pane after a change. The others reload when next shown."""
        for pane in {self.panes[0], self._current_pane}:
            pane.reload()
