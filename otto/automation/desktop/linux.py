"""Operating a Linux app on a throwaway desktop."""

import asyncio

from PIL import Image

from otto.automation import actions
from otto.automation.actions import ScreenLabel
from otto.automation.desktop import ocr
from otto.automation.desktop.server import Desktop
from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError


class OcrDesktopInput:
    """Acts on a desktop by what its screen says. Without `reads`, there is no tesseract."""

    def __init__(self, desktop: Desktop, reads: bool = True) -> None:
        self._desktop = desktop
        self._reads = reads
        self._picture = Image.new("RGB", (1, 1))
        self._lines: list[list[ScreenLabel]] = []

    async def read(self) -> list[list[ScreenLabel]]:
        picture = await self._desktop.settled()
        if picture != self._picture:
            self._lines = await ocr.read(self._desktop.place, picture)
            self._picture = picture
        return self._lines

    async def act(self, move: UiAction) -> None:
        if move.do == "click":
            await self._desktop.click(*(actions.point(move.on) or (await self._find(move.on)).centre))
        elif move.do == "type":
            text = actions.typed(move.text)
            if move.on:
                await self._desktop.click(*(actions.point(move.on) or await self._field(move.on)))
            await self._desktop.type(text)
        elif move.do == "key":
            await self._desktop.press(move.text or move.on)
        else:
            raise ToolError(f"An app can't be told to {move.do}. Use click, type or key.")

    async def _field(self, label: str) -> tuple[int, int]:
        spot = await self._find(label)
        return await asyncio.to_thread(ocr.field_of, spot, self._picture)

    async def _find(self, label: str) -> ScreenLabel:
        if not self._reads:
            raise ToolError('Finding a label takes tesseract, which is not installed. Give "X,Y".')

        async def attempt() -> ScreenLabel | None:
            return ocr.locate(label, await self.read())

        if found := await actions.patiently(attempt, actions.LABEL_SECONDS):
            return found
        raise actions.absent(label, [phrase for line in self._lines for phrase in ocr.phrases(line)])


class LinuxDriver:
    """It has a desktop to itself, so that no other window's text can meet an expectation."""

    verbs: tuple[Verb, ...] = ("click", "type", "key")

    def __init__(self, place: ProgramLauncher) -> None:
        self._desktop = Desktop(place)
        self._operator = OcrDesktopInput(self._desktop)
        self._app: RunningApp | None = None

    async def start(self, target: str) -> None:
        await self._desktop.start()
        app = self._app = await self._desktop.launch(target)
        if not await self._desktop.titles() and app.code is None:
            said = f" It printed:\n{app.tail}" if app.tail else ""
            raise ToolError(f"The program showed no window with a title in {actions.START_SECONDS} s.{said}")

    async def act(self, move: UiAction) -> None:
        assert self._app
        if self._app.code is not None:
            raise ToolError(f"The program has exited, with code {self._app.code}.")
        await self._operator.act(move)

    async def see(self) -> Observation:
        assert self._app
        lines = await self._operator.read()
        rows = [f"Window: {title}" for title in await self._desktop.titles()]
        rows += ["  ".join(phrase.label for phrase in ocr.phrases(line)) for line in lines]
        if self._app.tail:
            rows += ["Output:", self._app.tail]
        return Observation("\n".join(rows), self._app.faults(), self._app.code, self._app.code is not None)

    async def close(self) -> None:
        await self._desktop.close()
