"""Regular expressions that cost nothing until they are used."""

import re
from typing import Any, cast


class _LazyPattern:
    """A substitute for a compiled pattern. It compiles on first use, and caches each method that is used."""

    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_compile(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, for modules that load at start-up. Compiling a large pattern takes a millisecond."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
