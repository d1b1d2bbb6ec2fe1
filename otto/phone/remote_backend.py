"""The phone backend for a WebSocket client, which operates the phone itself. Every answer is validated."""

import base64
from collections.abc import Awaitable, Callable
from typing import Any

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.phone.backend import MAX_APPS, MAX_ELEMENTS, App, Element, Screen

MAX_IMAGE_CHARS = 16 * 2**20

_MAX_COORDINATE = 1_000_000
_TEXT_FIELDS = ("text", "description", "hint", "resource", "kind")
_BOOLEAN_FIELDS = ("clickable", "editable", "password", "focused", "scrollable")
_TYPE_NAMES = {str: "text", bool: "true or false"}


class RemotePhone:
    """Implements `PhoneBackend` by sending each request to a client.

    `call` takes a method's name and its parameters, and returns JSON or raises `ToolError`.
    """

    def __init__(self, call: Callable[[str, Json], Awaitable[object]]) -> None:
        self._call = call

    async def screen(self) -> Screen:
        answer = _require_object(await self._call("screen", {}), "a screen")
        app = _optional_field(answer, "app", str, "")
        if not app:
            raise _invalid_answer("`app` must name the package in front")
        size = answer.get("width", 0), answer.get("height", 0)
        if not all(_is_pixel(side) and side > 0 for side in size):
            raise _invalid_answer("`width` and `height` must be whole numbers above 0")
        elements = _require_list(answer.get("elements"), "`elements`", MAX_ELEMENTS)
        return Screen(app, answer["width"], answer["height"], tuple(map(_parse_element, elements)))

    async def screenshot(self) -> bytes:
        answer = await self._call("screenshot", {})
        if not isinstance(answer, str) or len(answer) > MAX_IMAGE_CHARS:
            raise _invalid_answer(f"a screenshot must be base64 text, at most {MAX_IMAGE_CHARS // 2**20} MB")
        try:
            # This ignores line breaks, which Android's encoder adds by default.
            return base64.b64decode(answer)
        except ValueError:
            raise _invalid_answer("a screenshot must be base64 text") from None

    async def tap(self, x: int, y: int) -> None:
        await self._call("tap", {"x": x, "y": y})

    async def swipe(self, x1: int, y1: int, x2: int, y2: int) -> None:
        await self._call("swipe", {"x1": x1, "y1": y1, "x2": x2, "y2": y2})

    async def type(self, text: str) -> None:
        await self._call("type", {"text": text})

    async def press(self, key: str) -> None:
        await self._call("press", {"key": key})

    async def apps(self) -> list[App]:
        rows = (
            _require_object(row, "an app")
            for row in _require_list(await self._call("apps", {}), "apps", MAX_APPS)
        )
        return [
            App(_optional_field(row, "package", str, ""), _optional_field(row, "name", str, ""))
            for row in rows
        ]

    async def open(self, package: str) -> None:
        await self._call("open", {"package": package})

    async def settings(self, page: str) -> None:
        await self._call("settings", {"page": page})

    async def store(self, package: str) -> None:
        await self._call("store", {"package": package})


def _parse_element(value: object) -> Element:
    answer = _require_object(value, "an element")
    bounds = answer.get("bounds")
    if not (isinstance(bounds, list) and len(bounds) == 4 and all(map(_is_pixel, bounds))):
        raise _invalid_answer("`bounds` must be four whole numbers: left, top, right and bottom")
    fields = {name: _optional_field(answer, name, str, "") for name in _TEXT_FIELDS}
    fields |= {name: _optional_field(answer, name, bool, False) for name in _BOOLEAN_FIELDS}
    return Element(tuple(bounds), checked=_optional_field(answer, "checked", bool, None), **fields)


def _is_pixel(value: object) -> bool:
    return type(value) is int and abs(value) <= _MAX_COORDINATE


def _require_object(value: object, description: str) -> Json:
    if not isinstance(value, dict):
        raise _invalid_answer(f"{description} must be an object")
    return value


def _require_list(value: object, description: str, max_length: int) -> list[object]:
    if not isinstance(value, list) or len(value) > max_length:
        raise _invalid_answer(f"{description} must be a list of at most {max_length:,}")
    return value


def _optional_field(answer: Json, name: str, expected_type: type, default: object) -> Any:
    value = answer.get(name)
    if value is None:
        return default
    if not isinstance(value, expected_type):
        raise _invalid_answer(f"`{name}` must be {_TYPE_NAMES[expected_type]}")
    return value


def _invalid_answer(rule: str) -> ToolError:
    return ToolError(f"The phone's answer can't be used: {rule}. Tell the person that its app is at fault.")
