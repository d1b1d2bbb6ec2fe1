"""Regular expressions that cost nothing until they are used."""

import re
from typing import Any, cast


class _Unbuilt:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_compile(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """For a module that loads before the first request. A large pattern takes a millisecond to compile."""
    return cast("re.Pattern[str]", _Unbuilt(pattern, flags))
