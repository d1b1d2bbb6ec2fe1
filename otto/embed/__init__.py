"""Otto as a library, for a host: a Python program that runs Otto inside itself.

docs/reference/library.md describes it. Only the names in `__all__` are public.
"""

from otto.core.errors import ConfigError, OttoError, ToolError
from otto.core.events import Event
from otto.embed.configuration import configure
from otto.embed.keys import Key, Probe
from otto.embed.runtime import Runtime
from otto.embed.session import Session
from otto.embed.tools import Tool
from otto.phone.backend import App, Element, PhoneBackend, Screen

API_VERSION = 1

__all__ = [
    "API_VERSION",
    "App",
    "ConfigError",
    "Element",
    "Event",
    "Key",
    "OttoError",
    "PhoneBackend",
    "Probe",
    "Runtime",
    "Screen",
    "Session",
    "Tool",
    "ToolError",
    "configure",
]
