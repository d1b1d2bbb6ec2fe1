"""The commands that set something: to their argument, or else to what is picked from a list."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from otto.commands import session_actions
from otto.core.errors import ConfigError
from otto.core.modes import MODES
from otto.core.options import PERMISSIONS
from otto.core.text import one_line
from otto.tui.chat import permission_mode
from otto.tui.dialogs.choice import ChoiceDialog
from otto.tui.errands.base import Base

if TYPE_CHECKING:
    from otto.tui.app import OttoApp


class Settings(Base):
    async def choices(self, command: str) -> Mapping[str, str]:
        """What a command's argument can be, each with a description."""
        match command:
            case "model":
                models = await self._link.submit(session_actions.list_models(self._link.session))
                return {**dict.fromkeys(models, ""), session_actions.AUTO: "let Otto choose"}
            case "effort":
                return dict.fromkeys(session_actions.EFFORTS, "") | {
                    session_actions.AUTO: "what each seat asks for"
                }
            case "mode":
                return {name: mode.description for name, mode in MODES.items()}
            case "permissions":
                return {str(name): does for name, does in PERMISSIONS.items()}
            case "theme":
                themes = sorted(self._app.available_themes.items(), key=lambda t: ("otto" not in t[0], t[0]))
                return {name: "dark" if theme.dark else "light" for name, theme in themes}
        return {}

    async def model(self, name: str) -> None:
        from otto.tui.dialogs.picker import PickerDialog

        link, chat = self._link, self._chat
        if not name:
            dialog = PickerDialog(
                "Model for this session", self.choices("model"), chat.status.model, allow_unlisted=True
            )
            name = await self._ask(dialog) or ""
        if name:
            self._say(await self._slowly(session_actions.use_model(link.session, name), "Listing models…"))
            chat.describe(await link.about())

    async def effort(self, level: str) -> None:
        session = self._link.session
        about = "How hard the model thinks, in this session. More is slower and costs more."
        if level := level or await self._pick(
            "effort", about, session.options.effort or session_actions.AUTO
        ):
            self._say(await self._link.call(lambda: session_actions.use_effort(session, level)))

    async def mode(self, name: str) -> None:
        link, chat = self._link, self._chat
        about = "How Otto works, and on which model. It doesn't change what Otto may do."
        if name := name.lower() or await self._pick("mode", about, chat.header.mode):
            await link.call(lambda: link.session.set_mode(name, chat.inbox.put))
            chat.header.set_mode(name)
            chat.status.flash(f"{name}: {MODES[name].description}")

    async def permissions(self, name: str) -> None:
        from otto.tui.dialogs.permissions import PermissionsDialog

        if not name:
            await self._ask(PermissionsDialog(self._link))
        elif mode := next((mode for mode in PERMISSIONS if mode == name.lower()), None):
            permission_mode.set_permissions(self._chat, self._link, mode)
        else:
            known = ", ".join(PERMISSIONS)
            raise ConfigError(
                f"There is no permission mode named '{one_line(name, 40)}'. Use one of: {known}."
            )
        self._chat.describe(await self._link.about())

    async def theme(self, name: str) -> None:
        from otto.tui.dialogs.picker import PickerDialog

        app, before = cast("OttoApp", self._app), self._app.theme

        def try_on(theme: str) -> None:
            app.theme = theme

        if not name:
            name = (
                await self._ask(PickerDialog("Theme", self.choices("theme"), before, on_highlight=try_on))
                or ""
            )
        if name:
            app.use_theme(name)
        else:
            try_on(before)

    async def _pick(self, command: str, about: str, current: str) -> str:
        choices = await self.choices(command)
        labels = {name: f"{'●' if name == current else ' '} {name:<10} {choices[name]}" for name in choices}
        return await self._ask(ChoiceDialog(command.capitalize(), about, labels, current)) or ""
