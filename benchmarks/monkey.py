"""Sends the chat random keys, clicks, pastes and resizes, to find crashes: `python -m benchmarks.monkey`."""

import argparse
import asyncio
import faulthandler
import random
import sys
import time
import traceback
from collections import Counter

from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key, key_to_character

from benchmarks.playground import AWKWARD_TEXT, PlaygroundGuard, playground
from otto.commands.registry import builtin_commands
from otto.tui import app as otto_app
from tests.support.chat import open_chat
from tests.support.waiting import TIMEOUT_SECONDS

ACTIONS_PER_ROUND = 500
COMMON_KEYS = ["enter", "enter", "enter", "escape", "escape", "up", "down", "down", "tab", "backspace"]
RARE_KEYS = [
    *("left", "right", "home", "end", "pageup", "pagedown", "delete", "ctrl+left", "ctrl+home", "ctrl+end"),
    *(f"shift+{name}" for name in ("tab", "left", "up", "home")),
    *(f"alt+{name}" for name in ("up", "down", *"egorv")),
    *(f"ctrl+{name}" for name in ("underscore", *"acefgjklnoprstuvwxyz")),
    *(f"f{number}" for number in range(1, 8)),
]
LETTERS = "abdefnqrswxy123 /@!.~-\"'[]漢é"
PASTES = ("", "go", AWKWARD_TEXT, "line\r\n" * 40, "x" * 5000, "sk-ant-0123456789abcdefghij", "../src", "\0")
MESSAGES = ("write the notes", "read @notes.md", "!ls", "/review it", "/greet", AWKWARD_TEXT)
ARGUMENTS = ("", "", "", "", "plan", "ask", "full", "high", "src", "out.json", "nord", AWKWARD_TEXT)
ACTION_WEIGHTS = {
    "common key": 26,
    "rare key": 18,
    "letter": 14,
    "paste": 4,
    "mouse": 14,
    "resize": 4,
    "message": 8,
    "command": 12,
}
KEYS_BY_ACTION = {"common key": COMMON_KEYS, "rare key": RARE_KEYS, "letter": LETTERS}
SIZES = ((20, 5), (20, 5), (20, 40), (200, 5), (40, 12), (80, 24), (80, 24), (120, 40))


def random_actions(rng):
    """Yield actions without end. Each is a kind and its details, and depends only on the seed."""
    while True:
        kind = rng.choices(list(ACTION_WEIGHTS), ACTION_WEIGHTS.values())[0]
        if kind in KEYS_BY_ACTION:
            yield "key", rng.choice(KEYS_BY_ACTION[kind])
        elif kind == "paste":
            yield "paste", rng.choice(PASTES)
        elif kind == "mouse":
            gesture = rng.choice(("click", "click", "double", "drag", "up", "down"))
            start = (round(rng.random(), 2), round(rng.random(), 2))
            end = (round(rng.random(), 2), round(rng.random(), 2))
            yield "mouse", gesture, start, end
        elif kind == "resize":
            yield "resize", *rng.choice((*SIZES, (rng.randint(20, 160), rng.randint(5, 50))))
        else:
            yield from _send_text_actions(rng, is_command=kind == "command")


def _send_text_actions(rng, *, is_command):
    """Yield the actions that send a slash command or a message."""
    command = rng.choice(builtin_commands())
    argument = rng.choice(ARGUMENTS)
    # These keys close a dialog and empty the composer. Without them, few commands would be run.
    if rng.random() < 0.6:
        if is_command:
            yield "key", "escape"
        yield "key", "f7"
        yield "key", "backspace"
    if is_command:
        yield "paste", f"/{command.name} {argument if command.argument_hint else ''}"
    else:
        yield "paste", rng.choice(MESSAGES)
    yield "key", "enter"


def perform(app, kind, *details):
    """Post an action's events to the app, without waiting for it to handle them."""
    if kind == "key":
        (key,) = details
        if len(key) == 1:
            app.post_message(events.Key(_character_to_key(key), key))
        else:
            app.post_message(events.Key(key, key_to_character(key)))
    elif kind == "paste":
        app.post_message(events.Paste(*details))
    elif kind == "resize":
        size = Size(*details)
        app._driver._size = size
        app.post_message(events.Resize(size, size))
    else:
        _use_mouse(app, *details)


