"""The driver for a Linux app. It runs the app on a temporary desktop, and reads the screen with OCR."""

import asyncio

from PIL import Image

from otto.automation import actions
from otto.automation.actions import ScreenLabel
from otto.automation.desktop import ocr
from otto.automation.desktop.virtual_desktop import VirtualDesktop
from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError


class OcrDesktopInput:
    """Clicks and types on a desktop. It finds labels with OCR, which needs tesseract."""

    def __init__(self, desktop: VirtualDesktop, has_tesseract: bool = True) -> None:
        self._desktop = desktop
        self._has_tesseract = has_tesseract
        self._picture = Image.new("RGB", (1, 1))
        self._lines: list[list[ScreenLabel]] = []

    async def read_lines(self) -> list[list[ScreenLabel]]:
        """The lines of words on screen. OCR is run again only if the screen has changed."""
        picture = await self._desktop.stable_screenshot()
        if picture != self._picture:
            self._lines = await ocr.read_lines(self._desktop.launcher, picture)
            self._picture = picture
        return self._lines

    async def act(self, action: UiAction) -> None:
        if action.do == "click":
            x, y = actions.parse_point(action.on) or (await self._find_label(action.on)).centre
            await self._desktop.click(x, y)
        elif action.do == "type":
            text = actions.checked_text_to_type(action.text)
            if action.on:
                x, y = actions.parse_point(action.on) or await self._find_field(action.on)
                await self._desktop.click(x, y)
            await self._desktop.type(text)
        elif action.do == "key":
            await self._desktop.press(action.text or action.on)
        else:
            raise ToolError(f"An app can't be told to {action.do}. Use click, type or key.")

    async def _find_field(self, label: str) -> tuple[int, int]:
        text_box = await self._find_label(label)
        return await asyncio.to_thread(ocr.find_input_field, text_box, self._picture)

    async def _find_label(self, label: str) -> ScreenLabel:
        if not self._has_tesseract:
            raise ToolError('Finding a label takes tesseract, which is not installed. Give "X,Y".')

        async def attempt() -> ScreenLabel | None:
            return ocr.find_label(label, await self.read_lines())

        if found := await actions.poll(attempt, actions.LABEL_SECONDS):
            return found
        raise actions.label_not_found(
            label, [phrase for line in self._lines for phrase in ocr.split_into_phrases(line)]
        )


class LinuxDriver:
    """Drives one app on a desktop of its own, so that another window's text can't make a step pass."""

    verbs: tuple[Verb, ...] = ("click", "type", "key")

    def __init__(self, launcher: ProgramLauncher) -> None:
        self._desktop = VirtualDesktop(launcher)
        self._input = OcrDesktopInput(self._desktop)
        self._app: RunningApp | None = None

    async def start(self, target: str) -> None:
        await self._desktop.start()
        app = self._app = await self._desktop.launch(target)
        if not await self._desktop.window_titles() and app.exit_code is None:
            printed = f" It printed:\n{app.tail}" if app.tail else ""
            raise ToolError(
                f"The program showed no window with a title in {actions.START_SECONDS} s.{printed}"
            )

    async def act(self, action: UiAction) -> None:
        assert self._app
        if self._app.exit_code is not None:
            raise ToolError(f"The program has exited, with code {self._app.exit_code}.")
        await self._input.act(action)

    async def observe(self) -> UiObservation:
        assert self._app
        lines = await self._input.read_lines()
        rows = [f"Window: {title}" for title in await self._desktop.window_titles()]
        rows += ["  ".join(phrase.label for phrase in ocr.split_into_phrases(line)) for line in lines]
        if self._app.tail:
            rows += ["Output:", self._app.tail]
        return UiObservation(
            "\n".join(rows),
            faults=self._app.take_faults(),
            code=self._app.exit_code,
            is_final=self._app.exit_code is not None,
        )

    async def close(self) -> None:
        await self._desktop.close()
