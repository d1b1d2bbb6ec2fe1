"""Keys in the message box that act on the menu, the queue, the clipboard or the user's editor."""

from otto.core.errors import OttoError
from otto.tui.chat.completion import ComposerCompleter
from otto.tui.chat.layout import ChatLayout
from otto.tui.chat.turn_controller import TurnQueueController


class ComposerKeys:
    """Handles the special keys of the composer. It is given each key before the composer is."""

    def __init__(self, widgets: ChatLayout, completer: ComposerCompleter, turns: TurnQueueController) -> None:
        self._widgets = widgets
        self._composer = widgets.composer
        self._completer = completer
        self._turns = turns
        self._last_key_was_ctrl_x = False

    async def handle_key(self, key: str) -> bool:
        """Act on a key if it is not for the composer itself, and say whether it was used."""
        composer = self._composer
        follows_ctrl_x = self._last_key_was_ctrl_x
        # With text selected, Ctrl+X cuts it. Otherwise it is the first key of Ctrl+X Ctrl+E, and must not
        # reach Textual, which would cut the whole line.
        self._last_key_was_ctrl_x = key == "ctrl+x" and not composer.selected_text
        if self._last_key_was_ctrl_x:
            return True
        is_empty = not (composer.text or composer.is_searching)
        if key == "alt+e" or (follows_ctrl_x and key == "ctrl+e"):
            self.open_editor()
        elif key == "question_mark" and is_empty and self._widgets.screen.is_active:
            self._turns.run_command("help")
        elif key in ("ctrl+v", "alt+v"):
            # Later keys wait for this, so that Enter can't send the message without the image.
            await self._paste_from_clipboard()
        else:
            return await self._completer.handle_key(key) or self._move_through_queue(key)
        return True

    def open_editor(self) -> None:
        from otto.tui.chat.external_editor import edit_text

        composer = self._composer
        composer.end_search()
        if not self._turns.core:
            self._widgets.status.flash("Otto is still starting")
            return
        try:
            text = edit_text(self._widgets.screen.app, composer.message, self._turns.core.runtime.environ)
        except OttoError as error:
            self._widgets.show_error(str(error))
            return
        if text != composer.message:
            composer.replace_message(text)

    async def _paste_from_clipboard(self) -> None:
        from otto.tui.chat.clipboard import read_clipboard

        try:
            content = await read_clipboard()
        except OttoError as error:
            # Text that was copied inside Otto can be pasted even where there is no native clipboard.
            if copied_in_otto := self._widgets.screen.app.clipboard:
                self._composer.insert_text(copied_in_otto)
            else:
                self._widgets.show_warning(str(error))
            return
        if content.image_size:
            self._composer.insert_image(content.text, content.image_size)
        else:
            self._composer.insert_text(content.text)

    def _move_through_queue(self, key: str) -> bool:
        """Let ↑ and ↓ bring each queued message into the composer. Each keeps its position and its edits."""
        queue = self._widgets.queue
        composer = self._composer
        index = queue.editing_index
        if index is None:
            if key != "up" or composer.text or not queue.messages:
                return False
            self._edit_queued(len(queue.messages) - 1)
        elif key == "up" and composer.navigator.is_first_wrapped_line(composer.cursor_location):
            if index > 0:
                self._edit_queued(index - 1)
        elif key == "down" and composer.navigator.is_last_wrapped_line(composer.cursor_location):
            if index == len(queue.messages):
                composer.submit()
            else:
                # An emptied message is dropped, so the next one moves up into its position.
                self._edit_queued(index + 1 if composer.message else index)
        else:
            return False
        return True

    def _edit_queued(self, index: int) -> None:
        self._widgets.queue.end_edit(self._composer.message)
        self._composer.replace_message(self._widgets.queue.begin_edit(index))
