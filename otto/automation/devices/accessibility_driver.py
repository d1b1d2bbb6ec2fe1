"""The base class of the drivers that find an app's controls in its accessibility tree."""

import plistlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.automation import actions
from otto.automation.actions import KeyChord, ScreenLabel
from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.core.text import one_line

MAX_CONTROLS = 400


@dataclass(frozen=True)
class AppControl:
    """One element of an app's accessibility tree, such as a button or a piece of text."""

    role: str
    area: ScreenLabel
    # What a field holds. It is always empty for a password field.
    value: str = ""

    def __str__(self) -> str:
        texts = dict.fromkeys(one_line(text, 500) for text in (self.area.label, self.value) if text)
        # A control with no text can still be reached by its coordinates.
        x, y = self.area.centre
        description = " = ".join(texts) or f"at {x},{y}"
        return f"{self.role}: {description}"


class AccessibilityDriver(ABC):
    """Implements `Driver` from a few operations that each platform's subclass provides.

    A subclass sets `app` if the app, or a program that relays its output, runs on this machine.
    """

    verbs: tuple[Verb, ...] = ("click", "type", "key")

    def __init__(self, launcher: ProgramLauncher) -> None:
        self.launcher = launcher
        self.app: RunningApp | None = None

    @abstractmethod
    async def start(self, target: str) -> None: ...

    @abstractmethod
    async def controls(self) -> Sequence[AppControl]:
        """The controls of the app that was started, and of no other app."""

    @abstractmethod
    async def tap(self, x: int, y: int) -> None: ...

    @abstractmethod
    async def type(self, text: str) -> None: ...

    @abstractmethod
    async def press(self, chord: KeyChord) -> None: ...

    @property
    def has_exited(self) -> bool:
        return self.app is not None and self.app.exit_code is not None

    async def act(self, action: UiAction) -> None:
        if self.has_exited:
            raise ToolError("The app has exited.")
        if action.do == "click":
            await self._tap_target(action.on)
        elif action.do == "type":
            text = actions.checked_text_to_type(action.text)
            if action.on:
                await self._tap_target(action.on)
            await self.type(text)
        elif action.do == "key":
            for chord in actions.parse_chords(action.text or action.on):
                await self.press(chord)
        else:
            raise ToolError(f"An app can't be told to {action.do}. Use click, type or key.")

    async def observe(self) -> UiObservation:
        controls = () if self.has_exited else await self.controls()
        rows = [
            str(control)
            for control in controls
            if control.area.label or control.value or control.area.is_control
        ][:MAX_CONTROLS]
        if not self.app:
            return UiObservation("\n".join(rows))
        if self.app.tail:
            rows += ["Output:", self.app.tail]
        return UiObservation(
            "\n".join(rows), faults=self.app.take_faults(), code=self.app.exit_code, is_final=self.has_exited
        )

    async def close(self) -> None:
        if self.app:
            await self.app.close()

    async def launch_and_read_pid(self, command: str) -> str:
        """Start a command whose first line of output is "otto-pid" and its process id. Returns that id."""
        self.app = RunningApp(await self.launcher.spawn(command))
        found = await self.app.wait_for_output(r"^otto-pid (\d+)\n")
        if not found:
            raise ToolError(f"The app didn't start: {one_line(self.app.tail, 400)}")
        self.app.output = self.app.output.replace(found[0], "", 1)
        return found[1]

    async def wait_for_window(self) -> None:
        async def has_appeared() -> bool:
            return self.has_exited or bool(await self.controls())

        if not await actions.poll(has_appeared, actions.START_SECONDS):
            raise ToolError(f"The app showed nothing in {actions.START_SECONDS} s.")

    async def exists(self, path: Path) -> bool:
        try:
            return await self.launcher.executor.stat(path) is not None
        except (OSError, ValueError):
            return False

    async def read_plist_value(self, bundle: Path, file: str, key: str) -> str:
        """One value from a property list in an Apple `.app` bundle."""
        try:
            data = b"".join([chunk async for chunk in self.launcher.executor.read(bundle / file)])
            return str(plistlib.loads(data)[key])
        # plistlib lets many kinds of exception through from its XML and binary parsers.
        except Exception:
            raise ToolError(f"{bundle} has no {file} with a {key}. Give the path of a built .app.") from None

    async def _tap_target(self, on: str) -> None:
        """Tap a label or a point. A point must be on one of this app's controls."""

        async def read_labels() -> list[ScreenLabel]:
            return [control.area for control in await self.controls()]

        point = actions.parse_point(on)
        if not point:
            point = (await actions.wait_for_label(on, read_labels)).centre
        elif not any(label.contains(*point) for label in await read_labels()):
            raise ToolError(f"Nothing of this app is at {point[0]},{point[1]}.")
        await self.tap(*point)
