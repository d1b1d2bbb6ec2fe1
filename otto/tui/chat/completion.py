"""Keeping the menu in step with the composer, and the keys that work it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.commands.registry import COMMANDS, Command
from otto.core.errors import OttoError
from otto.tui.chat import offers
from otto.tui.chat.completion_menu import Completion, CompletionMenu
from otto.tui.chat.offers import MOST_OFFERS, CompletionSite
from otto.tui.composer import Composer

if TYPE_CHECKING:
    from otto.files.path_completion import PathIndex
    from otto.tui.errands import Errands

_STEPS = {"up": -1, "down": 1, "ctrl+r": 1}
_TAB_WAITS_SECONDS = 2


class ComposerCompleter:
    """What can be offered is read again each time that a menu opens, while the last reading is shown."""

    def __init__(self, composer: Composer, changed: Callable[[], None]) -> None:
        self.menu = CompletionMenu()
        self.commands: Sequence[Command] = COMMANDS
        self._composer, self._changed = composer, changed
        self._errands: Errands | None = None
        self._paths: PathIndex | None = None
        self._choices: dict[str, Mapping[str, str]] = {}
        self._shown: CompletionSite | None = None
        self._loading: dict[tuple[str, str], asyncio.Task[None]] = {}

    def reset(self, errands: "Errands | None") -> None:
        """For another session or folder."""
        self.menu.workers.cancel_group(self.menu, "offers")
        for task in self._loading.values():
            task.cancel()
        self._loading.clear()
        self._errands, self._paths = errands, None

    def update_soon(self) -> None:
        if self._spot() != self._shown:
            self.menu.run_worker(self._update, group="menu", exclusive=True)  # type: ignore[arg-type]

    async def takes(self, key: str) -> bool:
        """Whether the key was the menu's. Keys can come faster than it is drawn, so it catches up first."""
        composer, menu = self._composer, self.menu
        if key == "ctrl+r" and not composer.is_searching:
            composer.begin_search()
            await self._update()
            return True
        if key not in (*_STEPS, "tab", "enter", "escape", "ctrl+s"):
            return False
        if key == "tab":
            composer.is_typing = True
        await self._update()
        if key == "tab" and self._loading and not menu.offers:
            await asyncio.wait(self._loading.values(), timeout=_TAB_WAITS_SECONDS)
            await self._update(again=True)
        if key == "escape" and (menu.offers or composer.is_searching):
            composer.end_search()
            composer.is_typing = False
        elif key in _STEPS and menu.offers:
            menu.move(_STEPS[key])
        elif key == "tab" and menu.offers:
            self.accept(menu.chosen or menu.offers[0])
        elif key == "enter" and menu.chosen:
            self._enter(menu.chosen)
        else:
            return composer.is_searching or key == "tab"
        await self._update()
        return True

    def accept(self, offer: Completion) -> None:
        composer, spot = self._composer, self._shown
        if composer.is_searching:
            composer.end_search(offer.text)
        elif spot and spot == self._spot():
            # A folder's name stays open, so that its contents are offered next.
            goes_on = spot.kind == "path" and offer.label.endswith("/") and not offer.runs
            text = offer.text.rstrip() if goes_on else offer.text
            row, column = composer.cursor_location
            closed = spot.kind == "path" and composer.document[row][column : column + 1] == '"'
            composer.replace(text, (row, spot.start), (row, column + closed), maintain_selection_offset=False)
            if goes_on and text.endswith('"'):
                composer.move_cursor_relative(columns=-1)
            composer.is_typing = goes_on or (spot.kind == "command" and text.endswith(" "))

    def _enter(self, offer: Completion) -> None:
        kind = self._shown and self._shown.kind
        picked = self.menu.moved and (
            kind == "argument"
            or (kind == "command" and not any(c.prompt for c in self.commands if offer.text == f"/{c.name} "))
        )
        if not (kind == "path" and offer.runs):
            self.accept(replace(offer, runs=True))
        if offer.runs or picked:
            self._composer.submit()

    def _spot(self) -> CompletionSite | None:
        composer = self._composer
        if composer.is_searching:
            return CompletionSite("history", composer.message)
        if not composer.is_typing or not composer.selection.is_empty:
            return None
        row, column = composer.cursor_location
        alone = composer.document.line_count == 1 and composer.cursor_at_end_of_text
        return offers.spot_in(composer.document[row][:column], self.commands, alone=alone)

    async def _update(self, *, again: bool = False) -> None:
        spot = self._spot()
        if spot == self._shown and not again:
            return
        found = await self._offers(spot) if spot else []
        if spot != self._spot() or (spot == self._shown and (self.menu.moved or found == self.menu.offers)):
            return
        before, self._shown = self._shown, spot
        self.menu.show(found, highlight=bool(spot and (spot.typed or spot.kind != "argument")))
        self._changed()
        if spot and not (before and (before.kind, before.command) == (spot.kind, spot.command)):
            self._begin_loading(spot)

    def _begin_loading(self, spot: CompletionSite) -> None:
        job = (spot.kind, spot.command)

        async def show(task: asyncio.Task[None]) -> None:
            await task
            del self._loading[job]
            await self._update(again=True)

        if self._errands and job not in self._loading:
            self._loading[job] = task = asyncio.create_task(self._load(self._errands, spot))
            self.menu.run_worker(show(task), group="offers")

    async def _offers(self, spot: CompletionSite) -> list[Completion]:
        match spot.kind:
            case "command":
                return offers.command_completions(spot.typed, self.commands)
            case "argument":
                return offers.argument_offers(spot.typed, self._choices.get(spot.command, {}))
            case "history":
                return offers.history_offers(spot.typed, self._composer.past_messages)
            case "path" if self._paths:
                paths = await asyncio.to_thread(self._paths.match, spot.typed, MOST_OFFERS)
                return offers.path_offers(spot.typed, paths)
        return []

    async def _load(self, errands: "Errands", spot: CompletionSite) -> None:
        # Whatever is wrong is said when the command or the message is sent.
        with suppress(OttoError, OSError):
            if spot.kind == "command":
                self.commands = await errands.all_commands()
            elif spot.kind == "argument":
                self._choices[spot.command] = await errands.choices(spot.command)
            elif spot.kind == "path":
                self._paths = await errands.paths(self._paths)
