"""The composer's keys that reach outside it: the menu, the queue, the clipboard and the editor."""

from typing import TYPE_CHECKING, cast

from otto.core.errors import OttoError
from otto.tui.chat.completion import ComposerCompleter
from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.tui.app import OttoApp


class ComposerKeys:
    def __init__(self, page: ChatLayout, completer: ComposerCompleter) -> None:
        self._page, self._completer = page, completer
        self._after_ctrl_x = False

    async def takes(self, key: str) -> bool:
        composer = self._page.composer
        # With nothing selected, Textual's Ctrl+X would cut the line.
        chord, self._after_ctrl_x = self._after_ctrl_x, key == "ctrl+x" and not composer.selected_text
        if key == "alt+e" or (chord and key == "ctrl+e"):
            self.open_editor()
        elif key == "question_mark" and self._page.is_active and not (composer.text or composer.is_searching):
            await self._page.run_action("command('help')")
        elif key in ("ctrl+v", "alt+v"):
            await self._paste()
        else:
            return self._after_ctrl_x or await self._completer.takes(key) or self._walk_queue(key)
        return True

    def open_editor(self) -> None:
        from otto.tui.chat.external_editor import edited

        page = self._page
        app, composer = cast("OttoApp", page.app), page.composer
        composer.end_search()
        if not app.core:
            page.status.flash("Otto is still starting")
            return
        try:
            text = edited(app, composer.message, app.core.runtime.environ)
        except OttoError as error:
            page.tell(str(error))
        else:
            if text != composer.message:
                composer.replace_message(text)

    async def _paste(self) -> None:
        """The keys that follow wait for it, so that Enter can't overtake the image."""
        from otto.tui.chat.clipboard import read_clipboard

        page = self._page
        try:
            clip = await read_clipboard()
        except OttoError as error:
            if page.app.clipboard:
                page.composer.insert_text(page.app.clipboard)
            else:
                page.tell(str(error), "!", "warning")
        else:
            if clip.size:
                page.composer.add_image(clip.text, clip.size)
            else:
                page.composer.insert_text(clip.text)

    def _walk_queue(self, key: str) -> bool:
        """↑ and ↓ go through the queued messages, each keeping its place and its changes."""
        queue, composer = self._page.queue, self._page.composer
        at, lines, cursor = queue.editing, composer.navigator, composer.cursor_location
        if at is None:
            if key != "up" or composer.text or not queue.messages:
                return False
            place = len(queue.messages) - 1
        elif key == "up" and lines.is_first_wrapped_line(cursor):
            if at == 0:
                return True
            place = at - 1
        elif key == "down" and lines.is_last_wrapped_line(cursor):
            place = at + bool(composer.message)
            if at == len(queue.messages):
                composer.submit()
                return True
        else:
            return False
        queue.give_back(composer.message)
        composer.replace_message(queue.lend(place))
        return True