def _use_mouse(app, gesture, start, end):
    """`start` and `end` are positions, given as fractions of the screen's width and height."""
    click = [(events.MouseDown, start), (events.MouseUp, start)]
    gestures = {
        "click": click,
        "double": click * 2,
        "drag": [(events.MouseDown, start), (events.MouseMove, end), (events.MouseUp, end)],
        "up": [(events.MouseScrollUp, start)],
        "down": [(events.MouseScrollDown, start)],
    }
    no_modifiers = {"shift": False, "meta": False, "ctrl": False}
    for event_type, (across, down) in gestures[gesture]:
        x = int(across * (app.size.width - 1))
        y = int(down * (app.size.height - 1))
        app.post_message(
            event_type(None, x, y, delta_x=0, delta_y=0, button=1, screen_x=x, screen_y=y, **no_modifiers)
        )


class Round:
    """The actions of one seed, in one home. If an action quits the app, the round opens it again."""

    def __init__(self, seed, steady, screen_counts):
        self.performed = []
        self._seed = seed
        self._steady = steady
        self._screen_counts = screen_counts
        self._rng = random.Random(f"pace {seed}")
        self._actions = random_actions(random.Random(seed))

    async def run(self, guard, count):
        with playground(guard, self._seed, slow_replies=not self._steady) as world:
            world.verify = self._rng.random() < 0.6
            if self._rng.random() < 0.1:
                # Without routes this is a first run, which opens the setup screen.
                (world.home / "routes.json").unlink()
            while len(self.performed) < count:
                permissions = self._rng.choice(("ask", "ask", "full", "plan"))
                async with open_chat(world, (80, 24), permissions=permissions) as chat:
                    chat.skips_settling = not self._steady
                    while len(self.performed) < count and not chat.app._exit:
                        await self._perform_burst(chat, count - len(self.performed))
                    await self._check_still_responds(chat)
                assert not chat.app.failure, chat.app.failure

    async def _perform_burst(self, chat, max_actions):
        """Post several actions before the app has handled the first. A steady run posts only one."""
        faulthandler.dump_traceback_later(3 * TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
        app = chat.app
        count = 1 if self._steady else min(max_actions, self._rng.choice((1, 2, 3, 5, 8, 13)))
        for _ in range(count):
            action = next(self._actions)
            self.performed.append(action)
            self._screen_counts[type(app.screen).__name__] += 1
            perform(app, *action)
        await chat.until(lambda: app._exit or not self._steady or _waits_for_input(app))

    async def _check_still_responds(self, chat):
        """From any screen, pressing Esc must lead back to a chat that accepts a typed letter."""
        app = chat.app
        screen = app.chat
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not app._exit:
            if app.screen is screen and not screen.turns.is_busy and "§" in screen.widgets.composer.text:
                return
            assert time.monotonic() < deadline, f"Esc doesn't lead back to the chat:\n{chat.text}"
            await chat.press("escape")
            if app.screen is screen:
                await chat.press("§")


def _waits_for_input(app):
    if app.screen is not app.chat:
        return app.chat.turns.prompts.unanswered or not app.chat.turns.is_busy
    return app.chat.turns.prompts.unanswered or not (app.chat.turns.is_busy or app.chat.commands.is_running)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=20_000)
    parser.add_argument(
        "--seed", type=int, default=1, help=f"it goes up by one every {ACTIONS_PER_ROUND} actions"
    )
    parser.add_argument("--steady", action="store_true", help="let each action finish before the next")
    options = parser.parse_args()
    if options.steady:
        otto_app.REPEATED_ENTER_SECONDS = 0
    guard = PlaygroundGuard()
    screen_counts = Counter()
    failures = 0
    started = time.monotonic()
    for seed, done in enumerate(range(0, options.actions, ACTIONS_PER_ROUND), options.seed):
        count = min(ACTIONS_PER_ROUND, options.actions - done)
        current = Round(seed, options.steady, screen_counts)
        print(f"Seed {seed}", flush=True)
        try:
            asyncio.run(current.run(guard, count))
        except Exception:
            failures += 1
            traceback.print_exc(file=sys.stdout)
            print(
                "The last actions:", *(f"  {action!r:.100}" for action in current.performed[-12:]), sep="\n"
            )
            steady = " --steady" if options.steady else ""
            print(
                f"Again: python -m benchmarks.monkey --seed {seed} --actions {len(current.performed)}{steady}"
            )
    faulthandler.cancel_dump_traceback_later()
    print(", ".join(f"{name} {count:,}" for name, count in screen_counts.most_common()))
    print(f"{screen_counts.total():,} actions, {failures} failures, {time.monotonic() - started:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
