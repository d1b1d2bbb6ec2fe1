"""The real app, headless, driven by keys and read as text.

Input and waits return on a settled screen, so what the screen does by itself can be asserted at once.
What comes from the core, a worker or a timer needs a wait for that very thing.
"""

import asyncio
import time
import traceback
from contextlib import asynccontextmanager

from textual import events
from textual._context import message_hook
from textual.keys import _character_to_key, key_to_character

from otto.tui import app as app_module
from otto.tui.app import OttoApp
from otto.tui.dialogs import approval
from tests.support.waiting import TIMEOUT_SECONDS

# A test answers a question as soon as it is drawn, faster than a user could.
approval.IGNORE_KEYS_SECONDS = 0
app_module.REPEATED_ENTER_SECONDS = 0


class ChatDriver:
    """Types into a running app, and waits for what its screen shows."""

    expects_bugs = False
    # If set, a wait makes one pass through every queue. Under load, a spinner can prevent settling.
    skips_settling = False

    def __init__(self, app, pilot, handled):
        self.app = app
        self.pilot = pilot
        self.chat = app.chat
        self._handled = handled
        # Around clicks and resizes, the pilot waits until the process uses no CPU. A starved process looks
        # the same, so wait for the messages instead.
        pilot.pause = self.settle

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    def find(self, text):
        return next((line.index(text), y) for y, line in enumerate(self.lines) if text in line)

    async def settle(self, delay=0):
        """Wait until every message is handled, with all that it led to, and the result is drawn."""
        await asyncio.sleep(delay)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.app.is_running and not self.app.failure and not await self._is_quiet(deadline):
            if self.skips_settling:
                return

    async def _is_quiet(self, deadline):
        """Send a marker through every queue. True if nothing else was handled meanwhile."""
        app, before = self.app, self._handled.count
        nodes = [app, *(node for screen in app.screen_stack for node in screen.walk_children(with_self=True))]
        waiting = set()
        waiting.update(node for node in nodes if node.call_later(_note_marker_handled, waiting, node))
        if app.core:
            await app.core.call(lambda: None)
        while True:
            assert time.monotonic() < deadline, f"The screen never settled. It shows:\n{self.text}"
            await asyncio.sleep(0.001)
            if app.failure or not app.is_running:
                return False
            if not any(node.is_running for node in waiting):
                break
        if self._handled.count != before or any(n.message_queue_size for n in nodes if n.is_running):
            return False
        if app._resize_timer:
            return False
        screen = app.screen
        due = (
            screen._layout_required or screen._repaint_required or screen._dirty_widgets or screen._callbacks
        )
        screen._on_timer_update()
        return not due

    async def until(self, condition):
        """Wait for a condition. Reading a screen draws it and fills caches, so it must settle first."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            await self.settle()
            assert not self.app.failure, "".join(traceback.format_exception(self.app.failure))
            self.raise_any_bug()
            if condition():
                return
            assert time.monotonic() < deadline, f"Timed out. The screen shows:\n{self.text}"
            await asyncio.sleep(0.01)

    def raise_any_bug(self):
        """The app goes on after a bug, but a test must not."""
        if self.app.errors.latest_bug and not self.expects_bugs:
            raise self.app.errors.latest_bug

    async def expect(self, text):
        await self.until(lambda: text in self.text)

    async def expect_no(self, text):
        await self.until(lambda: text not in self.text)

    async def idle(self):
        """Wait until nothing runs. The screen shows an answer, or closes a dialog, a moment before that."""
        app, chat = self.app, self.chat

        def finishing():
            return app.screen is chat and any(w.group == "command" and not w.is_finished for w in app.workers)

        await self.until(
            lambda: (
                chat.turns.is_attached
                and not (chat.turns.is_busy or chat.widgets.queue.messages or finishing())
            )
        )

    async def press(self, *keys):
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else key_to_character(key)))
            await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def say(self, text):
        await self.paste(text)
        await self.press("enter")


def _note_marker_handled(waiting, node):
    waiting.discard(node)


class _MessageCounter:
    """Counts the messages that the app handles, apart from the driver's own markers."""

    count = 0

    def __call__(self, message):
        self.count += getattr(getattr(message, "callback", None), "func", None) is not _note_marker_handled


@asynccontextmanager
async def open_chat(world, size=(100, 30), setup=False, **options):
    app = OttoApp(
        world.options(attended=True, **options), {"OTTO_RETRY_SECONDS": "0"} | world.env, setup=setup
    )
    # Set here too, for screens that a test pushes itself.
    message_hook.set(handled := _MessageCounter())
    closing = False
    try:
        async with app.run_test(size=size, message_hook=handled) as pilot:
            driver = ChatDriver(app, pilot, handled)
            await driver.until(lambda: app.chat.turns.is_attached or app.screen is not app.chat)
            yield driver
            driver.raise_any_bug()
            # As a real exit does before it takes the screens apart.
            app.workers.cancel_all()
            closing = True
    except asyncio.CancelledError:
        # Textual's own exit ignores a widget's task that was cancelled as it was removed.
        if not closing or asyncio.current_task().cancelling():
            raise
    finally:
        app.shut_down()
