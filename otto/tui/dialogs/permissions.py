"""What Otto may do unasked: the mode, what confines commands, and the saved rules."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from otto.config.saved_rules import SavedRule
from otto.core.errors import OttoError
from otto.core.options import PERMISSIONS
from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog

_NO_RULES = "No saved rules. Answer “always” to a question, or use `otto permissions`."
_PORTS_SHOWN = 6


class PermissionsDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close"), Binding("d,delete", "remove")]
    DEFAULT_CSS = """
    PermissionsDialog {
        & .frame OptionList, & .frame OptionList:focus { max-height: 50vh; }
        & #walls { margin: 1 0; max-height: 30vh; }
    }
    """

    def __init__(self, link: CoreClient) -> None:
        super().__init__()
        self._link = link
        self._rules: list[SavedRule] = []
        self._list, self._walls, self._hints = OptionList(), Static(id="walls", classes="muted"), KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Permissions"
            yield from (self._list, self._walls, self._hints)

    async def on_mount(self) -> None:
        await self._load()

    @property
    def _rule(self) -> SavedRule | None:
        at = (self._list.highlighted or 0) - len(PERMISSIONS) - 1
        return self._rules[at] if at >= 0 else None

    async def _load(self, trouble: str = "") -> None:
        link, session = self._link, self._link.session
        try:
            self._rules = await link.call(session.permissions.saved_rules)
        except OttoError as error:
            self._rules, trouble = [], str(error)
        mode, lines = await link.call(lambda: (session.permission_mode, list(self._about())))
        place = self._list.highlighted
        modes = [
            Option(Content(f"{'●' if name == mode else ' '} {name:<6}{does}"))
            for name, does in PERMISSIONS.items()
        ]
        heading = Content("Saved rules" if self._rules else _NO_RULES)
        rules = [
            Option(Content(f"  {rule.kind:<8}{one_line(str(rule).removeprefix(rule.kind), 300)}"))
            for rule in self._rules
        ]
        self._list.set_options([*modes, None, Option(heading, disabled=True), *rules])
        last = len(modes) + len(rules) - (not rules)
        self._list.highlighted = list(PERMISSIONS).index(mode) if place is None else min(place, last)
        self._walls.update(Content(printable(trouble or "\n".join(lines))))

    def _about(self) -> Iterator[str]:
        session = self._link.session
        walls = session.confinement()
        if walls.name == "container":
            yield f"Commands run in the container {session.options.container}. Undo doesn't cover it."
        else:
            yield f"Sandbox: {walls.name}." + " auto asks before commands." * (not walls.confine)
        yield from walls.gaps
        if ports := sorted(session.served_ports().values())[:_PORTS_SHOWN]:
            yield "Serving " + ", ".join(f"http://localhost:{port}" for port in ports)

    def on_option_list_option_highlighted(self) -> None:
        action = ("d", "remove the rule") if self._rule else ("enter", "use this mode")
        self._hints.show((("↑↓", "move"), action, ("escape", "close")))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(PERMISSIONS):
            self._link.set_permissions(list(PERMISSIONS)[event.option_index])
            self.finish(None)

    async def action_remove(self) -> None:
        if rule := self._rule:
            try:
                await self._link.call(lambda: self._link.session.permissions.remove_rules([rule]))
            except OttoError as error:
                await self._load(str(error))
            else:
                await self._load()
