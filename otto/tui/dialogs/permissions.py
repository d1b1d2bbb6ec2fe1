"""The `/permissions` dialog, for changing the permission mode and removing saved rules."""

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

_NO_RULES = "No saved rules. To add one, answer “always” when Otto asks to run something."
_MAX_PORTS_SHOWN = 6


class PermissionsDialog(Dialog[None]):
    """One list of the permission modes and the saved rules, with a description of the sandbox below it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close"), Binding("d,delete", "remove")]
    DEFAULT_CSS = """
    PermissionsDialog {
        & .frame OptionList, & .frame OptionList:focus { max-height: 50vh; }
        & #sandbox { margin: 1 0; max-height: 30vh; }
    }
    """

    def __init__(self, core: CoreClient) -> None:
        super().__init__()
        self._core = core
        self._rules: list[SavedRule] = []
        self._list = OptionList()
        self._sandbox_text = Static(id="sandbox", classes="muted")
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Permissions"
            yield from (self._list, self._sandbox_text, self._hints)

    async def on_mount(self) -> None:
        await self._load()

    @property
    def _highlighted_rule(self) -> SavedRule | None:
        # The modes and one heading come before the rules.
        index = (self._list.highlighted or 0) - len(PERMISSIONS) - 1
        return self._rules[index] if index >= 0 else None

    async def _load(self, error_text: str = "") -> None:
        core = self._core
        session = core.session
        try:
            self._rules = await core.call(session.permissions.saved_rules)
        except OttoError as error:
            self._rules = []
            error_text = str(error)
        mode, lines = await core.call(lambda: (session.permission_mode, list(self._describe_sandbox())))
        highlighted = self._list.highlighted
        modes = [
            Option(Content(f"{'●' if name == mode else ' '} {name:<6}{description}"))
            for name, description in PERMISSIONS.items()
        ]
        heading = Content("Saved rules" if self._rules else _NO_RULES)
        rules = [
            Option(Content(f"  {rule.kind:<8}{one_line(str(rule).removeprefix(rule.kind), 300)}"))
            for rule in self._rules
        ]
        self._list.set_options([*modes, None, Option(heading, disabled=True), *rules])
        if highlighted is None:
            self._list.highlighted = list(PERMISSIONS).index(mode)
        else:
            # The heading can't be highlighted. So if there are no rules, the highlight stops at the last
            # mode.
            last_index = len(modes) + len(rules) if rules else len(modes) - 1
            self._list.highlighted = min(highlighted, last_index)
        self._sandbox_text.update(Content(printable(error_text or "\n".join(lines))))

    def _describe_sandbox(self) -> Iterator[str]:
        session = self._core.session
        confinement = session.confinement()
        if confinement.name == "container":
            yield f"Commands run in the container {session.options.container}. Undo doesn't cover it."
        elif confinement.confine:
            yield f"Sandbox: {confinement.name}."
        else:
            yield f"Sandbox: {confinement.name}. Without one, auto mode asks before running a command."
        yield from confinement.gaps
        if ports := sorted(session.served_ports().values())[:_MAX_PORTS_SHOWN]:
            yield "Serving " + ", ".join(f"http://localhost:{port}" for port in ports)

    def on_option_list_option_highlighted(self) -> None:
        action = ("d", "remove the rule") if self._highlighted_rule else ("enter", "use this mode")
        self._hints.show((("↑↓", "move"), action, ("escape", "close")))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(PERMISSIONS):
            self._core.set_permissions(list(PERMISSIONS)[event.option_index])
            self.finish(None)

    async def action_remove(self) -> None:
        if rule := self._highlighted_rule:
            try:
                await self._core.call(lambda: self._core.session.permissions.remove_rules([rule]))
            except OttoError as error:
                await self._load(str(error))
            else:
                await self._load()
