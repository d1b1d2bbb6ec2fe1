"""The `PhoneBackend` protocol and its data types, which a host program implements to give Otto a phone.

A backend only reads and touches the screen. Otto decides whether an action is safe before it calls one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_ELEMENTS = 2000
MAX_SCREEN_CHARS = 200_000
MAX_APPS = 5000

KEYS = ("back", "home", "recents", "enter", "backspace")
# The settings pages that can be opened. Each value is an Android action, without its "android.settings."
# prefix.
SETTINGS_PAGES = {
    "main": "SETTINGS",
    "wifi": "WIFI_SETTINGS",
    "bluetooth": "BLUETOOTH_SETTINGS",
    "network": "WIRELESS_SETTINGS",
    "airplane": "AIRPLANE_MODE_SETTINGS",
    "display": "DISPLAY_SETTINGS",
    "sound": "SOUND_SETTINGS",
    "battery": "BATTERY_SAVER_SETTINGS",
    "location": "LOCATION_SOURCE_SETTINGS",
    "apps": "APPLICATION_SETTINGS",
    "storage": "INTERNAL_STORAGE_SETTINGS",
    "date": "DATE_SETTINGS",
    "language": "LOCALE_SETTINGS",
    "accessibility": "ACCESSIBILITY_SETTINGS",
    "about": "DEVICE_INFO_SETTINGS",
}


@dataclass(frozen=True)
class Element:
    """One node of the accessibility tree.

    `bounds` are left, top, right and bottom, in pixels. `resource` is the node's id, and `kind` is its class.
    `checked` is None unless it is something that can be checked, such as a switch.
    """

    bounds: tuple[int, int, int, int]
    text: str = ""
    description: str = ""
    hint: str = ""
    resource: str = ""
    kind: str = ""
    clickable: bool = False
    editable: bool = False
    password: bool = False
    focused: bool = False
    scrollable: bool = False
    checked: bool | None = None


@dataclass(frozen=True)
class Screen:
    """What the phone shows.

    `app` is the package name of the app in front. In `elements`, a parent comes before its children.
    """

    app: str
    width: int
    height: int
    elements: Sequence[Element] = ()


@dataclass(frozen=True)
class App:
    """An installed app. `name` is what the launcher calls it, if the backend knows."""

    package: str
    name: str = ""


class PhoneBackend(Protocol):
    """Reads and operates one phone.

    Each method returns once the screen has settled, or raises `ToolError`.
    """

    async def screen(self) -> Screen:
        """The screen as it is now. It must never come from a cache."""

    async def screenshot(self) -> bytes:
        """An image of the screen, as PNG, JPEG or WebP."""

    async def tap(self, x: int, y: int) -> None: ...

    async def swipe(self, x1: int, y1: int, x2: int, y2: int) -> None: ...

    async def type(self, text: str) -> None:
        """Add one line to the focused field, without submitting it."""

    async def press(self, key: str) -> None:
        """Press one of `KEYS`."""

    async def apps(self) -> Sequence[App]:
        """The apps that can be opened."""

    async def open(self, package: str) -> None: ...

    async def settings(self, page: str) -> None:
        """Show one of `SETTINGS_PAGES`."""

    async def store(self, package: str) -> None:
        """Show the app's page in the store. Otto reads it, and taps Install if the app is free."""
