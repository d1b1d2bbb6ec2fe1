"""Random keys, clicks, pastes and resizes over every screen: `python -m benchmarks.monkey`."""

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

from benchmarks.playground import ODD, Fence, playground
from otto.commands.registry import builtin_commands
from otto.tui import app as otto_app
from tests.support.chat import open_chat
from tests.support.waiting import TIMEOUT_SECONDS

ROUND = 500
COMMON = ["enter", "enter", "enter", "escape", "escape", "up", "down", "down", "tab", "backspace"]
RARE = [
    *("left", "right", "home", "end", "pageup", "pagedown", "delete", "ctrl+left", "ctrl+home", "ctrl+end"),
    *(f"shift+{name}" for name in ("tab", "left", "up", "home")),
    *(f"alt+{name}" for name in ("up", "down", *"eorv")),
    *(f"ctrl+{name}" for name in ("underscore", *"acefgjklnoprstuvwxyz")),
    *(f"f{number}" for number in range(1, 8)),
]
LETTERS = "abdefnqrswxy123 /@!.~-\"'[]漢é"
PASTES = ("", "go", ODD, "line\r\n" * 40, "x" * 5000, "sk-ant-0123456789abcdefghij", "../src", "\0")
MESSAGES = ("write the notes", "read @notes.md", "!ls", "/review it", "/greet", ODD)
ARGUMENTS = ("", "", "", "", "plan", "ask", "full", "high", "src", "out.json", "nord", ODD)
SIZES = ((20, 5), (20, 5), (20, 40), (200, 5), (40, 12), (80, 24), (80, 24), (120, 40))


def actions(dice):
    """Endless, and the same for a seed whatever the screen does. A click's place is a share of the size."""
    while True:
        kind = dice.choices("crlpmzsx", (26, 18, 14, 4, 14, 4, 8, 12))[0]
        if kind in "crl":
            yield "key", dice.choice({"c": COMMON, "r": RARE, "l": LETTERS}[kind])
        elif kind == "p":
            yield "paste", dice.choice(PASTES)
        elif kind == "m":
            how = dice.choice(("click", "click", "double", "drag", "up", "down"))
            yield "mouse", how, *(round(dice.random(), 2) for _ in range(4))
        elif kind == "z":
            yield "resize", *dice.choice((*SIZES, (dice.randint(20, 160), dice.randint(5, 50))))
        else:
            command = dice.choice(builtin_commands())
            typed = f"/{command.name} {dice.choice(ARGUMENTS) * bool(command.argument_hint)}"
            # Without these, few commands would find the chat in front and its composer empty.
            if dice.random() < 0.6:
                yield from (("key", key) for key in ("escape", "f7", "backspace")[kind == "s" :])
            yield "paste", dice.choice(MESSAGES) if kind == "s" else typed
            yield "key", "enter"


def perform(app, kind, *details):
    if kind == "key":
        (key,) = details
        letter = key if len(key) == 1 else key_to_character(key)
        app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, letter))
    elif kind == "paste":
        app.post_message(events.Paste(*details))
    elif kind == "resize":
        app._driver._size = size = Size(*details)
        app.post_message(events.Resize(size, size))
    else:
        how, *shares = details
        x, y, far_x, far_y = (int(share * (app.size[at % 2] - 1)) for at, share in enumerate(shares))
        click = [(events.MouseDown, x, y), (events.MouseUp, x, y)]
        for event, *place in {
            "click": click,
            "double": click * 2,
            "drag": [click[0], (events.MouseMove, far_x, far_y), (events.MouseUp, far_x, far_y)],
            "up": [(events.MouseScrollUp, x, y)],
            "down": [(events.MouseScrollDown, x, y)],
        }[how]:
            app.post_message(event(None, *place, 0, 0, 1, False, False, False, *place))


class Round:
    """One home, and as many runs of the app as the monkey's quitting makes it take."""

    def __init__(self, seed, steady, screens):
        self.done, self._seed, self._steady, self._screens = [], seed, steady, screens
        self._dice, self._actions = random.Random(f"pace {seed}"), actions(random.Random(seed))

    async def play(self, fence, count):
        with playground(fence, self._seed, lively=not self._steady) as world:
            world.verify = self._dice.random() < 0.6
            if self._dice.random() < 0.1:
                # A first run, which opens on setup.
                (world.home / "routes.json").unlink()
            while len(self.done) < count:
                permissions = self._dice.choice(("ask", "ask", "full", "plan"))
                async with open_chat(world, (80, 24), permissions=permissions) as chat:
                    chat.skips_settling = not self._steady
                    while len(self.done) < count and not chat.app._exit:
                        await self._burst(chat, count - len(self.done))
                    await self._still_answers(chat)
                assert not chat.app.failure, chat.app.failure

    async def _burst(self, chat, most):
        """Several actions arrive before the screen has handled the first, unless the run is steady."""
        faulthandler.dump_traceback_later(3 * TIMEOUT_SECONDS, exit=True, file=sys.__stderr__)
        app = chat.app
        for _ in range(1 if self._steady else min(most, self._dice.choice((1, 2, 3, 5, 8, 13)))):
            self.done.append(next(self._actions))
            self._screens[type(app.screen).__name__] += 1
            perform(app, *self.done[-1])
        await chat.until(lambda: app._exit or not self._steady or _at_rest(app))

    async def _still_answers(self, chat):
        """Esc must lead back to a chat that takes a letter, from wherever the monkey has left it."""
        app, deadline = chat.app, time.monotonic() + TIMEOUT_SECONDS
        page = app.chat
        while not app._exit and (
            app.screen is not page or page.turns.is_busy or "§" not in page.widgets.composer.text
        ):
            assert time.monotonic() < deadline, f"Esc doesn't lead back to the chat:\n{chat.text}"
            await chat.press("escape")
            if app.screen is page:
                await chat.press("§")


def _at_rest(app):
    if app.screen is not app.chat:
        return app.chat.turns.prompts.unanswered or not app.chat.turns.is_busy
    return app.chat.turns.prompts.unanswered or not (app.chat.turns.is_busy or app.chat.commands.is_running)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1, help=f"it goes up by one every {ROUND} actions")
    parser.add_argument("--steady", action="store_true", help="let each action finish before the next")
    options = parser.parse_args()
    if options.steady:
        otto_app.REPEATED_ENTER_SECONDS = 0
    fence, screens, failures, started = Fence(), Counter(), 0, time.monotonic()
    for seed, done in enumerate(range(0, options.actions, ROUND), options.seed):
        count, one = min(ROUND, options.actions - done), Round(seed, options.steady, screens)
        print(f"Seed {seed}", flush=True)
        try:
            asyncio.run(one.play(fence, count))
        except Exception:
            failures += 1
            traceback.print_exc(file=sys.stdout)
            print("The last actions:", *(f"  {action!r:.100}" for action in one.done[-12:]), sep="\n")
            steady = " --steady" * options.steady
            print(f"Again: python -m benchmarks.monkey --seed {seed} --actions {len(one.done)}{steady}")
    faulthandler.cancel_dump_traceback_later()
    print(", ".join(f"{name} {count:,}" for name, count in screens.most_common()))
    print(f"{screens.total():,} actions, {failures} failures, {time.monotonic() - started:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
