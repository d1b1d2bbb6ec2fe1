"""What is alike in driving any app that has an accessibility tree."""

import plistlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.automation import actions
from otto.automation.actions import Chord, ScreenLabel
from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.core.text import one_line

MAX_CONTROLS = 400


@dataclass(frozen=True)
class Control:
    """`value` is what a field holds, and is never a password."""

    role: str
    spot: ScreenLabel
    value: str = ""

    def __str__(self) -> str:
        said = dict.fromkeys(one_line(text, 500) for text in (self.spot.label, self.value) if text)
        # A field with nothing to call it by can still be reached by its place.
        return f"{self.role}: {' = '.join(said) or 'at {},{}'.format(*self.spot.centre)}"


class TreeDriver(ABC):
    """`app` is set where the app, or what relays its output, runs on this machine."""

    verbs: tuple[Verb, ...] = ("click", "type", "key")

    def __init__(self, place: ProgramLauncher) -> None:
        self.place = place
        self.app: RunningApp | None = None

    @abstractmethod
    async def start(self, target: str) -> None: ...

    @abstractmethod
    async def controls(self) -> Sequence[Control]:
        """Only those of the app that was started."""

    @abstractmethod
    async def tap(self, x: int, y: int) -> None: ...

    @abstractmethod
    async def type(self, text: str) -> None: ...

    @abstractmethod
    async def press(self, chord: Chord) -> None: ...

    @property
    def exited(self) -> bool:
        return self.app is not None and self.app.code is not None

    async def act(self, move: UiAction) -> None:
        if self.exited:
            raise ToolError("The app has exited.")
        if move.do == "click":
            await self._touch(move.on)
        elif move.do == "type":
            text = actions.typed(move.text)
            if move.on:
                await self._touch(move.on)
            await self.type(text)
        elif move.do == "key":
            for chord in actions.chords(move.text or move.on):
                await self.press(chord)
        else:
            raise ToolError(f"An app can't be told to {move.do}. Use click, type or key.")

    async def see(self) -> Observation:
        controls = () if self.exited else await self.controls()
        rows = [str(each) for each in controls if each.spot.label or each.value or each.spot.acts][
            :MAX_CONTROLS
        ]
        if not self.app:
            return Observation("\n".join(rows))
        if self.app.tail:
            rows += ["Output:", self.app.tail]
        return Observation("\n".join(rows), self.app.faults(), self.app.code, self.exited)

    async def close(self) -> None:
        if self.app:
            await self.app.close()

    async def follow(self, command: str) -> str:
        """Start a command that first prints "otto-pid" and its process's id. Returns the id."""
        self.app = RunningApp(await self.place.spawn(command))
        if not (found := await self.app.until(r"^otto-pid (\d+)\n")):
            raise ToolError(f"The app didn't start: {one_line(self.app.tail, 400)}")
        self.app.output = self.app.output.replace(found[0], "", 1)
        return found[1]

    async def appear(self) -> None:
        async def shown() -> bool:
            return self.exited or bool(await self.controls())

        if not await actions.patiently(shown, actions.START_SECONDS):
            raise ToolError(f"The app showed nothing in {actions.START_SECONDS} s.")

    async def exists(self, path: Path) -> bool:
        try:
            return await self.place.executor.stat(path) is not None
        except (OSError, ValueError):
            return False

    async def bundle_key(self, bundle: Path, file: str, key: str) -> str:
        try:
            data = b"".join([piece async for piece in self.place.executor.read(bundle / file)])
            return str(plistlib.loads(data)[key])
        # plistlib passes on whatever its two parsers raise.
        except Exception:
            raise ToolError(f"{bundle} has no {file} with a {key}. Give the path of a built .app.") from None

    async def _touch(self, on: str) -> None:
        async def spots() -> list[ScreenLabel]:
            return [control.spot for control in await self.controls()]

        if not (at := actions.point(on)):
            at = (await actions.find(on, spots)).centre
        elif not any(spot.holds(*at) for spot in await spots()):
            raise ToolError(f"Nothing of this app is at {at[0]},{at[1]}.")
        await self.tap(*at)
