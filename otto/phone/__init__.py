"""Operating a phone, without ever paying or entering a secret. docs/reference/phone.md describes it."""

from typing import TYPE_CHECKING

from otto.phone.backend import App, Element, PhoneBackend, Screen

if TYPE_CHECKING:
    from otto.core.tools import Tool

__all__ = ["App", "Element", "PhoneBackend", "Screen", "phone_tools"]


def phone_tools(backend: PhoneBackend) -> "list[Tool]":
    """For one session: they share what it last saw."""
    from otto.phone.session import PhoneSession
    from otto.phone.tools import _TOOL_CLASSES

    session = PhoneSession(backend)
    return [tool(session) for tool in _TOOL_CLASSES]
