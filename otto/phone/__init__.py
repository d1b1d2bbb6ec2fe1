"""Operating a phone, without ever paying or entering a secret. docs/phone.md describes it."""

from typing import TYPE_CHECKING

from otto.phone.backend import App, Element, PhoneBackend, Screen

if TYPE_CHECKING:
    from otto.core.tools import Tool

__all__ = ["App", "Element", "PhoneBackend", "Screen", "phone_tools"]


def phone_tools(backend: PhoneBackend) -> "list[Tool]":
    """For one session: they share what it last saw."""
    from otto.phone.session import PhoneSession
    from otto.phone.tools import TOOLS

    handset = PhoneSession(backend)
    return [tool(handset) for tool in TOOLS]
